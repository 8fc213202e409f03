"""The error that a user can put right, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault in a user's file or setting. The message is one line and names the cause."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a misspelt model, dataset or setting, naming the nearest valid one."""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    [nearest] = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0)
    return InputError(f"unknown {kind} {name!r}; the nearest is {by_lower_case[nearest]!r}")
