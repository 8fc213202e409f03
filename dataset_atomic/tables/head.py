"""Where a text table starts, and how its fields are separated.

The names of the columns decide both. DuckDB's sniffer goes by the number of fields, so it splits
a TSV file at the commas of a JSON column, and skips all rows above a broken one as a title.
"""

from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import NamedTuple

from dataset_atomic.errors import InputError
from dataset_atomic.tables.layout import Layout
from dataset_atomic.tables.text import SEPARATORS, Row, top_rows, wrong_encoding

HEADER_WITHIN = 100  # lines from the top


class Head(NamedTuple):
    separator: str
    skipped: int  # lines above the first row of data
    header: list[str]
    columns: dict[str, int]
    spaced: bool  # a space follows each separator, and is no part of the field


def read_head(path: Path, layout: Layout) -> Head:
    if layout.has_options and layout.positions:
        layout = replace(layout, names={})  # or a row that holds these numbers is the header
    separators = layout.separator or SEPARATORS
    tops = {each: top_rows(path, layout, each, HEADER_WITHIN) for each in separators}
    if not all(tops.values()):
        raise InputError(f"{path} is empty")

    def named(row: Row) -> int:
        roles = layout.roles_named(row.cells)
        return roles if roles > 1 else 0  # one name alone may be a title, or a song

    separator = max(tops, key=lambda s: (max(map(named, tops[s])), _usual_width(tops[s])))
    top = tops[separator]
    if "".join(top[0].cells).count("\0") > 1:  # as in UTF-16 or a workbook
        raise wrong_encoding(str(path), layout.encoding)

    header = max(top, key=named)
    if layout.positions and named(header) < len(layout.positions):
        return _without_header(path, layout, separator, top)
    if not named(header):
        header = next(row for row in top if len(row.cells) == _usual_width(top))
    columns = layout.locate(header.cells, path)
    return Head(separator, header.line, header.cells, columns, _is_spaced(header))


def _without_header(path: Path, layout: Layout, separator: str, top: list[Row]) -> Head:
    """Columns go by position, and the table starts at the first row that is no title or header."""
    columns = dict(layout.positions)

    def is_data(row: Row) -> bool:
        cells = {role: "".join(row.cells[i : i + 1]).strip() for role, i in columns.items()}
        time = cells.pop("time")
        return time[0].isdigit() if time else all(cells.values()) and len(row.cells) == width

    width = _usual_width(top)
    rows = list(filter(is_data, top))
    if not rows or _usual_width(rows) <= max(columns.values()):
        wanted = ", ".join(f"the {role} in column {i + 1}" for role, i in columns.items())
        raise InputError(f"{path} should have {wanted}, but starts with {top[0].cells!r:.200}")
    above = top[: top.index(rows[0])]
    for row in above:
        named = layout.matches(row.cells)
        if any(found and columns[role] not in found for role, found in named.items()):
            layout.locate(row.cells, path)  # a header in another order: say what it lacks
    header = [f"column {index + 1}" for index in range(_usual_width(rows))]
    return Head(separator, above[-1].line if above else 0, header, columns, _is_spaced(rows[0]))


def _is_spaced(row: Row) -> bool:
    return all(cell.startswith(" ") for cell in row.cells[1:] if cell)


def _usual_width(rows: list[Row]) -> int:
    return mode(len(row.cells) for row in rows)
