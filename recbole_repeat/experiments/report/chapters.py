"""What the report says of each dataset, and in what order."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from recbole_repeat.experiments.benchmark import DatasetOutcomes
from recbole_repeat.experiments.bootstrap import FEWEST_SESSIONS
from recbole_repeat.experiments.measurement import HEADLINES, LABELS, Yardstick
from recbole_repeat.experiments.report import plots
from recbole_repeat.experiments.report.tables import (
    Table,
    accuracy_table,
    figure_column,
    gain,
    group_columns,
    percent,
    plain_column,
    table_of,
)
from recbole_repeat.experiments.study import describe
from recbole_repeat.experiments.summary import Summary, summarise
from recbole_repeat.training.metrics import LENGTH, POPULARITY, TARGET

LIST_FIGURES = {"repeatshare@20": "Repeats", "coverage@20": "Coverage"}


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    table: Table | None = None
    plot: str = field(default="", repr=False)
    is_comparison: bool = False


class Chapter:
    def __init__(self, dataset: DatasetOutcomes) -> None:
        self.dataset = dataset
        self.summaries = summarise(dataset)
        self.main = [summary for summary in self.summaries if not summary.row.parent]
        self.measured = [summary for summary in self.main if summary.runs]

    @property
    def description(self) -> str:
        if not (yardstick := self.dataset.yardstick):
            return f"Not run: {self.dataset.absence}."
        examples, sessions = len(yardstick.test.targets), len(set(yardstick.test.sessions.tolist()))
        text = (
            f"{examples:,} test examples from {sessions:,} sessions, and {len(yardstick.index):,} "
            f"items to rank. {yardstick.members['Repeat'].mean():.0%} of the targets repeat an "
            "earlier click of their session."
        )
        if sessions < FEWEST_SESSIONS:
            text += " With so few sessions, the intervals are too narrow to trust."
        return text + " The data is synthetic." * (self.dataset.name == "demo")

    @property
    def leaders(self) -> Iterator[tuple[str, str, str, str]]:
        """For each headline: its label, the best figure, whose it is, and by what margin."""
        for key in HEADLINES if len(self.measured) > 1 else ():
            best = max(self.measured, key=lambda summary: summary.mean(key))
            margin = "" if best.is_ours else "A baseline leads."
            if difference := best.differences.get(key):
                margin = f"{gain(difference)} against {difference.reference}"
                margin += "." if difference.sign else ": no clear gap."
            yield LABELS[key], percent(best.mean(key)), best.row.name, margin

    @cached_property
    def sections(self) -> list[Section]:
        sections = [*self._comparison(), *self._changes()]
        if self.dataset.yardstick and self.measured:
            sections += self._breakdowns(self.dataset.yardstick)
        if learners := [each for each in self.measured if each.runs[0].result["train_loss"]]:
            text = "The first seed of each model. Losses differ in kind, so compare their shapes."
            sections.append(Section("Learning curves", text, plot=plots.learning_curves(learners)))
        return sections

    def _comparison(self) -> Iterator[Section]:
        text = "In percent, with the whole catalogue ranked."
        if shared := self._shared_settings():
            text += f" Set for each model that has the setting: {describe(shared)}."
        if len({summary.recipe for summary in self.main} - {"none"}) > 1:
            text += " These rows have different recipes: part of a gap may come from training."
        devices = {run.result["device"] for summary in self.main for run in summary.runs}
        if len(devices) > 1:
            text += f" The times come from different devices: {', '.join(sorted(devices))}."
        yield Section("Accuracy", text, accuracy_table(self.main), is_comparison=True)
        if len(self.measured) > 1:
            text, plot = "Higher and further left is better.", plots.accuracy_against_time
            yield Section("Accuracy against training time", text, plot=plot(self.measured))

    def _shared_settings(self) -> dict[str, Any]:
        return {
            key: value
            for summary in self.main
            for key, value in summary.outcomes[0].cell.notable_settings.items()
            if key not in (*summary.row.settings, "recipe", "metrics", "topk")
        }

    def _changes(self) -> Iterator[Section]:
        families: dict[tuple[str, str], list[Summary]] = {}
        for summary in self.summaries:
            for setting in summary.row.change:
                families.setdefault((summary.row.parent or "", setting), []).append(summary)
        by_name = {summary.row.name: summary for summary in self.main}
        for (parent, setting), family in families.items():
            if setting == "variant":
                title = f"Ablations of {parent}"
                text = "Each variant against the full model, with its 95% interval."
                compared = [summary for summary in family if summary.differences]
                plot = plots.ablations(compared) if compared else ""
            else:
                title = f"{parent} by {setting}"
                text = (
                    "These are test figures: choose a value on validation, with the tune command."
                )
                measured = [summary for summary in family if summary.runs]
                plot = plots.sweep(measured, setting) if measured else ""
            # In this table the parent is the reference, and is itself compared with nothing.
            reference = Summary(by_name[parent].row, by_name[parent].outcomes)
            yield Section(title, text, accuracy_table([reference, *family]), plot, True)

    def _breakdowns(self, yardstick: Yardstick) -> Iterator[Section]:
        rows = [s for s in self.summaries if s.runs and (s.row.is_ablation or not s.row.parent)]
        lists = [
            figure_column(rows, key, label, "Lists of 20", is_merit=False)
            for key, label in LIST_FIGURES.items()
        ]
        has_both = yardstick.members["Repeat"].any() and yardstick.members["New"].any()
        yield Section(
            "Repeat and new targets",
            "A repeat target was clicked earlier in its session. Brackets give each group's share "
            "of the examples. Repeats is the share of list places that go to the session's own "
            "items, and Coverage the share of the catalogue that is in any list.",
            table_of(rows, group_columns(rows, yardstick, TARGET) + lists),
            plots.repeat_against_new(self.measured) if has_both and len(self.measured) > 1 else "",
        )
        yield Section(
            "By session length",
            "The number of clicks before the target.",
            table_of(rows, group_columns(rows, yardstick, LENGTH)),
        )
        yield Section(
            "By item popularity",
            "Head, torso and tail items each make up about a third of the training targets. "
            "Items that training never saw are in the tail.",
            table_of(rows, group_columns(rows, yardstick, POPULARITY)),
        )
        asked = dict.fromkeys(key for row in rows for key in row.runs[0].result["test"])
        if others := [key for key in asked if key not in (*HEADLINES, "examples")]:
            columns = [plain_column(rows, key) for key in others]
            yield Section("Other metrics", "As RecBole reports them.", table_of(rows, columns))
