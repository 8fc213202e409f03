"""Kinds of value that settings take, and the check that names a bad one."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from dataset_atomic import InputError


class YamlLoader(yaml.SafeLoader):
    """Reads `1e-5` as a number, as RecBole does, and leaves `1_64`, `010` and dates as text."""

    def construct_whole_number(self, node: yaml.ScalarNode) -> int | str:
        return int(node.value) if re.fullmatch(r"-?(0|[1-9]\d*)", node.value) else node.value

    def construct_text(self, node: yaml.ScalarNode) -> str:
        return node.value


YamlLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)
YamlLoader.add_constructor("tag:yaml.org,2002:int", YamlLoader.construct_whole_number)
YamlLoader.add_constructor("tag:yaml.org,2002:timestamp", YamlLoader.construct_text)


def user_path(path: str | os.PathLike[str]) -> Path:
    """A shell leaves the ~ of `--output=~/run` alone. Path's own method raises on `~name`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def whole(lowest: int, highest: int) -> Any:
    wanted = f"a whole number from {lowest:,} to {highest:,}"
    return Field(ge=lowest, le=highest, description=wanted)


def number(lowest: float, highest: float) -> Any:
    return Field(ge=lowest, le=highest, description=f"a number from {lowest:g} to {highest:g}")


def from_text(value: Any) -> Any:
    """Read a value typed on a command line, as YAML or as RecBole's users write Python."""
    if not isinstance(value, str):
        return value
    try:
        return None if value == "None" else yaml.load(value, YamlLoader)
    except yaml.YAMLError as error:
        raise ValueError(value) from error


def as_list(value: Any) -> Any:
    """Take `a`, `a,b`, `a b` and `[a, b]` for lists."""
    if isinstance(value, str):
        return [word.strip("'\"") for word in value.strip("[]() ").replace(",", " ").split()]
    return value if isinstance(value, list | tuple) else [value]


Switch = Annotated[bool, Field(description="true or false")]
Share = Annotated[float, Field(ge=0, lt=1, description="a number from 0 to below 1")]
Positive = Annotated[float, Field(gt=0, description="a number above 0")]
NotNegative = Annotated[float, Field(ge=0, description="a number, 0 or more")]
Folder = Annotated[Path, AfterValidator(user_path), Field(description="a folder")]
Listed = BeforeValidator(as_list)


class Settings(BaseModel):
    """A group of settings. A field's description says what it takes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def refuse_true_as_number(cls, value: Any, info: ValidationInfo) -> Any:
        """YAML reads `yes` and `on` as true, which pydantic would take for 1."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and kind in (int, float):
            raise ValueError(value)
        return value

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """Check this group's keys among `values`, which may be RecBole's `Config`."""
        given = {key: values[key] for key in cls.model_fields if key in values}
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            wanted = cls.model_fields[key].description or fault["ctx"]["expected"]
            raise bad_value(key, wanted, given.get(key)) from None


def bad_value(key: str, wanted: str, value: object) -> InputError:
    return InputError(f"{key} must be {wanted}, not {value!r}")
