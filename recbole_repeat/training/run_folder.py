"""The folder that a run leaves. `docs/runs.md` describes its files."""

import io
import json
import os
import pickle
import zlib
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.torch
import torch
import yaml
from recbole.config import Config
from torch import Tensor, nn

from dataset_atomic import Dataset, InputError, Split, escape
from recbole_repeat.data.examples import Examples
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.models.base import ClickModel
from recbole_repeat.settings.properties import read_yaml
from recbole_repeat.training.plan import SETTINGS, Plan, model_class

FORMAT_VERSION = 1
FORMAT = "format.json"
WEIGHTS = "weights.safetensors"
ITEMS = "items.json"
POPULARITY = "popularity.json"
PREDICTIONS = "predictions.tsv"
RESULT = "result.json"
STATE = "state.pt"  # only while the run is unfinished
MODEL_FILES = (SETTINGS, ITEMS, POPULARITY, WEIGHTS)  # `format.json` has their checksums


@dataclass(frozen=True)
class StoredRun:
    """What a finished run folder holds, checked."""

    model: ClickModel  # on the CPU, and ready to score
    item_ids: list[str]  # from index 1 on
    click_counts: Tensor  # [item_num] each index's clicks in training
    plan: Plan
    config: Config
    result: dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def writing(self, name: str) -> AbstractContextManager[BinaryIO]:
        return whole_file(self.path / name)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode())

    def read_json(self, name: str) -> Any:
        try:
            return json.loads((self.path / name).read_bytes())
        except ValueError:
            raise self.damaged(f"{name} is not valid JSON") from None

    def write_settings(self, settings: Mapping[str, Any]) -> None:
        self.write_json(FORMAT, {"format_version": FORMAT_VERSION})
        self.write(SETTINGS, yaml.safe_dump(settings, sort_keys=False, encoding="utf-8"))

    def read_settings(self) -> dict[str, Any]:
        return read_yaml(self.path / SETTINGS)

    def write_state(self, state: Mapping[str, Any]) -> None:
        buffer = io.BytesIO()  # Straight to a file, torch would hide a full disk in its own error.
        torch.save(state, buffer)
        self.write(STATE, buffer.getvalue())

    def read_state(self) -> dict[str, Any] | None:
        path = self.path / STATE
        try:
            return torch.load(path, "cpu", weights_only=True) if path.exists() else None
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            raise InputError(f"{path} is damaged: delete it to train from the start") from None

    def write_model(self, model: nn.Module, dataset: Dataset) -> None:
        self.write_json(ITEMS, dataset.item_ids)
        self.write_json(POPULARITY, count_clicks(dataset, self.read_settings()["fit"])[1:].tolist())
        # Copies, since safetensors refuses tensors that share memory, as tied weights do.
        weights = {name: value.cpu().clone() for name, value in model.state_dict().items()}
        self.write(WEIGHTS, safetensors.torch.save(weights))
        checksums = {name: self.checksum(name) for name in MODEL_FILES}
        self.write_json(FORMAT, {"format_version": FORMAT_VERSION, "crc32": checksums})

    def load(self) -> StoredRun:
        self.check()
        item_ids, plan = self.read_json(ITEMS), self.read_plan()
        config = IsolatedConfig(model_class(plan.model), plan.settings | {"use_gpu": False})
        catalogue = Examples.none(len(item_ids) + 1, config["MAX_ITEM_LIST_LENGTH"])
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
            model = config.model_class(config, catalogue)
        try:
            model.load_state_dict(safetensors.torch.load((self.path / WEIGHTS).read_bytes()))
        except RuntimeError:
            raise self.from_another_release(f"its weights do not fit {plan.model}") from None
        click_counts = torch.tensor([0, *self.read_json(POPULARITY)])
        return StoredRun(model.eval(), item_ids, click_counts, plan, config, self.read_json(RESULT))

    def load_model(self) -> tuple[nn.Module, list[str]]:
        """The trained model, on the CPU and ready to score, and its items from index 1 on."""
        run = self.load()
        return run.model, run.item_ids

    def read_plan(self) -> Plan:
        """Settings that were added after the run take their defaults."""
        try:
            return Plan.resolve(None, None, self.read_settings())
        except InputError as error:
            raise self.from_another_release(str(error)) from None

    def check(self) -> None:
        """Refuse a folder that is not a run's, or is newer, incomplete or damaged."""
        if not self.path.exists():
            raise InputError(f"the run folder {self.path} does not exist")
        missing = [name for name in (FORMAT, *MODEL_FILES) if not (self.path / name).is_file()]
        if FORMAT in missing and WEIGHTS in missing:
            raise InputError(f"{self.path} is not a run folder: name the one that `train` printed")
        checksums = {} if FORMAT in missing else self.read_format().get("crc32")
        if not self.is_finished():
            raise InputError(
                f"{self.path} is incomplete: it has no {RESULT}; "
                "if its training was stopped, continue it with `train --resume --output`"
            )
        if missing:
            raise InputError(f"{self.path} is incomplete: it has no {' and no '.join(missing)}")
        if not isinstance(checksums, dict):
            raise self.damaged(f"{FORMAT} has no checksums")
        for name in MODEL_FILES:
            if self.checksum(name) != checksums.get(name):
                raise self.damaged(f"{name} has changed since the run wrote it")

    def read_format(self) -> dict[str, Any]:
        match self.read_json(FORMAT):
            case {"format_version": int(version)} if version > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format {version}, which is newer than this release reads: "
                    "upgrade recbole-repeat"
                )
            case {"format_version": int()} as content:
                return content
        raise self.damaged(f"{FORMAT} has no format version")

    def checksum(self, name: str) -> str:
        return f"{zlib.crc32((self.path / name).read_bytes()):08x}"

    def damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path} is damaged: {cause}; copy the folder again, or retrain")

    def from_another_release(self, cause: str) -> InputError:
        return InputError(f"{self.path} needs a newer or other release of recbole-repeat: {cause}")

    def write_predictions(self, dataset: Dataset, lists: Tensor) -> None:
        ids = np.array(["", *map(escape, dataset.item_ids)], dtype=object)
        test = dataset.test
        rows = zip(pairwise(test.offsets), test.targets, lists.numpy(), strict=True)
        with self.writing(PREDICTIONS) as file:
            file.write(b"prefix\ttarget\ttop\n")
            for (start, end), target, top in rows:
                prefix = " ".join(ids[test.clicks[start:end]])
                file.write(f"{prefix}\t{ids[target]}\t{' '.join(ids[top])}\n".encode())

    def finish(self, result: Mapping[str, Any]) -> None:
        """The result is written last, so that a folder which has one is complete."""
        self.write_json(RESULT, result)
        (self.path / STATE).unlink(missing_ok=True)

    def is_finished(self) -> bool:
        return (self.path / RESULT).exists()

    def clear(self) -> None:
        for name in (*MODEL_FILES, FORMAT):
            (self.path / name).unlink(missing_ok=True)


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def learnt_splits(dataset: Dataset, fit: str) -> list[Split]:
    return [dataset.train] if fit == "validate" else [dataset.train, dataset.valid]


def count_clicks(dataset: Dataset, fit: str) -> Tensor:
    """Each index's clicks in the sessions that the model learnt from. [item_num]"""
    item_num, cpu = len(dataset.item_ids) + 1, torch.device("cpu")
    examples = Examples.from_splits(learnt_splits(dataset, fit), item_num, width=1, device=cpu)
    return examples.whole_sessions().items.bincount(minlength=item_num)
