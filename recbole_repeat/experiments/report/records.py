"""The lines of `results.csv` and `summary.csv`. Figures are fractions, as in `result.json`."""

from typing import Any

from recbole_repeat.experiments.benchmark import Benchmark, Outcome
from recbole_repeat.experiments.measurement import HEADLINES
from recbole_repeat.experiments.spreadsheet import as_csv
from recbole_repeat.experiments.study import describe
from recbole_repeat.experiments.summary import Summary

RUN_COLUMNS = ("study", "dataset", "model", "variant", "recipe", "seed", *HEADLINES, "name")


def results_csv(benchmark: Benchmark) -> bytes:
    """One measured run a line."""
    outcomes = [each for dataset in benchmark.datasets.values() for each in dataset.outcomes]
    return as_csv([run_record(benchmark, o) for o in outcomes if o.measurement], RUN_COLUMNS)


def run_record(benchmark: Benchmark, outcome: Outcome) -> dict[str, Any]:
    assert outcome.measurement
    result, figures = outcome.measurement.result, outcome.measurement.figures
    return {
        "study": benchmark.study.name,
        "name": outcome.cell.row.name,
        "settings": describe(outcome.cell.notable_settings),
        **{key: result[key] for key in ("dataset", "model", "variant", "recipe", "seed", "epochs")},
        "train_seconds": result["seconds"]["train"],
        "device": result["device"],
        "test_examples": result["test"]["examples"],
        "data_checksum": result["data_checksum"],
        "run": outcome.measurement.folder.path.relative_to(benchmark.output).as_posix(),
        **{key: round(value, 6) for key, value in figures.items()},
    }


def summary_record(dataset: str, summary: Summary) -> dict[str, Any]:
    record: dict[str, Any] = {
        "dataset": dataset,
        "name": summary.row.name,
        "model": summary.row.model,
        "recipe": summary.recipe,
        "status": summary.status,
        "seeds": len(summary.runs),
    }
    if not summary.runs:
        return record
    record["train_seconds"] = summary.seconds
    for key in HEADLINES:
        record |= {key: summary.mean(key), f"{key}_std": summary.spread(key)}
        names = (f"{key}_{part}" for part in ("against", "gain", "gain_low", "gain_high"))
        record |= zip(names, summary.differences.get(key, [None] * 4), strict=True)
    for paper, figures in summary.published.items():
        record |= {f"{key}_{paper.replace(' ', '_')}": figures[key] for key in HEADLINES}
    return {key: round(v, 6) if isinstance(v, float) else v for key, v in record.items()}
