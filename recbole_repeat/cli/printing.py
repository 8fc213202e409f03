"""What the commands share: their opening, and their tables."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Column, Table

from recbole_repeat.cli.parsing import parse_settings, wants_help

LABELS = {"hit@20": "P@20 (%)", "mrr@20": "MRR@20 (%)"}


def print_table(header: Sequence[str], lines: Iterable[Iterable[object]]) -> None:
    """The first column names each line. No figure is cut short to fit a narrow window."""
    columns = (Column(label, justify="right") for label in header[1:])
    table = Table(header[0], *columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for line in lines:
        table.add_row(*map(str, line))
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)


def print_figures(columns: Mapping[str, Mapping[str, float]]) -> None:
    """A line for each metric of the first column."""
    lines = (
        [LABELS.get(name, name), *(format_figure(name, c.get(name)) for c in columns.values())]
        for name in next(iter(columns.values()))
    )
    print_table(["", *columns], lines)
    print("P@20 is RecBole's Hit@20, with the whole catalogue ranked.")


def format_figure(metric: str, value: float | None) -> str:
    if value is None:
        return ""
    if metric == "examples":
        return f"{value:,}"
    return f"{100 * value:.2f}" if metric in LABELS else f"{value:.4f}"


def run_command(argv: list[str], help: str, work: Callable[[dict[str, str]], None]) -> None:
    if wants_help(argv):
        print(help)
        return
    with notes_once():
        work(parse_settings(argv))


@contextmanager
def notes_once() -> Iterator[None]:
    """Each run's plan may give the same note about a setting."""
    logger, seen = logging.getLogger("recbole_repeat.training.plan"), set()

    def is_new(record: logging.LogRecord) -> bool:
        known = record.getMessage() in seen
        seen.add(record.getMessage())
        return not known

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)
