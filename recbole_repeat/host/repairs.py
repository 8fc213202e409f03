"""Patches for where RecBole breaks on current NumPy, pandas, PyTorch and Ray.

Each reaches RecBole alone, and has a test in `tests/test_host.py` that fails without it.
"""

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial, wraps
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import torch
from recbole.config import Config
from recbole.data.dataset import Dataset, SequentialDataset
from recbole.trainer import Trainer
from recbole.utils import FeatureType


class Overlay:
    """A module as RecBole is to see it, with a few names added or replaced."""

    def __init__(self, module: ModuleType, **names: Any) -> None:
        self.__dict__.update(names, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def repair_numpy_names() -> None:
    """`Config` gives all of NumPy its old aliases back, through names that NumPy 2 dropped."""
    Config.compatibility_settings = lambda _: None
    for name in ("evaluator.metrics", "data.interaction", "data.dataset.dataset"):
        vars(import_module(f"recbole.{name}"))["np"] = Overlay(np, float=float)


def import_sequential_models() -> None:
    """Importing SINE turns on PyTorch's anomaly detection, which slows all training."""
    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):  # restores it on exit
        import_module("recbole.model.sequential_recommender")


@cache
def repair_entry_points() -> None:
    """What `run_recbole` and its kin need. Our own `run` uses none of this."""
    _repair_datasets()
    quick_start = _import_quick_start()

    # Its checkpoints pickle a Config, which `torch.load` refuses by default since PyTorch 2.6.
    load_pickle = partial(torch.load, weights_only=False)
    vars(sys.modules[Trainer.__module__])["torch"] = Overlay(torch, load=load_pickle)
    # This one imports torch when it is called, so an overlay would not reach it.
    loading_pickles = mock.patch.object(torch, "load", load_pickle)
    vars(quick_start)["load_data_and_model"] = loading_pickles(quick_start.load_data_and_model)


def _import_quick_start() -> ModuleType:
    """It imports Ray, only to report trials to it. Ray may be absent, or too old to import."""
    try:
        with warnings.catch_warnings(action="ignore"):
            import_module("ray.tune")
    except (ImportError, AttributeError):
        sys.modules["ray"] = stand_in = ModuleType("ray")
        vars(stand_in)["tune"] = SimpleNamespace(report=lambda **_: None)
        try:
            return import_module("recbole.quick_start")
        finally:
            del sys.modules["ray"]
    return import_module("recbole.quick_start")


def _repair_datasets() -> None:
    """Under pandas 3, `agg` no longer applies to each row, and chained `fillna` does nothing."""
    vars(sys.modules[Dataset.__module__])["pd"] = Overlay(pd, read_csv=read_atomic_file)
    Dataset.__init__ = _with_old_pandas(Dataset.__init__)
    SequentialDataset._benchmark_presets = _with_old_pandas(SequentialDataset._benchmark_presets)
    fill_sequences = Dataset._fill_nan

    def fill_nan(dataset: Dataset) -> None:
        for table in (getattr(dataset, name) for name in dataset.feat_name_list):
            for field in table:
                if dataset.field2type[field] == FeatureType.TOKEN:
                    table[field] = table[field].fillna(0)
                elif dataset.field2type[field] == FeatureType.FLOAT:
                    table[field] = table[field].fillna(table[field].mean())
        fill_sequences(dataset)

    Dataset._fill_nan = fill_nan


def read_atomic_file(path: str, **options: Any) -> pd.DataFrame:
    table = pd.read_csv(path, **options)
    return table.fillna({column: "" for column in table if column.endswith("_seq")})


def _with_old_pandas(method: Callable[..., None]) -> Callable[..., None]:
    def aggregate(series: pd.Series, function: Callable[..., Any]) -> Any:
        return series.map(len) if function is len else function(series.to_list())

    @wraps(method)
    def repaired(*arguments: Any, **options: Any) -> None:
        with (
            mock.patch.object(pd.Series, "agg", aggregate),
            warnings.catch_warnings(action="ignore", category=pd.errors.ChainedAssignmentError),
        ):
            method(*arguments, **options)

    return repaired
