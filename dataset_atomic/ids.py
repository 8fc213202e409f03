"""Ids as they stand in atomic files, where white space separates them."""

import re
from urllib.parse import quote, unquote

_RESERVED = re.compile(r"[\s%]")


def escape(id: str) -> str:
    """Write white space and `%` as in a URL, and leave all else alone."""
    return _RESERVED.sub(lambda found: quote(found[0]), id)


def unescape(token: str) -> str:
    """Undo `escape`. A token that it cannot have written, such as `50%`, is its own id."""
    id = unquote(token)
    return id if escape(id) == token else token
