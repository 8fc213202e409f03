"""From a file of sessions to a file of answers, in constant memory."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import BinaryIO

from pydantic_core import to_json

from dataset_atomic import InputError
from dataset_atomic.sources.lines import Line
from dataset_atomic.tables.text import open_text
from recbole_repeat.serving.answers import Recommendations
from recbole_repeat.training.files import whole_file


@dataclass
class Tally:
    sessions: int = 0
    with_unknown_items: int = 0
    popular: int = 0


def write_answers(
    lines: Iterable[Line],
    recommend_many: Callable[[Iterable[list[str]]], Iterator[Recommendations]],
    file: BinaryIO,
) -> Tally:
    """JSON Lines: each session's answer, with the number of the line that it came from."""
    tally = Tally()
    for_numbers, for_sessions = tee(lines)
    answers = recommend_many(items for _, items in for_sessions)
    for (number, _), answer in zip(for_numbers, answers, strict=True):
        file.write(to_json({"line": number, **answer.as_answer()}) + b"\n")
        tally.sessions += 1
        tally.with_unknown_items += bool(answer.unknown)
        tally.popular += answer.popular
    return tally


def open_output(path: Path, inputs: Iterable[Path]) -> AbstractContextManager[BinaryIO]:
    """An earlier file of that name stays until the new one is complete."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        return path.open("wb")
    if path.resolve() in map(Path.resolve, inputs):
        raise InputError(f"{path} is also an input: choose another --output")
    path.parent.mkdir(parents=True, exist_ok=True)
    return whole_file(path.resolve())


def read_ids(path: Path, encoding: str) -> set[str]:
    """A file of one id a line."""
    with open_text(path, encoding) as file:
        return {line.strip() for line in file} - {""}
