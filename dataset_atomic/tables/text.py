"""Rows of a text file with their line numbers, for finding a header or a fault."""

import csv
import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from dataset_atomic.errors import InputError
from dataset_atomic.tables.layout import Layout

MAX_LINE_BYTES = 2_000_000
SEPARATORS = ",;\t|"
PLAIN_QUOTES = "if quotation marks are plain text, pass --quoted=false"


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def ends_mid_line(path: Path) -> bool:
    """A cut in the last field leaves a row that looks whole. Gzip notices a cut by itself."""
    if is_gzipped(path):
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2, 0))
        return not set(file.read()) & set(b"\r\n")


@contextmanager
def open_text(path: Path, encoding: str, errors: str = "strict") -> Iterator[TextIO]:
    opener = gzip.open if is_gzipped(path) else open
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    try:
        with opener(path, "rt", encoding=codec, errors=errors) as file:
            yield file
    except UnicodeError:
        raise wrong_encoding(str(path), encoding) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, csv.Error) as error:
        raise damaged(path, str(error)) from None


def top_rows(path: Path, layout: Layout, separator: str, lines: int) -> list[Row]:
    """The rows of the first lines. These may be a title, so any quoting will do."""
    with open_text(path, layout.encoding, errors="replace") as file:
        reader = _reader(islice(file, lines), layout, separator, strict=False)
        return [Row(reader.line_num, cells) for cells in reader if cells]


def count_filled_lines(path: Path, encoding: str, skipped: int) -> int:
    with open_text(path, encoding, errors="replace") as file:
        return sum(1 for line in islice(file, skipped, None) if line.strip(" \n"))


def rows_below(
    path: Path, layout: Layout, separator: str, skipped: int, spaced: bool
) -> Iterator[Row]:
    # Stray bytes matter only in the columns that are used: see `is_undecoded`.
    with open_text(path, layout.encoding, errors="surrogateescape") as file:
        lines = islice(file, skipped, None)
        reader = _reader(lines, layout, separator, strict=True, skipinitialspace=spaced)
        line = skipped + 1
        try:
            for cells in reader:
                yield Row(line, cells)
                line = skipped + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{path}, line {line} has a quotation mark that does not close its field, "
                f"or is beyond the limit of {MAX_LINE_BYTES:,} bytes"
                + (f"; {PLAIN_QUOTES}" if layout.has_options else "")
            ) from None


def _reader(lines: Iterable[str], layout: Layout, separator: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    quote = '"' if layout.quoted else None
    return csv.reader(lines, delimiter=separator, quotechar=quote, **dialect)


def is_undecoded(cell: str) -> bool:
    return not cell.isascii() and any("\udc80" <= character <= "\udcff" for character in cell)


def wrong_encoding(place: str, encoding: str) -> InputError:
    return InputError(
        f"{place} is not {encoding} text; pass --encoding, such as cp1252 or utf-16, "
        "or save it as CSV in UTF-8"
    )


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is cut short or damaged: {cause}")
