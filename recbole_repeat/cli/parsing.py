"""Command-line parsing that the subcommands share."""

import argparse
from typing import Any, NoReturn

from dataset_atomic import InputError


class Parser(argparse.ArgumentParser):
    """Reports a usage fault in one line, as every other fault is reported."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.allow_abbrev = False  # a shortened option breaks once a like one is added

    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def wants_help(words: list[str]) -> bool:
    return not words or "-h" in words or "--help" in words


def parse_settings(words: list[str]) -> dict[str, str]:
    """Read any `--key=value` or `--key value`. A key alone means true."""
    settings: dict[str, str] = {}
    remaining = words[::-1]
    while remaining:
        word = remaining.pop()
        key, equals, value = word.removeprefix("--").partition("=")
        if not word.startswith("--") or not key:
            raise InputError(f"cannot read {word!r}: write a setting as --key=value")
        if not equals:
            has_value = remaining and not remaining[-1].startswith("--")
            value = remaining.pop() if has_value else "true"
        if settings.setdefault(key, value) != value:
            raise InputError(f"{key} is given twice, as {settings[key]!r} and as {value!r}")
    return settings
