"""Each row's runs on one dataset, averaged over seeds and compared with another row."""

from dataclasses import dataclass, field
from itertools import groupby
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from recbole_repeat.experiments.benchmark import DatasetOutcomes, Outcome
from recbole_repeat.experiments.bootstrap import paired_intervals
from recbole_repeat.experiments.measurement import HEADLINES, Measurement
from recbole_repeat.experiments.study import Row
from recbole_repeat.models import OUR_MODELS
from recbole_repeat.settings.properties import published


class Difference(NamedTuple):
    reference: str
    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval is on that side of zero, else 0."""
        return int(self.low > 0) - int(self.high < 0)


@dataclass(eq=False)
class Summary:
    row: Row
    outcomes: list[Outcome]
    differences: dict[str, Difference] = field(default_factory=dict)

    @property
    def runs(self) -> list[Measurement]:
        return [outcome.measurement for outcome in self.outcomes if outcome.measurement]

    @property
    def status(self) -> str:
        if any(outcome.failure for outcome in self.outcomes):
            return "failed"
        return "done" if len(self.runs) == len(self.outcomes) else "not run"

    @property
    def recipe(self) -> str:
        return self.outcomes[0].cell.plan.settings["recipe"]

    @property
    def is_ours(self) -> bool:
        return self.row.model in OUR_MODELS

    @property
    def seconds(self) -> float:
        return fmean(run.result["seconds"]["train"] for run in self.runs)

    @property
    def published(self) -> dict[str, dict[str, float]]:
        """By paper. A point in a sweep has none."""
        if not self.runs or (self.row.change and not self.row.is_ablation):
            return {}
        run = self.runs[0].result
        return published(run["dataset"], run["model"], run["variant"], run["test"]["examples"])

    def has(self, figure: str) -> bool:
        return bool(self.runs) and figure in self.runs[0].figures

    def mean(self, figure: str) -> float:
        return fmean(run.figures[figure] for run in self.runs)

    def spread(self, figure: str) -> float | None:
        """The standard deviation over seeds."""
        return stdev(run.figures[figure] for run in self.runs) if len(self.runs) > 1 else None

    def earnings(self, headline: str) -> np.ndarray:
        return np.mean([run.earnings(headline) for run in self.runs], axis=0)


def summarise(dataset: DatasetOutcomes) -> list[Summary]:
    """A variant meets its full model, and any other row the reference or the best baseline."""
    by_row = groupby(dataset.outcomes, lambda outcome: outcome.cell.row)
    summaries = [Summary(row, list(outcomes)) for row, outcomes in by_row]
    measured = {summary.row.name: summary for summary in summaries if summary.runs}
    baselines = [each for each in measured.values() if not (each.is_ours or each.row.parent)]
    if dataset.reference:
        baselines = [each for name, each in measured.items() if name == dataset.reference]
    pairs = []
    for key in HEADLINES:
        best = max(baselines, key=lambda baseline: baseline.mean(key), default=None)
        for summary in measured.values():
            reference = measured.get(summary.row.parent) if summary.row.parent else best
            if reference and reference is not summary:
                pairs.append((summary, reference, key))
    if dataset.yardstick and pairs:
        gains = (own.earnings(key) - other.earnings(key) for own, other, key in pairs)
        intervals = paired_intervals(gains, dataset.yardstick.test.sessions).tolist()
        for (own, other, key), interval in zip(pairs, intervals, strict=True):
            gain = own.mean(key) - other.mean(key)
            own.differences[key] = Difference(other.row.name, gain, *interval)
    return summaries
