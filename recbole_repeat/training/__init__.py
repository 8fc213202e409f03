"""From settings to a run folder, on RecBole's trainer and evaluator."""
