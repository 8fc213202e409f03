"""The pickles that SR-GNN's preprocessing writes, and that most later papers share."""

import pickle
from pathlib import Path
from typing import Any, NoReturn

from dataset_atomic.converting import Source
from dataset_atomic.errors import InputError
from dataset_atomic.sessions import Conversion, Session, with_validation

TRAIN_SESSIONS, TRAIN_EXAMPLES, TEST_EXAMPLES = "all_train_seq.txt", "train.txt", "test.txt"


def srgnn(path: Path) -> Source:
    # Where both are there, the examples are what SR-GNN trains on: they may end mid-session.
    train = path / (TRAIN_EXAMPLES if (path / TRAIN_EXAMPLES).exists() else TRAIN_SESSIONS)
    return pickles(train, path / TEST_EXAMPLES)


def pickles(train: Path, test: Path) -> Source:
    files = [train, test]
    return Source(f"SR-GNN's pickles in {test.parent}", lambda _: _read(train, test), files)


def _read(train_file: Path, test_file: Path) -> Conversion:
    train, train_rows = _sessions(train_file)
    test, test_rows = _sessions(test_file)
    usable = [session for session in train if len(session.items) > 1]
    numbered = [s._replace(id=str(number)) for number, s in enumerate(usable + test, start=1)]
    return Conversion(
        with_validation(numbered[: len(usable)], numbered[len(usable) :]),
        rows_read=train_rows + test_rows,
        dropped={"sessions of one click": len(train) - len(usable)},
    )


def _sessions(path: Path) -> tuple[list[Session], int]:
    """The sessions in a file, still without ids, and the number of rows that it has."""
    content = _load(path)
    try:
        if path.name == TRAIN_SESSIONS:
            return [Session("", _ids(items)) for items in content], len(content)
        prefixes, targets = content
        examples = [_ids(p) + _ids([t]) for p, t in zip(prefixes, targets, strict=True)]
        if not all(prefixes):
            raise ValueError
    except (TypeError, ValueError):
        form = "a list of sessions" if path.name == TRAIN_SESSIONS else "prefixes and targets"
        raise InputError(f"{path} does not hold {form}, as SR-GNN writes them") from None
    return _joined(examples), len(examples)


def _joined(examples: list[list[str]]) -> list[Session]:
    """Undo the expansion into examples, of which a session's stand together, longest first."""
    sessions: list[Session] = []
    previous: list[str] = []
    for clicks in examples:
        session = sessions.pop() if clicks == previous[:-1] else Session("", clicks)
        sessions.append(session._replace(first_target=len(clicks) - 1))
        previous = clicks
    return sessions


def _ids(items: object) -> list[str]:
    if not isinstance(items, list) or not set(map(type, items)) <= {int, str} or "" in items:
        raise TypeError
    return list(map(str, items))


class _PlainUnpickler(pickle.Unpickler):
    """A pickle can run code only through a class or function that it names."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names {module}.{name}, which could run code")


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _PlainUnpickler(file).load()
        except Exception as error:  # damaged pickles raise errors of almost any class
            raise InputError(f"{path} is not a whole pickle of plain lists: {error}") from None
