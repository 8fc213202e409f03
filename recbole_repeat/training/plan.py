"""Everything that a run will do, gathered from defaults, files and options, and checked."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from dataset_atomic import LOG_OPTIONS, InputError, unknown_name
from recbole_repeat.host import inventory
from recbole_repeat.models import MODELS
from recbole_repeat.models.base import ClickModel, SelfFittingModel
from recbole_repeat.models.baselines.built_in import BUILT_IN
from recbole_repeat.settings.groups import (
    Destination,
    EvaluationSettings,
    InputSettings,
    ModelSettings,
    RecipeChoice,
    RunSettings,
    SeedSettings,
    TrainingSettings,
)
from recbole_repeat.settings.kinds import Settings, as_list, user_path
from recbole_repeat.settings.properties import default_settings, read_yaml, shipped
from recbole_repeat.training import metrics  # noqa: F401 (registers ours with RecBole)

ALL_MODELS = {**MODELS, **BUILT_IN}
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
        chosen = with_config_files(options)
        to = Destination.pick(
            {key: chosen.pop(key) for key in ("output", "resume") if key in chosen}
        )
        if to.resume:
            chosen = settings_to_resume(to.output, model or chosen.get("model")) | chosen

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


def model_class(name: str) -> type[ClickModel]:
    if name in inventory.NEEDS:
        raise InputError(
            f"RecBole's {name} needs {inventory.NEEDS[name]}, and a session has only item ids"
        )
    if name not in ALL_MODELS:
        raise unknown_name("model", name, ALL_MODELS)
    return ALL_MODELS[name]


def with_config_files(options: Mapping[str, Any]) -> dict[str, Any]:
    """Options win over their `config_files`, and later files over earlier ones."""
    chosen = dict(options)
    for path in reversed(config_paths(chosen.pop("config_files", []))):
        in_file = read_yaml(path)
        if "epochs" in chosen and "epochs" in in_file:
            in_file.pop("min_steps", None)  # It would stretch the epochs that won.
        if "recipe" in chosen and holds_other_recipe(in_file, chosen["recipe"]):
            raise InputError(
                f"{path} holds the values of the {in_file['recipe']} recipe, "
                f"which would hide those of {chosen['recipe']}: leave out one of the two"
            )
        chosen = in_file | chosen
    return chosen


def config_paths(files: Any) -> list[Path]:
    is_one_file = isinstance(files, str) and user_path(files).exists()
    return [user_path(str(file)) for file in ([files] if is_one_file else as_list(files or []))]


def holds_other_recipe(settings: Mapping[str, Any], recipe: str) -> bool:
    """As a run's `settings.yaml` does. A result would name one recipe and come from the other."""
    own = str(settings.get("recipe", recipe))
    keys = shipped("recipe", own).keys() & TrainingSettings.model_fields.keys() - {"min_steps"}
    return own != recipe and bool(keys) and keys <= settings.keys()


def settings_to_resume(output: Path | None, model: str | None) -> dict[str, Any]:
    """Nothing for a new folder, in which a run starts."""
    if output is None:
        raise InputError("--resume needs --output, the folder of the run to continue")
    if not (output / SETTINGS).exists():
        if not model:
            raise InputError(f"{output} holds no run to resume: give the run's whole command")
        return {}
    stored = read_yaml(output / SETTINGS)
    if model and model != (began_with := stored.get("model")):
        raise InputError(f"cannot resume {output}: it began with {began_with}, not {model}")
    return stored


def checked_settings(model: str, dataset: str, chosen: dict[str, Any]) -> dict[str, Any]:
    kind = model_class(model)
    recipe = recipe_for(kind, chosen)
    if issubclass(kind, SelfFittingModel):
        # One command can then name models of every kind.
        chosen = {key: value for key, value in chosen.items() if key not in ignored_by(kind)}
        training: type[Settings] = SeedSettings
    else:
        chosen, training = chosen | {"recipe": recipe}, TrainingSettings

    defaults = default_settings(model, dataset, chosen)
    settings: dict[str, Any] = {"recipe": recipe}
    for group in (RunSettings, training, EvaluationSettings, InputSettings):
        settings |= group.pick(defaults | chosen).model_dump(mode="json")
    settings |= kind.own_settings(defaults, chosen)
    check_keys(chosen, settings, model)
    if settings["log_wandb"] and not find_spec("wandb"):
        raise InputError("log_wandb needs wandb: pip install wandb")
    return settings | checked_metrics(settings)


def recipe_for(kind: type[ClickModel], chosen: Mapping[str, Any]) -> str:
    """The recipe that was asked for if the model can take it, and otherwise the model's own."""
    default = kind.recipes[0]
    if (wanted := chosen.get("recipe", default)) in kind.recipes:
        return wanted
    RecipeChoice.pick(chosen)
    if not issubclass(kind, SelfFittingModel):
        logger.warning("note: %s trains with the %s recipe only", kind.__name__, default)
    return default


def ignored_by(kind: type[SelfFittingModel]) -> set[str]:
    for_training = {*RecipeChoice.model_fields, *TrainingSettings.model_fields}
    for_training |= ModelSettings.model_fields.keys()
    return for_training - {*SeedSettings.model_fields, *kind.Settings.model_fields}


def check_keys(chosen: Mapping[str, Any], used: Mapping[str, Any], model: str) -> None:
    harmless = {*inventory.general_keys(), "loss_type"}  # in most files of sequential models
    if model in BUILT_IN:  # which of these it uses depends on the recipe
        harmless |= {*ModelSettings.model_fields, *inventory.model_defaults(model)}
    unused = [key for key in chosen if key not in used]
    for key in unused:
        if key not in harmless:
            known = [*used, *LOG_OPTIONS, *Destination.model_fields, *harmless]
            known += ["model", "dataset", "config_files"]
            raise unknown_name(f"{model} setting", key, known)
    if unused:
        logger.warning("note: these settings have no effect here: %s", ", ".join(unused))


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
