"""Everything that a run will do, gathered from defaults, files and options, and checked."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from dataset_atomic import LOG_OPTIONS, InputError, unknown_name
from recbole_repeat.host import inventory
from recbole_repeat.models import MODELS
from recbole_repeat.settings.groups import (
    Destination,
    EvaluationSettings,
    InputSettings,
    RecipeChoice,
    RunSettings,
    TrainingSettings,
)
from recbole_repeat.settings.kinds import Settings, as_list, bad_value, from_text
from recbole_repeat.settings.properties import default_settings, read_yaml
from recbole_repeat.training import metrics  # noqa: F401 (registers ours with RecBole)

GROUPS = (RecipeChoice, RunSettings, TrainingSettings, EvaluationSettings, InputSettings)
SETTINGS = "settings.yaml"  # in a run folder

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    model: str
    dataset: str
    settings: dict[str, Any]  # plain values, fit for JSON and YAML
    log_options: dict[str, Any]  # for a dataset that is a click log
    output: Path | None
    resume: bool

    @classmethod
    def resolve(cls, model: str | None, dataset: str | None, options: Mapping[str, Any]) -> Self:
        """Options win over `config_files`, which win over the defaults."""
        chosen = dict(options)
        for path in reversed(config_paths(chosen.pop("config_files", []))):
            chosen = read_yaml(path) | chosen
        to = Destination.pick(
            {key: chosen.pop(key) for key in ("output", "resume") if key in chosen}
        )
        if to.resume and to.output is None:
            raise InputError("--resume needs --output, the folder of the run to continue")
        if to.resume and to.output and (to.output / SETTINGS).exists():
            chosen = read_yaml(to.output / SETTINGS) | chosen

        in_files = {key: chosen.pop(key, None) for key in ("model", "dataset")}
        model, dataset = model or in_files["model"], dataset or in_files["dataset"]
        if not model or not dataset:
            raise InputError("name a model and a dataset, as in --model=RNMSR --dataset=demo")
        model, dataset = str(model), str(dataset)
        log_options = {key: chosen.pop(key) for key in LOG_OPTIONS if key in chosen}
        settings = checked_settings(model, dataset, chosen)
        return cls(model, dataset, settings, log_options, to.output, to.resume)

    def as_settings(self) -> dict[str, Any]:
        """What `config_files` would need to hold in order to give this plan again."""
        return {"model": self.model, "dataset": self.dataset, **self.settings, **self.log_options}


def model_class(name: str) -> type:
    if name in MODELS:
        return MODELS[name]
    built_in = inventory.sequential_models()
    if name not in built_in:
        raise unknown_name("model", name, [*MODELS, *inventory.SESSION_MODELS])
    if name not in inventory.SESSION_MODELS:
        raise InputError(f"RecBole's {name} needs more than a session's item ids to train here")
    return built_in[name]


def config_paths(files: Any) -> list[Path]:
    is_one_file = isinstance(files, str) and Path(files).exists()
    return [Path(files)] if is_one_file else [Path(file) for file in as_list(files or [])]


def checked_settings(model: str, dataset: str, chosen: dict[str, Any]) -> dict[str, Any]:
    model_class(model)
    groups: list[type[Settings]] = [*GROUPS]
    if model in MODELS:
        groups.append(MODELS[model].Settings)
        built_in_defaults = {}
    else:
        chosen = {"recipe": "paper", **chosen}
        built_in_defaults = inventory.model_defaults(model)
    ours = [key for group in groups for key in group.model_fields]
    check_keys(chosen, [*ours, *built_in_defaults], model)

    defaults = default_settings(model, dataset, chosen)
    settings: dict[str, Any] = {}
    for group in groups:
        settings |= group.pick(defaults | chosen).model_dump(mode="json")
    if model not in MODELS:
        size = {"embedding_size": defaults["embedding_size"]}
        settings |= built_in_settings(built_in_defaults, size | chosen)
        if settings["recipe"] != "paper" or settings["recency_weight"]:
            raise InputError(f"RecBole's {model} trains with --recipe=paper only")
    return settings | checked_metrics(settings)


def check_keys(chosen: Mapping[str, Any], used: list[str], model: str) -> None:
    recbole_keys = inventory.general_keys()
    unused = [key for key in chosen if key not in used]
    for key in unused:
        if key not in recbole_keys:
            known = [*used, *LOG_OPTIONS, *Destination.model_fields, *recbole_keys]
            known += ["model", "dataset", "config_files"]
            raise unknown_name(f"{model} setting", key, known)
    if unused:
        logger.warning("note: these RecBole settings have no effect here: %s", ", ".join(unused))


def built_in_settings(defaults: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """RecBole's models declare no types, so each setting takes that of its default."""
    settings = dict(defaults)
    for key in defaults.keys() & chosen.keys():
        kind = object if defaults[key] is None else type(defaults[key])
        try:
            settings[key] = TypeAdapter(kind).validate_python(from_text(chosen[key]))
            if kind in (int, float) and settings[key] < 0:
                raise ValueError(key)
        except ValueError:
            raise bad_value(
                key, f"a value like its default, {defaults[key]!r}", chosen[key]
            ) from None
    if "loss_type" in chosen and settings["loss_type"] != "CE":
        raise bad_value("loss_type", "CE", chosen["loss_type"])
    return settings | ({"loss_type": "CE"} if "loss_type" in settings else {})


def checked_metrics(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The user's metrics and list lengths, with ours and the validation metric added."""
    known = {name: metric.__name__ for name, metric in inventory.ranking_metrics().items()}
    valid_name, _, valid_length = settings["valid_metric"].partition("@")
    names = ["Hit", "MRR", *settings["metrics"], valid_name]
    for name in names:
        if name.lower() not in known:
            raise unknown_name("metric", name, known.values())
    return {
        "metrics": list(dict.fromkeys(known[name.lower()] for name in names)),
        "topk": sorted({20, *settings["topk"], int(valid_length or 20)}),
    }
