"""Any table of events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from dataset_atomic.converting import Source
from dataset_atomic.engine import Database, value
from dataset_atomic.errors import InputError, unknown_name
from dataset_atomic.options import parse_options
from dataset_atomic.pipeline import Pipeline, Rules
from dataset_atomic.sessions import Conversion
from dataset_atomic.tables.layout import USUAL_NAMES, Layout
from dataset_atomic.tables.table import open_table
from dataset_atomic.tables.times import (
    as_text,
    finish_times,
    refuse_dates_read_as_seconds,
    time_columns,
)

DEFAULT_GAP = 30 * 60


@dataclass(frozen=True)
class LogReader:
    layout: Layout
    rules: Rules
    time_format: str | None = None
    keep: Sequence[str] = ()  # event types, in lower case

    def source(self, path: Path) -> Source:
        return Source(str(path), lambda db: self._read(db, path), [path], settings=self)

    def _read(self, db: Database, path: Path) -> Conversion:
        table = open_table(db, path, self.layout)
        owner = "user" if "user" in table.columns else "session"
        rules = self.rules
        if owner == "user" and rules.gap is None:
            rules = replace(rules, gap=DEFAULT_GAP)

        times, parameters = time_columns(self.time_format)
        step = 'try_cast("order" AS DOUBLE)' if "order" in table.columns else "NULL::BOOLEAN"
        event = ", lower(trim(event)) AS event" if self.keep else ""
        select = f'"{owner}" AS session, item, {times}, {step} AS step {event}'
        table.load("clicks", select, **parameters)
        finish_times(table, "clicks", self.time_format)
        if self.time_format is None and (rules.gap or rules.test_days):
            refuse_dates_read_as_seconds(table, "clicks")
        if "order" in table.columns:
            unordered = "micros IS NOT NULL AND isfinite(step) IS NOT TRUE"
            table.refuse(
                "clicks", unordered, f"{table.header[table.columns['order']]} is no number"
            )

        pipeline = Pipeline(db, str(path), rules)
        if self.keep:
            self._check_event_types(db)
            kept = "list_contains(?, event) IS NOT TRUE"
            pipeline.drop("rows of other event types", kept, self.keep)
        pipeline.drop("rows without an item", "coalesce(trim(item), '') = ''")
        pipeline.drop(f"rows without a {owner}", "coalesce(trim(session), '') = ''")
        pipeline.drop("rows without a time", "micros IS NULL")

        notes = [*table.notes(), _period(db)]
        if rules.gap is not None:
            notes.append(f"A pause of more than {rules.gap:,.12g} seconds ends a session")
        return pipeline.run(notes)

    def _check_event_types(self, db: Database) -> None:
        present = value(db, "SELECT list(DISTINCT coalesce(event, '')) FROM clicks")
        for name in self.keep:
            if name not in present:
                raise unknown_name("event type", name, present)


def log(path: Path, **options: object) -> Source:
    given = parse_options(options)
    reader = LogReader(
        _layout(given), rules(given), given.get("time_format"), given.get("keep", ())
    )
    return reader.source(path)


def rules(given: Mapping[str, Any]) -> Rules:
    return Rules(**{rule.name: given[rule.name] for rule in fields(Rules) if rule.name in given})


def _layout(given: Mapping[str, Any]) -> Layout:
    owners = [role for role in ("session", "user") if role in given]
    if len(owners) == 2:
        raise InputError("pass --session or --user, not both")
    if "event" in given and "keep" not in given:
        raise InputError("--event needs --keep, the event types to keep, such as --keep=view")
    roles = [*(owners or ["session", "user"]), "item", "time"]
    roles += [role for role, option in [("order", "order"), ("event", "keep")] if option in given]

    by_number = all(given.get(role, "").isdecimal() and int(given[role]) for role in roles)
    positions = {role: int(given[role]) - 1 for role in roles if by_number}
    if len(set(positions.values())) < len(positions):
        raise InputError("one column's number is given two roles")
    return Layout(
        names={role: [given[role]] if role in given else USUAL_NAMES[role] for role in roles},
        positions=positions,
        separator=given.get("separator"),
        encoding=given.get("encoding", "utf-8"),
        quoted=given.get("quoted", True),
        has_options=True,
    )


def _period(db: Database) -> str:
    ends = "SELECT min(micros) AS first, max(micros) AS last FROM clicks"
    first, last = value(db, f"SELECT ({as_text('first')}, {as_text('last')}) FROM ({ends})")
    return f"Times: {first} to {last} UTC"
