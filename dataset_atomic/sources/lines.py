"""One session a line, oldest first."""

import csv
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dataset_atomic.converting import Source
from dataset_atomic.engine import Database
from dataset_atomic.errors import InputError
from dataset_atomic.options import parse_options
from dataset_atomic.pipeline import Pipeline
from dataset_atomic.sessions import Conversion
from dataset_atomic.sources.log import rules
from dataset_atomic.tables.text import MAX_LINE_BYTES, SEPARATORS, open_text, wrong_encoding

SESSIONS_OPTIONS = ("min_item_count", "max_session_length", "drop_unseen", "separator", "encoding")

# As JSON or Python prints one. The brackets of `[a],[b]` belong to its ids.
_PRINTED_LIST = re.compile(r"""\[(["'].*|[^]]*)]""")

Line = tuple[int, list[str]]  # its number, from 1, and its items


def sessions(path: Path, **options: object) -> Source:
    given = parse_options(options)
    return Source(str(path), lambda db: _read(db, path, given), [path], settings=given)


def open_sessions(path: Path, given: Mapping[str, Any]) -> tuple[str, Iterator[Line]]:
    """The separator, and the file's lines that hold items, which are read as they are needed."""
    encoding = given.get("encoding", "utf-8")
    separator = given.get("separator") or _separator(path, encoding)
    return separator, _lines(path, encoding, separator)


def _read(db: Database, path: Path, given: Mapping[str, Any]) -> Conversion:
    separator, lines = open_sessions(path, given)
    numbers, items = [], []
    for number, clicks in lines:
        numbers += [number] * len(clicks)
        items += clicks

    # A line's number is its session's id, and stands in for its time.
    db.register("lines", {"number": np.array(numbers), "item": np.array(items, dtype=object)})
    db.execute(
        """CREATE TABLE clicks AS SELECT number::VARCHAR AS session, item::VARCHAR AS item,
        number AS micros, NULL::BOOLEAN AS step FROM lines"""
    )
    notes = [f"One session a line, items separated by {separator!r}; each click counts as a row"]
    return Pipeline(db, str(path), rules(given)).run(notes)


def _lines(path: Path, encoding: str, separator: str) -> Iterator[Line]:
    with open_text(path, encoding) as file:
        lines = iter(partial(file.readline, MAX_LINE_BYTES + 1), "")
        for number, line in enumerate(lines, start=1):
            if "\0" in line:
                raise wrong_encoding(str(path), encoding)
            if len(line) > MAX_LINE_BYTES:
                raise InputError(f"{path}, line {number} has over {MAX_LINE_BYTES:,} characters")
            try:
                if clicks := _items(line, separator):
                    yield number, clicks
            except csv.Error:
                raise InputError(f"{path}, line {number} has a stray quotation mark") from None


def _items(line: str, separator: str) -> list[str]:
    line, quote = line.strip(), '"'
    if printed := _PRINTED_LIST.fullmatch(line):
        line, quote = printed[1], "'" if line.startswith("['") else '"'
    [cells] = csv.reader(
        [line], delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
    )
    return [cell.strip() for cell in cells if cell.strip()]


def _separator(path: Path, encoding: str) -> str:
    with open_text(path, encoding) as file:
        if not path.is_file():
            raise InputError(f"{path} can be read only once; pass --separator")
        blocks = iter(partial(file.read, MAX_LINE_BYTES), "")
        present = {separator for block in blocks for separator in SEPARATORS if separator in block}
    found = [separator for separator in SEPARATORS if separator in present] or [" "]
    if len(found) > 1:
        raise InputError(f"{path} holds both {found[0]!r} and {found[1]!r}; pass --separator")
    return found[0]
