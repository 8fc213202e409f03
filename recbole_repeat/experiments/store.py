"""The runs of a benchmark or a search, found again by what they were asked to do."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from dataset_atomic import Dataset, InputError
from recbole_repeat.settings.properties import read_yaml
from recbole_repeat.training.pipeline import checksum, train_and_score
from recbole_repeat.training.plan import SETTINGS, Plan
from recbole_repeat.training.run_claim import FREE_SETTINGS
from recbole_repeat.training.run_folder import RunFolder

RUNS = "runs"


def output_folder(chosen: Path | None, plan: Plan, default_name: str) -> Path:
    """Reports are written over, so the folder must be new or one of ours."""
    output = (chosen or Path(plan.settings["checkpoint_dir"], file_name(default_name))).expanduser()
    if output.exists() and any(output.iterdir()) and not _holds_stores(output / RUNS):
        raise InputError(f"{output} holds files of something else: choose another --output")
    return output


def _holds_stores(runs: Path) -> bool:
    """TensorBoard also writes to a folder of this name."""
    names = [path.name for path in runs.glob("*/")]
    return any(re.search(r"-[0-9a-f]{8}$", name) for name in names) if names else runs.is_dir()


def can_vary(key: str, plan: Plan) -> bool:
    """Whether another value of this setting would give another run on the same data."""
    return key in plan.settings and key not in FREE_SETTINGS


def failure_text(error: Exception) -> str:
    """Why a run failed, in one line."""
    message = " ".join(str(error).split())
    is_foreseen = isinstance(error, InputError | FloatingPointError)
    return message if is_foreseen else f"{type(error).__name__}: {message}"


def file_name(text: str) -> str:
    return re.sub(r"[^\w.=]+", "-", text, flags=re.ASCII).strip("-.")[:80] or "unnamed"


class RunStore:
    """The run folders for one state of one dataset. Nothing in it is ever written over."""

    def __init__(self, output: Path, dataset: Dataset) -> None:
        self.dataset = dataset
        self.path = output / RUNS / f"{file_name(dataset.name)}-{checksum(dataset)}"

    def folder_for(self, plan: Plan, name: str, chosen: Collection[str]) -> RunFolder:
        """The folder that has begun or finished the plan, or else a new one."""
        return RunFolder(self._find(plan, chosen) or self._new(name))

    def finish(self, plan: Plan, folder: RunFolder) -> None:
        train_and_score(replace(plan, output=folder.path, resume=True), self.dataset)

    def _find(self, plan: Plan, chosen: Collection[str]) -> Path | None:
        for file in sorted(self.path.glob(f"*/{SETTINGS}")):
            stored = _read_settings(file.absolute(), file.stat().st_mtime_ns)
            # A setting that a later release brings is no change, unless the user has chosen it.
            if all(
                stored[key] == value if key in stored else key not in chosen
                for key, value in plan.as_settings().items()
                if key not in FREE_SETTINGS
            ):
                return file.parent
        return None

    def _new(self, name: str) -> Path:
        names = (file_name(name) + (f"-{number}" if number > 1 else "") for number in count(1))
        return next(self.path / name for name in names if not (self.path / name).exists())


@cache
def _read_settings(file: Path, _modified: int) -> dict[str, Any]:
    return read_yaml(file)
