"""Running a conversion: at the user's command, or when a cached dataset is out of date."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dataset_atomic.engine import Database, connect
from dataset_atomic.errors import InputError
from dataset_atomic.folder import (
    holds_dataset,
    is_users_own,
    read_manifest,
    replacement,
    split_file,
    workspace,
    write_manifest,
)
from dataset_atomic.report import Report
from dataset_atomic.sessions import SPLITS, Conversion
from dataset_atomic.writing import write_dataset

# Raise this when the same source and settings come to give other files. It renews every cache.
REVISION = 1


@dataclass(frozen=True)
class Source:
    """Something to convert. Nothing is read until `read` is called, with an empty database."""

    title: str
    read: Callable[[Database], Conversion]
    files: Sequence[Path] = ()
    settings: object = None
    published: dict[str, int] = field(default_factory=dict)

    def fingerprint(self) -> str:
        states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, self.files)]
        return digest(REVISION, self.settings, states)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def convert(source: Source, name: str, data_path: Path) -> Report:
    """Write the dataset `data_path/name`, in place of an earlier conversion of that name."""
    if not name or name.startswith(".") or Path(name).name != name:
        raise InputError(f"--name takes a plain folder name, not {name!r}")
    for path in source.files:
        if not path.is_file():
            raise InputError(f"{path} is {'not a regular file' if path.exists() else 'missing'}")
    folder = data_path / name
    if holds_dataset(folder) and not read_manifest(folder):
        raise InputError(f"{folder} holds atomic files from elsewhere; choose another --name")
    with workspace(folder) as scratch:
        return _write(source, folder, scratch, fingerprint=None)


def refresh(source: Source, folder: Path) -> Path:
    """Convert `source` unless `folder` holds its result already, or a dataset of the user's."""
    fingerprint = source.fingerprint()

    def is_current() -> bool:
        is_whole = all(split_file(folder, split).exists() for split in SPLITS)
        return is_users_own(folder) or (
            is_whole and read_manifest(folder)["fingerprint"] == fingerprint
        )

    if not is_current():
        with workspace(folder) as scratch:
            if not is_current():  # another process may have done it while this one waited
                print(_write(source, folder, scratch, fingerprint), end="\n\n", file=sys.stderr)
    return folder


def _write(source: Source, folder: Path, scratch: Path, fingerprint: str | None) -> Report:
    with replacement(folder, scratch) as draft, connect(scratch) as db:
        report = write_dataset(draft, source.read(db), source.title, source.published)
        write_manifest(draft, report, fingerprint)
    return report
