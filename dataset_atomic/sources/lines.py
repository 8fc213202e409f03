"""One session a line, oldest first."""

import csv
from collections.abc import Mapping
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
from dataset_atomic.tables.text import SEPARATORS, open_text, wrong_encoding

SESSIONS_OPTIONS = ("min_item_count", "max_session_length", "drop_unseen", "separator", "encoding")


def sessions(path: Path, **options: object) -> Source:
    given = parse_options(options)
    return Source(str(path), lambda db: _read(db, path, given), [path], settings=given)


def _read(db: Database, path: Path, given: Mapping[str, Any]) -> Conversion:
    encoding = given.get("encoding", "utf-8")
    with open_text(path, encoding) as file:
        text = file.read()
    if "\0" in text:
        raise wrong_encoding(str(path), encoding)
    separator = given.get("separator") or _separator(text, path)

    numbers, items = [], []
    for number, line in enumerate(text.split("\n"), start=1):
        try:
            clicks = _items(line, separator)
        except csv.Error:
            raise InputError(f"{path}, line {number} has a stray quotation mark") from None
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


def _items(line: str, separator: str) -> list[str]:
    line = line.strip()
    if line.startswith("[") and line.endswith("]"):  # a printed list
        line = line[1:-1]
    [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True)
    return [cell.strip() for cell in cells if cell.strip()]


def _separator(text: str, path: Path) -> str:
    found = [separator for separator in SEPARATORS if separator in text] or [" "]
    if len(found) > 1:
        raise InputError(f"{path} holds both {found[0]!r} and {found[1]!r}; pass --separator")
    return found[0]
