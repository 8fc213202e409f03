"""Gives a run a folder that no other run has, or the one that it is to resume."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dataset_atomic import InputError
from recbole_repeat.training.plan import Plan
from recbole_repeat.training.run_folder import FORMAT, SETTINGS, STATE, WEIGHTS, RunFolder

LOCK = ".lock"
# What a resumed run may change, since none of it bears on what the model learns.
FREE_SETTINGS = (
    "show_progress",
    "data_path",
    "checkpoint_dir",
    "use_gpu",
    "gpu_id",
    "eval_batch_size",
)


@contextmanager
def claim(plan: Plan) -> Iterator[RunFolder]:
    """If the run fails before it has anything to keep, the folder is left as it was found."""
    path = Path(plan.output) if plan.output else new_folder(plan)
    was_there = bool(plan.output) and path.exists()
    check_usable(path, plan.resume)
    path.mkdir(parents=True, exist_ok=True)
    lock, folder = FileLock(path / LOCK, timeout=0), RunFolder(path)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {path}") from None
    try:
        check_usable(path, plan.resume)  # another run may have come and gone meanwhile
        if (path / SETTINGS).exists():
            check_unchanged(folder, plan)
        else:
            folder.write_settings(plan.as_settings())
        try:
            yield folder
        except BaseException:
            if not ((path / STATE).exists() or (path / WEIGHTS).exists()):
                folder.clear()
            raise
    finally:
        lock.release()
        (path / LOCK).unlink(missing_ok=True)
        if not was_there and not any(path.iterdir()):
            path.rmdir()


def new_folder(plan: Plan) -> Path:
    parent = Path(plan.settings["checkpoint_dir"])
    parent.mkdir(parents=True, exist_ok=True)
    dataset = re.sub(r"\W", "_", Path(plan.dataset).name)[:60]
    name = f"{plan.model}-{dataset}-{datetime.now():%Y%m%d-%H%M%S}"
    for number in count(1):
        path = parent / (name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir()
            break
        except FileExistsError:
            continue
    return path


def check_usable(path: Path, resume: bool) -> None:
    names = {file.name for file in path.iterdir()} if path.exists() else set()
    if not names - {LOCK, f"{FORMAT}.partial"} or (resume and FORMAT in names):
        return
    remedy = ", or pass --resume to continue its run" if STATE in names else ""
    raise InputError(f"{path} is not an empty folder: choose another --output{remedy}")


def check_unchanged(folder: RunFolder, plan: Plan) -> None:
    folder.read_format()  # refuses a newer one
    stored = folder.read_settings()
    for key, value in plan.as_settings().items():
        if key not in FREE_SETTINGS and stored.get(key, value) != value:
            raise InputError(
                f"cannot resume {folder.path}: it began with {key}={stored[key]!r}, not {value!r}"
            )
