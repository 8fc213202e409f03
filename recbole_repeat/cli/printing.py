"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table


def print_table(header: Sequence[str], lines: Iterable[Iterable[object]]) -> None:
    """The first column names each line. No figure is cut short to fit a narrow window."""
    columns = (Column(label, justify="right") for label in header[1:])
    table = Table(header[0], *columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1))
    for line in lines:
        table.add_row(*map(str, line))
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)
