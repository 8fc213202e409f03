"""A CSV, TSV or Parquet file as a DuckDB table of text, with a column for each role."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mode

import duckdb

from dataset_atomic.engine import Database, first_line
from dataset_atomic.errors import InputError
from dataset_atomic.tables.layout import Layout
from dataset_atomic.tables.text import (
    MAX_LINE_BYTES,
    Row,
    damaged,
    is_gzipped,
    numbered_rows,
    wrong_encoding,
)

HEADER_WITHIN = 100  # rows from the top
FAULTS = {
    "MISSING COLUMNS": "has too few fields: the row is broken, or the file is cut short",
    "TOO MANY COLUMNS": "has too many fields",
    "UNQUOTED VALUE": "has a quotation mark that is not closed where its field ends",
    "LINE SIZE OVER MAXIMUM": f"is longer than the limit of {MAX_LINE_BYTES:,} bytes",
}


def open_table(db: Database, path: Path, layout: Layout) -> "Table":
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        return (ParquetTable if is_parquet else TextTable)(db, path, layout)
    except duckdb.Error as error:
        raise _unreadable(path, layout, error) from None


class Table(ABC):
    """Users' names never enter SQL: columns go by position, and all else is a parameter."""

    header: list[str]
    columns: dict[str, int]

    def __init__(self, db: Database, path: Path, layout: Layout) -> None:
        self.db, self.path, self.layout = db, path, layout
        # DuckDB takes a path as a pattern.
        self.parameters: dict[str, object] = {"path": glob.escape(str(path.absolute()))}

    def load(self, name: str, select: str, **parameters: object) -> None:
        """Create the table `name` in the file's order. `select` sees a column for each role."""
        cells = ", ".join(f'{self._cell(i)} AS "{role}"' for role, i in self.columns.items())
        query = f"CREATE TABLE {name} AS SELECT {select} FROM (SELECT {cells} FROM {self._scan()})"
        try:
            self.db.execute(query, self.parameters | parameters)
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            raise _unreadable(self.path, self.layout, error) from None

    def refuse(self, name: str, condition: str, shown: str, fault: str) -> None:
        """Stop at the first loaded row that meets `condition`. `fault` has a {} for `shown`."""
        query = f"SELECT rowid, {shown} FROM {name} WHERE {condition} ORDER BY rowid LIMIT 1"
        if row := self.db.execute(query).fetchone():
            raise InputError(f"{self.path}, {self._place(row[0])}: " + fault.format(row[1]))

    def notes(self) -> list[str]:
        roles = (f"{role} = {self.header[i].strip()}" for role, i in self.columns.items())
        return ["Columns: " + ", ".join(roles)]

    def _cell(self, index: int) -> str:
        return f"#{index + 1}::VARCHAR"

    @abstractmethod
    def _scan(self) -> str: ...

    @abstractmethod
    def _place(self, row: int) -> str: ...


class ParquetTable(Table):
    def __init__(self, db: Database, path: Path, layout: Layout) -> None:
        super().__init__(db, path, layout)
        described = db.execute(f"DESCRIBE FROM {self._scan()}", self.parameters).fetchall()
        self.header = [column[0] for column in described]
        self.columns = layout.locate(self.header, path)

    def _scan(self) -> str:
        return "read_parquet($path, hive_partitioning = false)"

    def _place(self, row: int) -> str:
        return f"row {row + 1}"


