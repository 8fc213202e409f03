"""A CSV, TSV or Parquet file as a DuckDB table of text, with a column for each role."""

import glob
from abc import ABC, abstractmethod
from itertools import islice
from pathlib import Path

import duckdb

from dataset_atomic.engine import Database, first_line
from dataset_atomic.errors import InputError
from dataset_atomic.tables.head import read_head
from dataset_atomic.tables.layout import Layout
from dataset_atomic.tables.text import (
    MAX_LINE_BYTES,
    damaged,
    ends_mid_line,
    is_gzipped,
    numbered_rows,
    wrong_encoding,
)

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

    def refuse(self, name: str, condition: str, fault: str, shown: str = "NULL") -> None:
        """Stop at the first loaded row that meets `condition`, and quote its value of `shown`."""
        query = f"SELECT rowid, {shown} FROM {name} WHERE {condition} ORDER BY rowid LIMIT 1"
        if found := self.db.execute(query).fetchone():
            row, text = found
            quoted = f"{text[:60]!r} " if text else ""
            raise InputError(f"{self.path}, {self._place(row)}: {quoted}{fault}")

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
    def __init__(self, db: Database, path: Path, layout: Layout) -> None:
        super().__init__(db, path, layout)
        self.head = read_head(path, layout)
        self.header, self.columns = self.head.header, self.head.columns
        self.parameters |= {
            "separator": self.head.separator,
            "quote": '"' if layout.quoted else "",
            "encoding": layout.encoding,
            "compression": "gzip" if is_gzipped(path) else "none",
        }

    def load(self, name: str, select: str, **parameters: object) -> None:
        super().load(name, select, **parameters)
        broken = self.db.execute(
            """SELECT line, error_type FROM reject_errors WHERE trim(csv_line, ?) != ''
            ORDER BY line LIMIT 1""",
            [f" \t\r\n{self.head.separator}"],
        ).fetchone()
        if broken:
            place, kind = f"{self.path}, line {broken[0]}", broken[1]
            if kind == "INVALID ENCODING":
                raise wrong_encoding(place, self.layout.encoding)
            raise InputError(f"{place} {FAULTS.get(kind, 'cannot be read')}")

    def notes(self) -> list[str]:
        notes = super().notes()
        if self.head.skipped > 1:
            notes.append(f"The rows start after line {self.head.skipped}")
        if ends_mid_line(self.path):
            notes.append("The last line has no line end: check that the file is not cut short")
        return notes

    def _cell(self, index: int) -> str:
        return f"trim(c{index})" if self.head.spaced else f"c{index}"

    def _scan(self) -> str:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(self.header)))
        return f"""read_csv($path, auto_detect = false, hive_partitioning = false,
            delim = $separator, quote = $quote, escape = $quote, encoding = $encoding,
            compression = $compression, header = false, skip = {self.head.skipped},
            columns = {{{columns}}}, max_line_size = {MAX_LINE_BYTES}, store_rejects = true)"""

    def _place(self, row: int) -> str:
        rows = numbered_rows(self.path, self.layout, self.head.separator)
        below = (row for row in rows if row.line > self.head.skipped)
        loaded = (line for line, cells in below if len(cells) >= len(self.header))
        return f"line {next(islice(loaded, row, None), '?')}"


def _unreadable(path: Path, layout: Layout, error: duckdb.Error) -> InputError:
    if "Invalid unicode" in str(error):
        return wrong_encoding(str(path), layout.encoding)
    if "reached an invalid state" in str(error):
        return InputError(f"{path} mixes Windows and Unix line ends; save it with one kind")
    return damaged(path, first_line(error))
