"""A CSV, TSV or Parquet file as a DuckDB table of text, with a column for each role."""

import csv
import glob
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import duckdb

from dataset_atomic.engine import Database, first_line, scratch_folder
from dataset_atomic.errors import InputError
from dataset_atomic.tables.head import read_head
from dataset_atomic.tables.layout import Layout
from dataset_atomic.tables.text import (
    MAX_LINE_BYTES,
    PLAIN_QUOTES,
    Row,
    count_filled_lines,
    damaged,
    ends_mid_line,
    is_gzipped,
    is_undecoded,
    rows_below,
    wrong_encoding,
)


def open_table(db: Database, path: Path, layout: Layout) -> "Table":
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        return (ParquetTable if is_parquet else TextTable)(db, path, layout)
    except duckdb.Error as error:
        raise damaged(path, first_line(error)) from None


def _pattern(path: Path) -> str:
    return glob.escape(str(path.absolute()))  # DuckDB takes a path as a pattern


class Table(ABC):
    """Users' names never enter SQL: columns go by position, and all else is a parameter."""

    header: list[str]
    columns: dict[str, int]
    rows: int  # known once it is loaded

    def __init__(self, db: Database, path: Path, layout: Layout) -> None:
        self.db, self.path, self.layout = db, path, layout
        self.parameters: dict[str, object] = {"path": _pattern(path)}

    def load(self, name: str, select: str, **parameters: object) -> None:
        """Create the table `name` in the file's order. `select` sees a column for each role."""
        cells = ", ".join(f'{self._cell(i)} AS "{role}"' for role, i in self.columns.items())
        query = f"CREATE TABLE {name} AS SELECT {select} FROM (SELECT {cells} FROM {self._scan()})"
        try:
            self.rows = self._create(query, self.parameters | parameters)
        except (duckdb.InvalidInputException, duckdb.IOException) as error:
            raise damaged(self.path, first_line(error)) from None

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

    def _create(self, query: str, parameters: dict[str, object]) -> int:
        return int(self.db.execute(query, parameters).fetchall()[0][0])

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
            "skipped": self.head.skipped,
            "compression": "gzip" if is_gzipped(path) else "none",
        }

    def _create(self, query: str, parameters: dict[str, object]) -> int:
        """DuckDB reads a plain file. Any other gets a plain copy, since DuckDB loses rows or
        changes ids when it skips a title or is told to bear with two kinds of line end."""
        if self.layout.encoding == "utf-8" and self.head.skipped <= 1:
            with suppress(duckdb.InvalidInputException):
                return super()._create(query, parameters)
        copy = scratch_folder(self.db) / "plain.csv"
        with copy.open("w", encoding="utf-8", errors="replace", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
            writer.writerows(row.cells for row in self._checked_rows())
        plain = {"separator": ",", "quote": '"', "skipped": 0, "compression": "none"}
        return super()._create(query, parameters | plain | {"path": _pattern(copy)})

    def notes(self) -> list[str]:
        notes = super().notes()
        skipped = self.head.skipped
        if skipped > (0 if self.layout.positions else 1):
            notes.append(f"The rows start after line {skipped}")
        if self.layout.has_options and self.layout.quoted:
            # Two stray quotation marks make one field of all the rows between them.
            inside = count_filled_lines(self.path, self.layout.encoding, skipped) - self.rows
            if inside > 0:
                notes.append(f"Lines inside quoted fields: {inside:,}; {PLAIN_QUOTES}")
        if ends_mid_line(self.path):
            notes.append("The last line has no line end: check that the file is not cut short")
        return notes

    def _cell(self, index: int) -> str:
        return f"trim(c{index})" if self.head.spaced else f"c{index}"

    def _scan(self) -> str:
        columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(self.header)))
        return f"""read_csv($path, auto_detect = false, hive_partitioning = false,
            delim = $separator, quote = $quote, escape = $quote, compression = $compression,
            header = false, skip = $skipped, columns = {{{columns}}},
            max_line_size = {MAX_LINE_BYTES}, strict_mode = true)"""

    def _place(self, row: int) -> str:
        lines = (line for line, _ in self._checked_rows())
        return f"line {next(islice(lines, row, None), '?')}"

    def _checked_rows(self) -> Iterator[Row]:
        """The rows that DuckDB loads, with their lines. A broken row is refused."""
        separator, skipped, header, _, spaced = self.head
        width = len(header)
        for line, cells in rows_below(self.path, self.layout, separator, skipped, spaced):
            if len(cells) < width and not "".join(cells).strip():
                continue
            if len(cells) < width:
                fault = "too few fields: the row is broken, or the file is cut short"
                raise InputError(f"{self.path}, line {line} has {fault}")
            if "".join(cells[width:]).strip():
                raise InputError(f"{self.path}, line {line} has too many fields")
            if any(is_undecoded(cells[index]) for index in self.columns.values()):
                raise wrong_encoding(f"{self.path}, line {line}", self.layout.encoding)
            yield Row(line, cells[:width])