class TextTable(Table):
    """DuckDB finds the separator. The header is found by its names, since DuckDB's own guess
    can take every row above a broken one for a title, and skip them without a word."""

    OPTIONS = """encoding = $encoding, compression = $compression, quote = $quote, escape = $quote,
        comment = '', hive_partitioning = false"""

    def __init__(self, db: Database, path: Path, layout: Layout) -> None:
        super().__init__(db, path, layout)
        self.parameters |= {
            "encoding": layout.encoding,
            "compression": "gzip" if is_gzipped(path) else "none",
            "quote": '"' if layout.quoted else "",
        }
        self.separator = layout.separator or self._sniff_separator()
        top = list(islice((row for row in self._rows() if any(row.cells)), HEADER_WITHIN))
        if not top:
            raise InputError(f"{path} is empty")
        if any("\0" in cell for cell in top[0].cells):
            raise wrong_encoding(str(path), layout.encoding)

        header = max(top, key=lambda row: (layout.roles_named(row.cells), -row.line))
        if layout.positions and layout.roles_named(header.cells) < len(layout.positions):
            self._take_positions(top)
        else:
            if not layout.roles_named(header.cells):
                header = max(top, key=lambda row: len(row.cells))
            self.skipped, self.header = header
            self.columns = layout.locate(self.header, path)

    def load(self, name: str, select: str, **parameters: object) -> None:
        super().load(name, select, separator=self.separator, **parameters)
        broken = self.db.execute(
            """SELECT line, error_type FROM reject_errors WHERE trim(csv_line, ?) != ''
            ORDER BY line LIMIT 1""",
            [f" \t\r\n{self.separator}"],
        ).fetchone()
        if broken:
            place, kind = f"{self.path}, line {broken[0]}", broken[1]
            if kind == "INVALID ENCODING":
                raise wrong_encoding(place, self.layout.encoding)
            raise InputError(f"{place} {FAULTS.get(kind, 'cannot be read')}")

    def notes(self) -> list[str]:
        start = [f"The rows start after line {self.skipped}"] if self.skipped > 1 else []
        return super().notes() + start

    def _sniff_separator(self) -> str:
        query = f"""SELECT Delimiter FROM sniff_csv($path, {self.OPTIONS}, all_varchar = true,
            null_padding = true, strict_mode = false, ignore_errors = true)"""
        return str(self.db.execute(query, self.parameters).fetchall()[0][0])

    def _take_positions(self, top: list[Row]) -> None:
        """Without a header, the table starts at the first row that has a time."""
        self.columns = dict(self.layout.positions)
        time, needed = self.columns["time"], max(self.columns.values()) + 1
        rows = [row for row in top if row.cells[time:] and row.cells[time].strip()[:1].isdigit()]
        if not rows or (width := mode(len(row.cells) for row in rows)) < needed:
            wanted = ", ".join(f"the {role} in column {i + 1}" for role, i in self.columns.items())
            raise InputError(f"{self.path} should have {wanted}, but starts {top[0].cells!r:.200}")
        self.skipped = rows[0].line - 1
        for above in top[: top.index(rows[0])]:
            named = self.layout.matches(above.cells)
            if any(found and self.columns[role] not in found for role, found in named.items()):
                self.layout.locate(above.cells, self.path)  # a header in another order: refuse
        self.header = [f"column {number}" for number in range(1, width + 1)]

    def _cell(self, index: int) -> str:
        spaced = all(name.startswith(" ") for name in self.header[1:])  # as in `a, b, c`
        return f"trim(c{index})" if spaced else f"c{index}"

    def _scan(self) -> str:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(self.header)))
        return f"""read_csv($path, {self.OPTIONS}, delim = $separator, auto_detect = false,
            header = false, skip = {self.skipped}, columns = {{{columns}}},
            max_line_size = {MAX_LINE_BYTES}, store_rejects = true)"""

    def _rows(self) -> Iterator[Row]:
        return numbered_rows(self.path, self.layout.encoding, self.separator, self.layout.quoted)

    def _place(self, row: int) -> str:
        width = len(self.header)
        lines = (n for n, cells in self._rows() if n > self.skipped and len(cells) >= width)
        return f"line {next(islice(lines, row, None), '?')}"


def _unreadable(path: Path, layout: Layout, error: duckdb.Error) -> InputError:
    if "Invalid unicode" in str(error):
        return wrong_encoding(str(path), layout.encoding)
    if "reached an invalid state" in str(error):
        return InputError(f"{path} mixes Windows and Unix line ends; save it with one kind")
    return damaged(path, first_line(error))
