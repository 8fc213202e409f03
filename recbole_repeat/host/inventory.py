"""What the installed RecBole offers: models, metrics and settings."""

from pathlib import Path
from typing import Any

import recbole
from recbole.evaluator import metrics_dict
from recbole.utils import EvaluatorType

from recbole_repeat.settings.properties import read_yaml

_PACKAGE = Path(recbole.__file__).parent
_PROPERTIES = _PACKAGE / "properties"
_KEYS_WITHOUT_DEFAULTS = ("encoding", "nproc", "world_size", "ip", "port", "offset", "neg_sampling")

# What RecBole's other sequential models need, beyond a session's item ids.
NEEDS = {
    model: need
    for need, models in {
        "a known user": ("Caser", "FOSSIL", "HGN", "HRM", "NPE", "SHAN", "TransRec"),
        "item attributes": ("FDSA", "GRU4RecF", "S3Rec", "SASRecF"),
        "a known user, attributes and click labels": ("DIEN", "DIN"),
        "a knowledge graph": ("GRU4RecKG", "KSR"),
    }.items()
    for model in models
}


def has_model(name: str) -> bool:
    """Whether RecBole has a model of this name, of any kind."""
    return any((_PACKAGE / "model").glob(f"*_recommender/{name.lower()}.py"))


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
