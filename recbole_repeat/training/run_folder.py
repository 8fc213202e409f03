"""The folder that a run leaves. `docs/runs.md` describes its files."""

import io
import json
import pickle
import zlib
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.torch
import torch
import yaml
from torch import Tensor, nn

from dataset_atomic import Dataset, InputError, escape
from recbole_repeat.data.examples import Examples, learnt_splits
from recbole_repeat.settings.properties import read_yaml
from recbole_repeat.training.files import whole_file
from recbole_repeat.training.plan import SETTINGS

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
        splits = learnt_splits(dataset, self.read_settings()["fit"])
        learnt = Examples.from_splits(splits, len(dataset.item_ids) + 1, 1, torch.device("cpu"))
        self.write_json(POPULARITY, learnt.click_counts()[1:].tolist())
        # Copies, since safetensors refuses tensors that share memory, as tied weights do.
        weights = {name: value.cpu().clone() for name, value in model.state_dict().items()}
        self.write(WEIGHTS, safetensors.torch.save(weights))
        checksums = {name: self.checksum(name) for name in MODEL_FILES}
        self.write_json(FORMAT, {"format_version": FORMAT_VERSION, "crc32": checksums})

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
