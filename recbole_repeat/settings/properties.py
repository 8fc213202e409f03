"""The YAML files of `properties/`, and users' own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from dataset_atomic import InputError
from recbole_repeat.settings.groups import RecipeChoice
from recbole_repeat.settings.kinds import YamlLoader

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the folder inside the package; a checkout has it alongside.
PROPERTIES = (_PACKAGE if (_PACKAGE / "properties").is_dir() else _PACKAGE.parent) / "properties"


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = yaml.load(path.read_bytes(), YamlLoader) or {}
    except FileNotFoundError:
        raise InputError(f"settings file {path} does not exist") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold one setting a line, as in 'epochs: 5'")
    return {str(key): value for key, value in content.items()}


def shipped(kind: str, name: str) -> dict[str, Any]:
    """The content of `properties/<kind>/<name>.yaml`, or nothing if there is no such file."""
    files = {path.stem: path for path in (PROPERTIES / kind).glob("*.yaml")}
    return read_yaml(files[name]) if name in files else {}


def default_settings(model: str, dataset: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Every default for a model on a dataset, given the settings that the user has `chosen`."""
    overall = read_yaml(PROPERTIES / "overall.yaml")
    recipe = RecipeChoice.pick({**overall, **chosen}).recipe
    names = {"recipe": recipe, "dataset": dataset, "model": model}
    defaults = overall
    for kind, name in names.items():
        defaults |= with_exceptions(shipped(kind, name), recipe, dataset)
    if "epochs" in chosen:
        defaults["min_steps"] = 0  # A number of epochs that the user asks for is not stretched.
    return defaults


def with_exceptions(section: dict[str, Any], recipe: str, dataset: str) -> dict[str, Any]:
    """A section's values, overridden by those under its `recipes:`, then its `datasets:`."""
    settings = dict(section)
    for exceptions, name in (("recipes", recipe), ("datasets", dataset)):
        if exception := settings.pop(exceptions, {}).get(name):
            settings |= with_exceptions(exception, recipe, dataset)
    return settings


def published(
    dataset: str, model: str, variant: str, test_examples: int | None
) -> dict[str, dict[str, float]]:
    """The figures that each paper prints for a model, if they are for that very test set."""
    benchmark = read_yaml(PROPERTIES / "published.yaml").get(dataset)
    if not benchmark or test_examples != benchmark["test_examples"]:
        return {}
    row = f"{model} {variant}".strip()
    return {
        paper: {"hit@20": round(table[row][0] / 100, 4), "mrr@20": round(table[row][1] / 100, 4)}
        for paper, table in benchmark["papers"].items()
        if row in table
    }
