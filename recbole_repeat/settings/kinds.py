"""Kinds of value that settings take, and the check that names a bad one."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dataset_atomic import InputError


class YamlLoader(yaml.SafeLoader):
    """Reads `1e-5` as a number, as RecBole does. YAML 1.1 wants a dot in it."""


YamlLoader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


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
Listed = BeforeValidator(as_list)


class Settings(BaseModel):
    """A group of settings. A field's description says what it takes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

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
