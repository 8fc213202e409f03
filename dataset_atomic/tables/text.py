"""Rows of a text file with their line numbers, which DuckDB does not report."""

import csv
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from dataset_atomic.errors import InputError

MAX_LINE_BYTES = 2_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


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


def numbered_rows(path: Path, encoding: str, separator: str, quoted: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    # Stray bytes matter only in the columns that are used, and DuckDB checks those.
    with open_text(path, encoding, errors="replace") as file:
        reader = csv.reader(file, delimiter=separator, quotechar='"' if quoted else None)
        for cells in reader:
            yield Row(reader.line_num, cells)


def wrong_encoding(place: str, encoding: str) -> InputError:
    return InputError(
        f"{place} is not {encoding} text; pass --encoding=latin-1 or --encoding=utf-16, "
        "or save it as CSV in UTF-8"
    )


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is cut short or damaged: {cause}")
