"""The report's tables, in no particular format."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from recbole_repeat.experiments.measurement import HEADLINES, LABELS, Yardstick
from recbole_repeat.experiments.summary import Difference, Summary
from recbole_repeat.training.metrics import GROUPS

MINUS = "\N{MINUS SIGN}"


class Value(NamedTuple):
    text: str = ""
    detail: str = ""  # a spread or an interval, in smaller type
    style: str = ""  # best, gain, loss, failed or quiet

    def __str__(self) -> str:
        return f"{self.text} {self.detail}".strip()


@dataclass(frozen=True)
class Column:
    label: str
    values: list[Value]
    heading: str = ""  # above this column and its neighbours
    is_text: bool = False

    @property
    def has_spreads(self) -> bool:
        return any(value.detail.startswith("±") for value in self.values)

    def __str__(self) -> str:
        return f"{self.heading}: {self.label}" if self.heading else self.label


@dataclass(frozen=True)
class Table:
    summaries: Sequence[Summary]
    columns: list[Column]

    @property
    def lines(self) -> list[tuple[Summary, tuple[Value, ...]]]:
        values = zip(*(column.values for column in self.columns), strict=True)
        return list(zip(self.summaries, values, strict=True))

    @property
    def headings(self) -> list[tuple[str, int]]:
        """Each heading with the number of columns under it, or nothing if none has one."""
        headings = [column.heading for column in self.columns]
        return [(text, len(list(run))) for text, run in groupby(headings) if any(headings)]


def table_of(summaries: Sequence[Summary], columns: Iterable[Column]) -> Table:
    """Every table names each row's recipe. A column with nothing in it is left out."""
    names = Column("Model", [Value(each.row.name) for each in summaries], is_text=True)
    recipes = Column("Recipe", [Value(each.recipe) for each in summaries], is_text=True)
    filled = [column for column in columns if any(value.text for value in column.values)]
    return Table(summaries, [names, recipes, *filled])


def accuracy_table(summaries: Sequence[Summary]) -> Table:
    papers = sorted({paper for summary in summaries for paper in summary.published}, reverse=True)
    return table_of(
        summaries,
        [
            Column("Seeds", [seeds(summary) for summary in summaries]),
            *(figure_column(summaries, key, LABELS[key]) for key in HEADLINES),
            *(gain_column(summaries, key) for key in HEADLINES),
            *(published_column(summaries, paper) for paper in papers),
            Column("Training", [Value(duration(s.seconds) if s.runs else "") for s in summaries]),
        ],
    )


def group_columns(summaries: Sequence[Summary], yardstick: Yardstick, aspect: str) -> list[Column]:
    return [
        figure_column(
            summaries,
            f"{name.lower()}{key}",
            LABELS[key],
            f"{group.label} ({yardstick.members[name].mean():.0%})",
        )
        for name, group in GROUPS.items()
        if group.aspect == aspect
        for key in HEADLINES
    ]


def figure_column(
    summaries: Sequence[Summary], figure: str, label: str, heading: str = "", is_merit: bool = True
) -> Column:
    """In percent. Where higher is better, the best is marked, and so are its equals as printed."""
    means = {summary: percent(summary.mean(figure)) for summary in summaries if summary.has(figure)}
    best = max(means.values(), key=float) if is_merit and len(means) > 1 else None

    def value(summary: Summary) -> Value:
        spread = summary.spread(figure)
        detail = "" if spread is None else f"± {percent(spread)}"
        return Value(means[summary], detail, "best" if means[summary] == best else "")

    return Column(label, [value(s) if s in means else Value() for s in summaries], heading)


def plain_column(summaries: Sequence[Summary], figure: str) -> Column:
    """A metric that the user asked for, as RecBole prints it."""
    texts = (f"{each.mean(figure):.4f}" if each.has(figure) else "" for each in summaries)
    return Column(figure, [Value(text) for text in texts])


def gain_column(summaries: Sequence[Summary], key: str) -> Column:
    reference = next((s.differences[key].reference for s in summaries if key in s.differences), "")

    def value(summary: Summary) -> Value:
        if summary.row.name == reference:
            return Value("reference", style="quiet")
        return gain(summary.differences[key]) if key in summary.differences else Value()

    return Column(LABELS[key], [value(summary) for summary in summaries], f"Against {reference}")


def published_column(summaries: Sequence[Summary], paper: str) -> Column:
    printed = (summary.published.get(paper, {}).values() for summary in summaries)
    values = [Value(" / ".join(map(percent, figures)), style="quiet") for figures in printed]
    return Column(paper, values, "Published")


def seeds(summary: Summary) -> Value:
    done, planned = len(summary.runs), len(summary.outcomes)
    if summary.status == "done":
        return Value(str(done))
    text = f"{done} of {planned}, the rest {summary.status}" if done else summary.status
    return Value(text, style="failed" if summary.status == "failed" else "quiet")


def gain(difference: Difference) -> Value:
    mean, low, high = (f"{100 * end:+z.2f}".replace("-", MINUS) for end in difference[1:])
    return Value(mean, f"[{low}, {high}]", {1: "gain", 0: "", -1: "loss"}[difference.sign])


def percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    return f"{seconds / 60:.1f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
