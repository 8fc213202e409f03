"""Parts a command's own options from the settings that it passes on to its runs."""

from typing import Any, TypeVar

from dataset_atomic import InputError
from recbole_repeat.settings.kinds import Settings

Group = TypeVar("Group", bound=Settings)


def take(group: type[Group], options: dict[str, Any]) -> Group:
    return group.pick({key: options.pop(key) for key in group.model_fields if key in options})


def take_either(options: dict[str, Any], key: str, synonym: str) -> Any:
    if key in options and synonym in options:
        raise InputError(f"--{key} and --{synonym} are one option: give it once")
    return options.pop(key, options.pop(synonym, None))
