"""What the installed RecBole offers: models, metrics and settings."""

from inspect import isclass
from pathlib import Path
from typing import Any

import recbole
from recbole.evaluator import metrics_dict
from recbole.model import sequential_recommender
from recbole.utils import EvaluatorType

from recbole_repeat.settings.properties import read_yaml

_PROPERTIES = Path(recbole.__file__).parent / "properties"
_KEYS_WITHOUT_DEFAULTS = ("encoding", "nproc", "world_size", "ip", "port", "offset", "neg_sampling")

# Sequential models that learn by cross-entropy from item ids alone, with the ordinary trainer.
SESSION_MODELS = (
    *("CORE", "GCSAN", "GRU4Rec", "LightSANs", "NARM", "NextItNet"),
    *("RepeatNet", "SASRec", "SRGNN", "STAMP"),
)


def sequential_models() -> dict[str, type]:
    return {name: item for name, item in vars(sequential_recommender).items() if isclass(item)}


def ranking_metrics() -> dict[str, Any]:
    """The metric classes that can score a ranking, by lower-case name."""
    return {
        name: metric
        for name, metric in metrics_dict.items()
        if metric.metric_type == EvaluatorType.RANKING
    }


def model_defaults(model: str) -> dict[str, Any]:
    return read_yaml(_PROPERTIES / "model" / f"{model}.yaml")


def general_keys() -> set[str]:
    """The settings that RecBole takes for any model."""
    files = (_PROPERTIES / "overall.yaml", _PROPERTIES / "dataset" / "sample.yaml")
    return {*_KEYS_WITHOUT_DEFAULTS, *(key for file in files for key in read_yaml(file))}
