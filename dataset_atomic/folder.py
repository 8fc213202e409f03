"""A dataset's folder: the names of its files, its manifest, and replacing it whole."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from filelock import FileLock

from dataset_atomic.errors import InputError
from dataset_atomic.report import Report

FORMAT = 1
MANIFEST = "conversion.json"


def split_file(folder: Path, split: str) -> Path:
    return folder / f"{folder.name}.{split}.inter"


def click_file(folder: Path) -> Path:
    """RecBole's ordinary form of a dataset: one click a row, and no splits."""
    return folder / f"{folder.name}.inter"


def settings_file(folder: Path) -> Path:
    return folder / f"{folder.name}.yaml"


def holds_dataset(folder: Path) -> bool:
    return any(folder.glob("*.inter"))


def read_manifest(folder: Path) -> dict[str, Any]:
    """What the conversion recorded. It is empty for a folder that was made in another way."""
    path = folder / MANIFEST
    if not path.exists():
        return {}
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        newer = manifest["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged; delete it to use the folder as it is") from None
    if newer:
        raise InputError(f"{folder} has format {manifest['format']}; upgrade recbole-repeat")
    return manifest


def is_users_own(folder: Path) -> bool:
    """Whether the user made or converted this dataset. Only a cached one has a fingerprint."""
    return holds_dataset(folder) and not read_manifest(folder).get("fingerprint")


def write_manifest(folder: Path, report: Report, fingerprint: str | None) -> None:
    manifest = {"format": FORMAT, "fingerprint": fingerprint, **asdict(report)}
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")


@contextmanager
def workspace(folder: Path) -> Iterator[Path]:
    """Scratch space on the folder's own disk, held by one process at a time."""
    folder = folder.resolve()  # a link stays a link
    folder.parent.mkdir(parents=True, exist_ok=True)
    scratch = folder.with_name(f".{folder.name}.work")
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        _clear(scratch, folder)  # after a process that was killed
        scratch.mkdir()
        try:
            yield scratch
        finally:
            _clear(scratch, folder)


@contextmanager
def replacement(folder: Path, scratch: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `folder` once the block has filled it."""
    if not read_manifest(folder):
        for path in filter(Path.is_file, (folder, settings_file(folder))):
            raise InputError(f"{path} would be overwritten; move it, or choose another name")
    draft = scratch / "new" / folder.name
    draft.mkdir(parents=True)
    yield draft
    folder = folder.resolve()
    if folder.exists():
        folder.rename(scratch / "old")
    draft.rename(folder)


def _clear(scratch: Path, folder: Path) -> None:
    """Remove the scratch space, but first give back whatever was set aside and not replaced."""
    old = scratch / "old"
    if old.exists() and not folder.exists():
        old.rename(folder)
    for path in list(old.glob("*")):
        if not (folder / path.name).exists():
            path.rename(folder / path.name)
    shutil.rmtree(scratch, ignore_errors=True)
