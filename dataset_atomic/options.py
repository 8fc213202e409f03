"""The options of `convert log`, checked as users type them."""

import codecs
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import duckdb

from dataset_atomic.errors import InputError, unknown_name
from dataset_atomic.tables.times import UNITS

SECONDS_IN = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
MAX_DAYS = 100_000


class Option(NamedTuple):
    help: str
    takes: str = "a column's name"
    parse: Callable[[str], object] = str  # raises ValueError on a bad value


def _checked(value: Any, is_valid: bool) -> Any:
    if not is_valid:
        raise ValueError
    return value


def _days(text: str) -> float:
    return _checked(float(text), 0 < float(text) <= MAX_DAYS)


def _duration(text: str) -> float:
    match = re.fullmatch(rf"([\d.]+) *({'|'.join(SECONDS_IN)})", text.strip().lower())
    number, unit = _checked(match, match is not None).groups()
    seconds = float(number) * SECONDS_IN[unit]
    return _checked(seconds, 0 < seconds <= MAX_DAYS * SECONDS_IN["d"])


def _at_least(least: int) -> Callable[[str], int]:
    return lambda text: _checked(int(text), least <= int(text) < 2**63)


def _switch(text: str) -> bool:
    return _checked(text.lower() == "true", text.lower() in ("true", "false"))


def _event_types(text: str) -> list[str]:
    types = [name.strip().lower() for name in text.split(",")]
    return _checked(types, all(types))


def _time_format(text: str) -> str:
    with duckdb.connect() as db:
        try:
            db.execute("SELECT try_strptime('', ?)", [text])
        except duckdb.Error:
            raise ValueError from None
    return _checked(text, text in UNITS or "%" in text)


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    return _checked(separator, len(separator) == 1 and separator not in '"\r\n')


def _encoding(text: str) -> str:
    try:
        "".encode(text)  # refuses a codec that is not for text, too
    except LookupError:
        raise ValueError from None
    return codecs.lookup(text).name


OPTIONS = {
    "session": Option("the column of session ids"),
    "user": Option("the column of user ids, where the log has no sessions"),
    "item": Option("the column of item ids"),
    "time": Option("the column of times"),
    "order": Option("a column of numbers that orders a session, where times are only dates"),
    "event": Option("the column of event types"),
    "keep": Option(
        "the event types to keep (default: all)", "a list such as view,click", _event_types
    ),
    "gap": Option(
        "a longer pause ends a session (default with a user column: 30m)",
        "a duration such as 1800 (seconds), 30m, 8h or 1d",
        _duration,
    ),
    "test_days": Option(
        "test on the last days (default: on the latest tenth of the sessions)",
        f"a number above 0, up to {MAX_DAYS}",
        _days,
    ),
    "min_item_count": Option(
        "drop items with fewer clicks (default: 1)", "a whole number from 1", _at_least(1)
    ),
    "max_session_length": Option(
        "drop longer sessions, such as robots'", "a whole number from 2", _at_least(2)
    ),
    "drop_unseen": Option(
        "drop test clicks on items that training lacks, as most papers do (default: false)",
        "true or false",
        _switch,
    ),
    "time_format": Option(
        "how times are written, where that is not plain",
        f"a pattern such as '%d/%m/%Y %H:%M', or one of {', '.join(UNITS)}",
        _time_format,
    ),
    "separator": Option("the separator of fields", "one character, tab or space", _separator),
    "quoted": Option(
        "false where quotation marks are plain text (default: true)", "true or false", _switch
    ),
    "encoding": Option(
        "the encoding (default: utf-8)", "a name such as cp1252 or utf-16", _encoding
    ),
}
LOG_OPTIONS = tuple(OPTIONS)


def parse_options(options: Mapping[str, object]) -> dict[str, Any]:
    """Check each option that is given. None stands for one that is not."""
    parsed = {}
    for name, given in sorted(options.items()):
        if name not in OPTIONS:
            raise unknown_name("option", name, OPTIONS)
        if given is None:
            continue
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        try:
            parsed[name] = OPTIONS[name].parse(_checked(text, bool(text)))
        except ValueError:
            raise InputError(f"--{name} takes {OPTIONS[name].takes}, not {given!r}") from None
    return parsed
