"""A CSV, TSV or Parquet file as a DuckDB table of text, with a column for each role."""

import glob
from abc import ABC, abstractmethod
from collections.abc import Iterator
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
            self._create(query, self.parameters | parameters)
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
            "encoding": layout.encoding,
            "compression": "gzip" if is_gzipped(path) else "none",
        }

    def _create(self, query: str, parameters: dict[str, object]) -> int:
        try:
            return super()._create(query, parameters | {"strict": True})
        except duckdb.InvalidInputException:
            # DuckDB also stops at what is harmless: a line of spaces, or two kinds of line end.
            expected = sum(1 for _ in self._checked_lines())
            if super()._create(query, parameters | {"strict": False}) != expected:
                raise
            return expected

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
            columns = {{{columns}}}, max_line_size = {MAX_LINE_BYTES},
            strict_mode = $strict, ignore_errors = NOT $strict)"""

    def _place(self, row: int) -> str:
        return f"line {next(islice(self._checked_lines(), row, None), '?')}"

    def _checked_lines(self) -> Iterator[int]:
        """The line of each row that DuckDB loads. A broken row is refused."""
        width = len(self.header)
        for line, cells in rows_below(
            self.path, self.layout, self.head.separator, self.head.skipped
        ):
            if len(cells) < width and not "".join(cells).strip():
                continue
            if len(cells) < width:
                fault = "too few fields: the row is broken, or the file is cut short"
                raise InputError(f"{self.path}, line {line} has {fault}")
            if "".join(cells[width:]).strip():
                raise InputError(f"{self.path}, line {line} has too many fields")
            if any(is_undecoded(cells[index]) for index in self.columns.values()):
                raise wrong_encoding(f"{self.path}, line {line}", self.layout.encoding)
            yield line
