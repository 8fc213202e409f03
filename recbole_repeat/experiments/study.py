"""What a benchmark is to run, from options or from a YAML file."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dataset_atomic import InputError, unknown_name
from recbole_repeat.settings.kinds import Listed, as_list
from recbole_repeat.settings.properties import PROPERTIES, read_yaml
from recbole_repeat.training.plan import with_config_files

MOST_RUNS = 2000


def as_names(value: Any) -> Any:
    """Only commas part names, since a dataset may be a path with spaces in it."""
    if isinstance(value, str):
        return [name.strip(" '\"") for name in value.strip("[]").split(",") if name.strip()]
    return as_list(value)


Names = Annotated[list[str], BeforeValidator(as_names)]
Seeds = Annotated[list[int], Listed]


@dataclass(frozen=True)
class Row:
    """One line of a table: a model with some settings, run once for each seed."""

    name: str
    model: str
    seeds: list[int]
    settings: dict[str, Any]
    parent: str | None = None  # the row that this is a variant of, or a point in a sweep of
    change: dict[str, Any] = field(default_factory=dict)  # the one setting that differs from it

    @property
    def is_ablation(self) -> bool:
        return "variant" in self.change


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Entry(Strict):
    model: str
    name: str = ""
    seeds: Seeds = []
    settings: dict[str, Any] = {}
    variants: Names = []
    sweep: dict[str, Annotated[list[Any], Listed]] = {}

    def rows(self, default_seeds: list[int], options: Mapping[str, Any]) -> Iterator[Row]:
        settings = {key: options.get(key, value) for key, value in self.settings.items()}
        name = self.name or self.model + (f" ({describe(settings)})" if settings else "")
        seeds = [] if "seed" in settings else [*dict.fromkeys(self.seeds or default_seeds)]
        if "seed" in self.sweep:
            raise InputError(f"{name}: give seeds in place of a sweep of seed")
        if "model" in settings or "dataset" in settings:
            raise InputError(f"{self.model}: an entry's settings cannot name a model or a dataset")
        plain = Row(" ".join(name.split()), self.model, seeds, with_config_files(settings))
        yield plain
        changes = {"variant": [variant for variant in self.variants if variant != "full"]}
        for key, values in (*changes.items(), *self.sweep.items()):
            for value in values:
                suffix = value if key == "variant" else describe({key: value})
                name = f"{plain.name} {suffix}"
                yield replace(plain, name=name, parent=plain.name, change={key: value})


def as_entry(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else value


class Study(Strict):
    name: str
    title: str = ""
    description: str = ""
    datasets: Names = []
    optional_datasets: Names = []  # left out, with no error, where their files are not at hand
    seeds: Seeds = []
    settings: dict[str, Any] = {}
    reference: str = ""  # the row that the others are compared with, if not the best baseline
    models: Annotated[
        list[Annotated[Entry, BeforeValidator(as_entry)]], BeforeValidator(as_names)
    ] = Field(default_factory=list)

    @classmethod
    def read(cls, name: str) -> Self:
        """A shipped study by its name, or a user's by its path."""
        shipped = {path.stem: path for path in (PROPERTIES / "study").glob("*.yaml")}
        path = shipped.get(name, Path(name).expanduser())
        if not path.is_file() and path.stem == name:
            raise unknown_name("study", name, shipped)
        filled = {key: value for key, value in read_yaml(path).items() if value is not None}
        return cls.checked({"name": path.stem} | filled, f"{path}: ")

    @classmethod
    def checked(cls, content: Mapping[str, Any], source: str = "") -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = max(error.errors(), key=lambda fault: fault["type"] == "extra_forbidden")
            *within, key = fault["loc"]
            if fault["type"] == "extra_forbidden":
                known = list((Entry if within else cls).model_fields)
                raise InputError(
                    f"{source}unknown key {key!r}; the keys there are {', '.join(known)}"
                ) from None
            place = " > ".join(str(p + 1 if isinstance(p, int) else p) for p in fault["loc"])
            raise InputError(f"{source}{place}: {fault['msg'].lower()}") from None

    def with_options(self, datasets: Any = None, models: Any = None, seeds: Any = None) -> Self:
        """Options win over the file. A model that they name keeps what the file says of it."""
        content = self.model_dump()
        if datasets is not None:
            content |= {"datasets": datasets, "optional_datasets": []}
        if models is not None:
            listed = content["models"]
            content["models"] = [
                entry
                for model in dict.fromkeys(as_names(models))
                for entry in [e for e in listed if e["model"] == model] or [{"model": model}]
            ]
        if seeds is not None:
            content["seeds"] = seeds
            content["models"] = [entry | {"seeds": []} for entry in content["models"]]
        return self.checked(content)

    @property
    def all_datasets(self) -> list[str]:
        return [*dict.fromkeys([*self.datasets, *self.optional_datasets])]

    def check_reference(self, options: Mapping[str, Any]) -> None:
        names = (next(entry.rows([], options)).name for entry in self.models)
        if self.reference and self.reference not in (known := list(names)):
            raise unknown_name("reference", self.reference, known)

    def rows(self, options: Mapping[str, Any]) -> list[Row]:
        if not self.all_datasets or not self.models:
            raise InputError("name a dataset and models, as in --dataset=demo --models=RNMSR,Pop")
        rows = [row for entry in self.models for row in entry.rows(self.seeds, options)]
        [(name, times)] = Counter(row.name for row in rows).most_common(1)
        if times > 1:
            raise InputError(f"the study has {name!r} {times} times: give each its own name")
        runs = len(self.all_datasets) * sum(len(row.seeds) or 1 for row in rows)
        if runs > MOST_RUNS:
            raise InputError(f"the study has {runs:,} runs, and the most is {MOST_RUNS:,}")
        return rows


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
