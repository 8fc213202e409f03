"""The rule for reading times, which become microseconds since 1970 in UTC."""

from dataset_atomic.engine import value
from dataset_atomic.errors import InputError
from dataset_atomic.tables.table import Table

SECOND = 1_000_000
DAY = 86_400 * SECOND
UNITS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}

# The size of an epoch time tells its unit. Text has to start with the year: DuckDB would take
# 01/02/24 for a day in the year 1.
_NUMBER = "try_cast(time AS DOUBLE)"
_ANY_TIME = rf"""CASE
    WHEN regexp_matches(time, '^\s*\d{{4}}[-/]') THEN epoch_us(coalesce(
        try_cast(time AS TIMESTAMPTZ),
        try_cast(regexp_replace(trim(time), ' ([-+][\d:]+)$', '\1') AS TIMESTAMPTZ)))
    ELSE try_cast({_NUMBER} * CASE WHEN {_NUMBER} < 1e11 THEN 1e6 WHEN {_NUMBER} < 1e14 THEN 1e3
        WHEN {_NUMBER} < 1e17 THEN 1 ELSE 1e-3 END AS BIGINT) END"""
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_YEAR_1980, _YEAR_2100 = 3652 * DAY, 47_482 * DAY
# Dates that pass for small epoch times, by the range in which they land.
_LOOKALIKES = {
    "a spreadsheet's count of days; save them as dates": (36_526 * SECOND, 73_051 * SECOND),
    "dates; pass --time_format=%Y%m%d": (1980_01_01 * SECOND, 2100_01_01 * SECOND),
    "dates; pass --time_format=%Y%m%d%H%M": (1980_01_01_0000 * 1000, 2100_01_01_0000 * 1000),
}


def time_columns(time_format: str | None) -> tuple[str, dict[str, object]]:
    """SQL, with its parameters, for `micros` and for the text that is still `unread`."""
    parameters: dict[str, object] = {}
    if time_format is None:
        micros = _ANY_TIME
    elif time_format in UNITS:
        micros = f"try_cast({_NUMBER} * {UNITS[time_format]} AS BIGINT)"
    else:
        micros = "epoch_us(try_strptime(trim(time), $time_format))"
        parameters["time_format"] = time_format
    unread = "CASE WHEN micros IS NULL THEN nullif(trim(time), '') END"
    return f"{micros} AS micros, {unread} AS unread", parameters


def as_text(micros: str) -> str:
    return f"try(make_timestamp({micros}))::VARCHAR"


def finish_times(table: Table, name: str, time_format: str | None) -> None:
    """Read the times that need a look at the whole column, and refuse those that are left."""
    if time_format is None:
        _read_year_last(table, name)
    advice = "; mend it, or pass --time_format" if table.layout.has_options else ""
    table.refuse(name, "unread IS NOT NULL", f"cannot be read as a time{advice}", shown="unread")

    # Small numbers alone count from a start of the user's own. Among real dates they are damage.
    is_dated = f"micros BETWEEN {_YEAR_1980} AND {_YEAR_2100}"
    if time_format is None:
        any_dated = value(table.db, f"SELECT bool_or({is_dated}) FROM {name}")
        stray = f"NOT {is_dated}" if any_dated else f"abs(micros) > {_YEAR_2100}"
        fault = f"is an unlikely time, so it is cut short or in an unusual form{advice}"
        table.refuse(name, stray, fault, shown=as_text("micros"))


def refuse_dates_read_as_seconds(table: Table, name: str) -> None:
    """Read as seconds they keep their order, but every pause and period is wrong."""
    for kind, (low, high) in _LOOKALIKES.items():
        if value(table.db, f"SELECT min(micros) >= {low} AND max(micros) < {high} FROM {name}"):
            raise InputError(
                f"{table.path}: the times look like {kind}, or else pass --time_format=seconds"
            )


def _read_year_last(table: Table, name: str) -> None:
    """Read dates such as 31/01/2024, if day first or month first fits them and not both."""
    text = r"regexp_replace(unread, '^(\d\d?)[-./](\d\d?)[-./](\d{4}),?', '\1|\2|\3')"
    readings = {
        order: f"epoch_us(try_strptime({text}, {[order + '|%Y' + clock for clock in _CLOCKS]}))"
        for order in ("%d|%m", "%m|%d")
    }
    unread = f"FROM {name} WHERE unread IS NOT NULL"
    fits = {sql: value(table.db, f"SELECT count({sql}) {unread}") for sql in readings.values()}
    if not any(fits.values()):
        return
    if len(set(fits.values())) == 1:
        example = value(table.db, f"SELECT unread {unread}")
        raise InputError(
            f"{table.path}: day and month cannot be told apart in times such as {example!r:.60}; "
            "pass --time_format, such as '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'"
        )
    best = max(fits, key=fits.__getitem__)
    table.db.execute(f"UPDATE {name} SET micros = {best}, unread = NULL WHERE {best} IS NOT NULL")
