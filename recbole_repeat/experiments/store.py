"""The runs of a benchmark or a search, found again by what they were asked to do."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from dataset_atomic import Dataset, InputError
from recbole_repeat.training.pipeline import checksum
from recbole_repeat.training.plan import SETTINGS, Plan
from recbole_repeat.training.run_claim import FREE_SETTINGS
from recbole_repeat.training.run_folder import RunFolder

RUNS = "runs"


def check_output(output: Path) -> None:
    """Reports are written over, so the folder must be new or one of ours."""
    if output.exists() and any(output.iterdir()) and not (output / RUNS).is_dir():
        raise InputError(f"{output} holds files of something else: choose another --output")


def file_name(text: str) -> str:
    return re.sub(r"[^\w.=]+", "-", text, flags=re.ASCII).strip("-.")[:80] or "unnamed"


class RunStore:
    """The run folders for one state of one dataset. Nothing in it is ever written over."""

    def __init__(self, output: Path, dataset: Dataset) -> None:
        self.dataset = dataset
        self.path = output / RUNS / f"{file_name(dataset.name)}-{checksum(dataset)}"
        self._settings: dict[Path, dict[str, Any]] = {}

    def place(self, plan: Plan, name: str, chosen: Collection[str]) -> Plan:
        """The plan, sent to the folder that has begun or finished it, or else to a new one."""
        return replace(plan, output=self._find(plan, chosen) or self._new(name), resume=True)

    def _find(self, plan: Plan, chosen: Collection[str]) -> Path | None:
        for file in sorted(self.path.glob(f"*/{SETTINGS}")):
            if file.parent not in self._settings:
                self._settings[file.parent] = RunFolder(file.parent).read_settings()
            stored = self._settings[file.parent]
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
