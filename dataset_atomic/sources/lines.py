"""One session a line, oldest first."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dataset_atomic.converting import Source
from dataset_atomic.engine import Database
from dataset_atomic.errors import InputError
from dataset_atomic.options import parse_options
from dataset_atomic.pipeline import Pipeline
from dataset_atomic.sessions import Conversion
from dataset_atomic.sources.log import rules
from dataset_atomic.tables.text import open_text, wrong_encoding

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

    # A line's number stands in for its time. Brackets and quotes are those of a printed list.
    db.execute(
        r"""CREATE TABLE clicks AS
        SELECT number::VARCHAR AS session, regexp_replace(trim(cell), '^"(.*)"$', '\1') AS item,
            number AS micros, NULL::BOOLEAN AS step
        FROM (SELECT number, unnest(string_split(
                regexp_replace(line, '^\[(.*)\]$', '\1'), $separator)) AS cell
            FROM (SELECT trim(unnest(lines)) AS line, generate_subscripts(lines, 1) AS number
                FROM (SELECT string_split($text, chr(10)) AS lines)))
        WHERE item != ''""",
        {"text": text, "separator": separator},
    )
    notes = [f"One session a line, items separated by {separator!r}; each click counts as a row"]
    return Pipeline(db, str(path), rules(given)).run(notes)


def _separator(text: str, path: Path) -> str:
    found = [separator for separator in ",;\t|" if separator in text] or [" "]
    if len(found) > 1:
        raise InputError(f"{path} holds both {found[0]!r} and {found[1]!r}; pass --separator")
    return found[0]
