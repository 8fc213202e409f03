"""RecBole's `.hyper` files. Its own reader runs them as Python, and skips what it cannot read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dataset_atomic import InputError, unknown_name
from recbole_repeat.settings.kinds import from_text
from recbole_repeat.settings.properties import PROPERTIES

MOST_TRIALS = 2000
FORMS = {
    "choice": "choice [0.1, 0.2]",
    "uniform": "uniform LOW,HIGH",
    "quniform": "quniform LOW,HIGH,STEP",
    "loguniform": "loguniform LOW,HIGH",
}


@dataclass(frozen=True)
class Dimension:
    kind: str
    values: list[Any]  # the choices, or the numbers that define a range

    def samples(self) -> list[Any]:
        """Every choice, or a value from each end of a range."""
        if self.kind == "choice":
            return self.values
        low, high, *step = self.values
        ends = [low + (high - low) * share for share in (1e-4, 1 - 1e-4)]
        if self.kind == "quniform":
            return [round(end / step[0]) * step[0] for end in ends]
        return [math.exp(end) for end in ends] if self.kind == "loguniform" else ends

    def as_choice(self, key: str) -> "Dimension":
        if self.kind == "choice":
            return self
        if self.kind != "quniform":
            raise InputError(f"{key} is a range, which has no grid: use --algo=random or bayes")
        step = self.values[2]
        first, last = (round(end / step) for end in self.samples())
        check_size(last - first + 1)
        return Dimension("choice", [number * step for number in range(first, last + 1)])


Space = dict[str, Dimension]


def shipped_space(model: str) -> Path:
    path = PROPERTIES / "hyper" / f"{model}.hyper"
    if not path.exists():
        raise InputError(f"no search space comes with {model}: give one with --params_file")
    return path


def read_space(path: Path) -> Space:
    space: Space = {}
    for number, line in _lines(path):
        key, kind, text = [*line.split(maxsplit=2), "", ""][:3]
        try:
            if key in space:
                raise InputError(f"{key} is there twice")
            space[key] = _dimension(key, kind.lower(), text)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not space:
        raise InputError(f"{path} has no line such as 'dropout_prob {FORMS['choice']}'")
    return space


def as_grid(space: Space) -> Space:
    grid = {key: dimension.as_choice(key) for key, dimension in space.items()}
    check_size(math.prod(len(dimension.values) for dimension in grid.values()))
    return grid


def check_size(points: int) -> None:
    if points > MOST_TRIALS:
        raise InputError(f"the grid has over {MOST_TRIALS:,} points: use --algo=random or bayes")


def as_params_dict(space: Space) -> dict[str, dict[str, list[Any]]]:
    """The form that `HyperTuning` takes. It needs a list or a mapping among choices as text."""
    by_kind: dict[str, dict[str, list[Any]]] = {}
    for key, dimension in space.items():
        values = [str(v) if isinstance(v, list | dict) else v for v in dimension.values]
        by_kind.setdefault(dimension.kind, {})[key] = values
    return by_kind


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"search space {path} does not exist") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    lines = (line.partition("#")[0].strip() for line in text.splitlines())
    return ((number, line) for number, line in enumerate(lines, start=1) if line)


def _dimension(key: str, kind: str, text: str) -> Dimension:
    if kind not in FORMS:
        raise unknown_name("kind of search", kind, FORMS)
    is_wrapped = text[:1] + text[-1:] in ("[]", "()")
    try:
        values = from_text(f"[{text[1:-1] if is_wrapped else text}]")
        if kind != "choice":
            values = [float(value) for value in values]
    except (ValueError, TypeError):
        values = []
    if kind == "choice" and values:
        return Dimension(kind, [None if value == "None" else value for value in values])
    if len(values) != FORMS[kind].count(",") + 1 or not all(map(math.isfinite, values)):
        raise InputError(f"write '{key} {FORMS[kind]}', not {text!r}")
    low, high, *step = values
    if low >= high or min(step, default=1) <= 0:
        raise InputError(f"{key} needs LOW below HIGH, and any STEP above 0")
    if kind == "loguniform" and ((low > 0 and high <= 1) or high > 40):
        raise InputError("loguniform takes natural logarithms: -9.2,-4.6 is from 0.0001 to 0.01")
    return Dimension(kind, values)
