"""Puts our models where RecBole looks for a model, its trainer, its dataset and its defaults."""

import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec

import recbole.data.dataset
import recbole.trainer
from recbole.config import Config

from recbole_repeat.host.config import FIXED_SETTINGS, IsolatedConfig
from recbole_repeat.host.dataset import ExactSequentialDataset
from recbole_repeat.host.inventory import has_model
from recbole_repeat.host.repairs import repair_entry_points
from recbole_repeat.settings.groups import InputSettings, TrainingSettings
from recbole_repeat.settings.properties import default_settings

_load_recbole_defaults = Config._load_internal_config_dict


def register_models(models: Mapping[str, type], trainer: type) -> None:
    repair_entry_points()
    # RecBole's hooks go by name, so taking one of its names would change its own model.
    models = {name: model for name, model in models.items() if not has_model(name)}
    for name, model in models.items():
        spec = ModuleSpec(f"recbole.model.sequential_recommender.{name.lower()}", loader=None)
        sys.modules[spec.name] = module = module_from_spec(spec)
        setattr(module, name, model)
        setattr(recbole.trainer, f"{name}Trainer", trainer)
        setattr(recbole.data.dataset, f"{name}Dataset", ExactSequentialDataset)

    def load_defaults(config: Config, name: str, model: type, dataset: str) -> None:
        """RecBole reads a model's defaults from its own folder only, and has no hook for others."""
        _load_recbole_defaults(config, name, model, dataset)
        if name in models and not isinstance(config, IsolatedConfig):
            chosen = config.external_config_dict
            config.internal_config_dict |= default_settings(name, dataset, chosen) | FIXED_SETTINGS
            for group in (TrainingSettings, InputSettings):
                chosen |= group.pick(config.internal_config_dict | chosen).model_dump()

    Config._load_internal_config_dict = load_defaults
