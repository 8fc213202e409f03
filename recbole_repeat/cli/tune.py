"""`recbole-repeat tune`: search for a model's best settings on the validation set."""

import shlex
from typing import TYPE_CHECKING

from dataset_atomic import InputError
from recbole_repeat.cli.printing import print_table, run_command

if TYPE_CHECKING:
    from recbole_repeat.experiments.tuning import Search

HELP = """\
usage: recbole-repeat tune --model=MODEL --dataset=DATASET [--key=value ...]

Search for the best settings with RecBole's HyperTuning, on the validation set only.
Writes trials.csv and best.yaml. Run again, it continues where it stopped.

  --params_file   a RecBole .hyper file (default: a shipped space, for each of our models)
  --algo          exhaustive (the default), random or bayes
  --max_evals     how many trials a random or bayes search runs (default: 50)
  --early_stop    end a random or bayes search after this many trials without a gain
  --valid_metric  what decides (default: MRR@20)
  --output        the folder for the trials (default: one under saved)

Any setting of `train`, such as --recipe or --epochs, is fixed for every trial.
docs/tuning.md has more."""


def main(argv: list[str]) -> None:
    run_command(argv, HELP, run_search)


def run_search(options: dict[str, str]) -> None:
    from recbole_repeat.experiments.study import describe
    from recbole_repeat.experiments.tuning import Search

    search = Search(options)
    for number, trial in enumerate(search.run(), start=1):
        score = f"{trial.metric} {trial.score:.4f}"
        outcome = f"{trial.status}: {trial.error}" if trial.error else score
        print(f"[{number}/{search.size}] {describe(search.point(trial))}: {outcome}", flush=True)
    if not search.ranking:
        raise InputError(f"no trial gave a score; the first said: {search.trials[0].error}")
    print_best(search)
    if failures := sum(trial.status == "failed" for trial in search.trials):
        raise InputError(f"{failures} of the trials failed; the same command tries them again")


def print_best(search: "Search") -> None:
    from recbole_repeat.experiments.tuning import BEST, TRIALS

    best = search.ranking[:10]
    metrics = list(best[0].figures)
    lines = (
        [
            trial.folder.path.name,
            *search.point(trial).values(),
            *(f"{trial.figures[metric]:.4f}" for metric in metrics),
            trial.result["epochs"],
        ]
        for trial in best
    )
    print(f"\nThe best trials, by {best[0].metric} on validation:")
    print_table(["Run", *search.space, *metrics, "Best epoch"], lines)
    print(f"All trials: {search.output / TRIALS}")
    print(f"Next: recbole-repeat train --config_files={shlex.quote(str(search.output / BEST))}")
