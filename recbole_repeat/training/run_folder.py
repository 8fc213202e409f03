"""The folder that a run leaves. `docs/runs.md` describes its files."""

import io
import json
import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
from recbole_repeat.data.examples import Examples
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.settings.properties import read_yaml
from recbole_repeat.training.plan import SETTINGS, model_class

FORMAT_VERSION = 1
FORMAT = "format.json"
WEIGHTS = "weights.safetensors"
ITEMS = "items.json"
PREDICTIONS = "predictions.tsv"
RESULT = "result.json"
STATE = "state.pt"  # only while the run is unfinished


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """A file that appears whole or not at all."""
        partial = self.path / f"{name}.partial"
        try:
            with partial.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as file:
            file.write(content)

    def write_json(self, name: str, content: Any) -> None:
        self.write(name, f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode())

    def read_json(self, name: str) -> Any:
        return json.loads((self.path / name).read_bytes())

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

    def write_model(self, model: nn.Module, item_ids: list[str]) -> None:
        self.write_json(ITEMS, item_ids)
        # Copies, since safetensors refuses tensors that share memory, as tied weights do.
        weights = {name: value.cpu().clone() for name, value in model.state_dict().items()}
        self.write(WEIGHTS, safetensors.torch.save(weights))

    def load_model(self) -> tuple[nn.Module, list[str]]:
        """The trained model, on the CPU and ready to score, and its items from index 1 on."""
        item_ids, settings = self.read_json(ITEMS), self.read_settings()
        config = IsolatedConfig(model_class(settings["model"]), settings | {"use_gpu": False})
        catalogue = Examples.none(len(item_ids) + 1, config["MAX_ITEM_LIST_LENGTH"])
        model = config.model_class(config, catalogue)
        model.load_state_dict(safetensors.torch.load_file(self.path / WEIGHTS))
        return model.eval(), item_ids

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
        for name in (ITEMS, SETTINGS, FORMAT):
            (self.path / name).unlink(missing_ok=True)
