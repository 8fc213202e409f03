"""Which column of a table plays which role."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dataset_atomic.errors import InputError

USUAL_NAMES = {
    "session": ["session_id", "session", "sid", "visit_id", "user_session"],
    "user": ["user_id", "user", "uid", "visitor_id", "visitor", "customer_id", "client_id"],
    "item": [
        *["item_id", "item", "product_id", "product", "sku", "article_id", "content_id"],
        *["artist_id", "track_id", "song_id", "movie_id", "video_id"],
    ],
    "time": [
        *["timestamp", "time", "ts", "datetime", "date", "created_at"],
        *["event_time", "event_timestamp", "event_date", "click_time", "timeframe"],
    ],
    "event": ["event", "event_type", "event_name", "action", "type", "behavior_type"],
}


@dataclass(frozen=True)
class Layout:
    """What is known of a table before it is opened."""

    names: Mapping[str, Sequence[str]]  # for each role, the names that its column may have
    positions: Mapping[str, int] = field(default_factory=dict)  # where no header names them
    separator: str | None = None
    encoding: str = "utf-8"
    quoted: bool = True
    has_options: bool = False  # whether the user can name each column with --ROLE

    def matches(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role, the columns that could play it."""
        found = {role: _named(names, header) for role, names in self.names.items()}
        if found.keys() >= {"session", "user"}:  # either will do, and sessions are better
            del found["session" if found["user"] and not found["session"] else "user"]
        return found

    def roles_named(self, header: Sequence[str]) -> int:
        return sum(map(bool, self.matches(header).values()))

    def locate(self, header: Sequence[str], path: Path) -> dict[str, int]:
        columns: dict[str, int] = {}
        for role, found in self.matches(header).items():
            if len(found) != 1:
                raise InputError(f"{path} {self._fault(role, found, header)}")
            if found[0] in columns.values():
                raise InputError(f"the column {header[found[0]]!r} of {path} is given two roles")
            columns[role] = found[0]
        return columns

    def _fault(self, role: str, found: list[int], header: Sequence[str]) -> str:
        if found:
            fault = f"has {len(found)} {role} columns, " + _listed([header[i] for i in found])
        elif len(self.names[role]) == 1:
            fault = f"has no column {self.names[role][0]!r}"
        else:
            fault = f"has no {role} column"
        fault += f"; its columns are {_listed(header)}"
        if not self.has_options:
            return fault
        if len(header) == 1:
            return f"{fault}; pass --separator"
        if not self.roles_named(header):
            fault += " (without a header, number them from 1)"
        if role == "session" and "user" in self.names:
            return f"{fault}; pass --session=COLUMN, or --user=COLUMN with a --gap"
        return f"{fault}; pass --{role}=COLUMN"


def _named(names: Sequence[str], header: Sequence[str]) -> list[int]:
    if len(names) == 1 and header.count(names[0]) == 1:
        return [header.index(names[0])]
    wanted = set(map(_plain, names)) - {""}
    return [index for index, name in enumerate(header) if _plain(name) in wanted]


def _plain(name: str) -> str:
    """`Item ID`, `itemId` and RecBole's `item_id:token` are one name."""
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", name.casefold())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:40]) for name in names[:60])
