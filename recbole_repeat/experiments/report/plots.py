"""The report's plots, each as the text of an SVG file."""

import io
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import cycle, product
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from matplotlib.transforms import Bbox

from recbole_repeat.experiments.measurement import HEADLINES, LABELS
from recbole_repeat.experiments.summary import Summary

OURS, BASELINE, INK = "#0b62c4", "#667085", "#1d2939"
BY_SIGN = {1: "#067647", 0: BASELINE, -1: "#b42318"}
STYLE: dict[Any, Any] = {
    "axes.edgecolor": "#d0d5dd",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.wspace": 0.06,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 9,
    "grid.color": "#eef0f3",
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "the same figures give the same file",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": BASELINE,
    "ytick.color": BASELINE,
}
# Where a point's label may go, in points from it, nearest first.
LABEL_PLACES = [(dx, dy) for dy in (0, 9, -9, 18, -18, 28, -28, 38, -38) for dx in (7, -7)]


def as_svg(draw: Callable[..., Figure]) -> Callable[..., str]:
    @wraps(draw)
    def drawn(*arguments: Any) -> str:
        text = io.StringIO()
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|constrained_layout")
            draw(*arguments).savefig(text, format="svg", metadata={"Date": None})
        return text.getvalue()

    return drawn


def panels(count: int = 2, height: float = 3.6, **options: Any) -> tuple[Figure, list[Axes]]:
    figure = Figure((10.5, height), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, **options)[0])


@as_svg
def accuracy_against_time(summaries: Sequence[Summary]) -> Figure:
    figure, both = panels(height=room_for(summaries))
    for axes, key in zip(both, HEADLINES, strict=True):
        axes.set(xscale="log", xlabel="Training time (seconds)", ylabel=f"{LABELS[key]} (%)")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: f"{seconds:,g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        # A log scale has no place for a model that takes no time.
        points = {each: (max(each.seconds, 0.01), 100 * each.mean(key)) for each in summaries}
        times = [seconds for seconds, _ in points.values()]
        axes.set_xlim(min(times) / 3.5, max(times) * 3.5)
        scatter(axes, points)
    return separate_labels(figure)


@as_svg
def repeat_against_new(summaries: Sequence[Summary]) -> Figure:
    figure, both = panels(height=room_for(summaries))
    for axes, key in zip(both, HEADLINES, strict=True):
        axes.set(xlabel=f"{LABELS[key]} on new targets (%)")
        axes.set(ylabel=f"{LABELS[key]} on repeat targets (%)")
        points = {s: (100 * s.mean(f"new{key}"), 100 * s.mean(f"repeat{key}")) for s in summaries}
        scatter(axes, points)
    return separate_labels(figure)


def room_for(summaries: Sequence[Summary]) -> float:
    return min(2.8 + 0.12 * len(summaries), 6)


def scatter(axes: Axes, points: dict[Summary, tuple[float, float]]) -> None:
    axes.margins(0.12, 0.08)
    for summary, point in sorted(points.items(), key=lambda item: not item[0].is_ours):
        colour = OURS if summary.is_ours else BASELINE
        axes.plot(*point, "o", color=colour, markersize=5, zorder=3 + summary.is_ours)
        leader = {"arrowstyle": "-", "color": "#98a2b3", "linewidth": 0.6, "shrinkA": 0}
        style: dict[str, Any] = {"color": colour, "fontsize": 8, "va": "center"}
        label = axes.annotate(
            summary.row.name, point, (0, 0), textcoords="offset points", arrowprops=leader, **style
        )
        label.set_in_layout(False)


def separate_labels(figure: Figure) -> Figure:
    """Move each label to the nearest place where it covers least."""
    figure.draw_without_rendering()
    for axes in figure.axes:
        frame, taken = axes.bbox, [line.get_window_extent() for line in axes.lines]
        for label in axes.texts:
            boxes: dict[tuple[int, int], Bbox] = {}
            for dx, dy in LABEL_PLACES:
                label.set(position=(dx, dy), ha="left" if dx > 0 else "right")
                boxes[dx, dy] = Text.get_window_extent(label)
            faults = {
                place: box.count_overlaps(taken)
                + sum(not frame.contains(*p) for p in box.corners())
                for place, box in boxes.items()
            }
            dx, dy = min(faults, key=faults.__getitem__)
            label.set(position=(dx, dy), ha="left" if dx > 0 else "right")
            taken.append(boxes[dx, dy])
    return figure


@as_svg
def ablations(variants: Sequence[Summary]) -> Figure:
    figure, both = panels(height=1 + 0.32 * len(variants), sharey=True)
    for axes, key in zip(both, HEADLINES, strict=True):
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set_xlabel(f"{LABELS[key]} against the full model (points)")
        for place, variant in enumerate(variants):
            change = variant.differences[key]
            colour = BY_SIGN[change.sign]
            axes.plot([100 * change.low, 100 * change.high], [place, place], color=colour)
            axes.plot(100 * change.mean, place, "o", color=colour)
    both[0].set_yticks(range(len(variants)), [variant.row.name for variant in variants])
    both[0].set_ylim(len(variants) - 0.5, -0.5)
    return figure


@as_svg
def sweep(points: Sequence[Summary], setting: str) -> Figure:
    figure, both = panels(height=2.8)
    for axes, key in zip(both, HEADLINES, strict=True):
        means = [100 * point.mean(key) for point in points]
        spreads = [100 * (point.spread(key) or 0) for point in points]
        axes.errorbar(range(len(points)), means, spreads, marker="o", color=OURS)
        axes.set_xticks(range(len(points)), [str(point.row.change[setting]) for point in points])
        axes.set(xlabel=setting, ylabel=f"{LABELS[key]} (%)")
    return figure


@as_svg
def learning_curves(summaries: Sequence[Summary]) -> Figure:
    """Of each row's first seed: the training loss, and the validation metric if it was scored."""
    curves: dict[str, dict[Summary, dict[int, float]]] = {}
    for summary in summaries:
        result = summary.runs[0].result
        losses = dict(enumerate(result["train_loss"], start=1))
        curves.setdefault("Training loss", {})[summary] = losses
        metric = result["settings"]["valid_metric"].lower()
        if scores := {entry["epoch"]: entry[metric] for entry in result["valid_history"]}:
            curves.setdefault(f"Validation {metric}", {})[summary] = scores

    figure, all_axes = panels(len(curves))
    looks = product(["o-", "s--", "^:"], matplotlib.color_sequences["tab10"])
    look_of = dict(zip(summaries, cycle(looks)))
    lines: dict[Summary, Line2D] = {}
    for axes, (label, by_row) in zip(all_axes, curves.items(), strict=True):
        axes.set(xlabel="Epoch", ylabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for summary, curve in by_row.items():
            shape, colour = look_of[summary]
            [lines[summary]] = axes.plot([*curve], [*curve.values()], shape, color=colour, ms=3)
    names = [summary.row.name for summary in lines]
    figure.legend(
        lines.values(), names, loc="outside right upper", frameon=False, ncols=1 + len(names) // 18
    )
    return figure
