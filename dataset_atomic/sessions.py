"""What every source is brought to before it is written: sessions, in three splits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

SPLITS = ("train", "valid", "test")
MAX_PREFIX = 200


class Session(NamedTuple):
    id: str
    items: Sequence[str]
    first_target: int = 1  # earlier clicks stand in prefixes only


@dataclass(frozen=True)
class Conversion:
    """Sessions by split, oldest first, and an account of the rows that they came from."""

    splits: Mapping[str, Iterable[Session]]
    rows_read: int
    dropped: dict[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()


def latest_tenth(sessions: int) -> int:
    """How many sessions to hold out: a tenth, or one, but never the only one."""
    return max(sessions // 10, 1) if sessions > 1 else 0


def with_validation(train: list[Session], test: list[Session]) -> dict[str, Iterable[Session]]:
    cut = len(train) - latest_tenth(len(train))
    return {"train": train[:cut], "valid": train[cut:], "test": test}
