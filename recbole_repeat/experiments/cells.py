"""A study's runs, each planned and checked before any of them starts."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dataset_atomic import InputError
from recbole_repeat.experiments.store import can_vary
from recbole_repeat.experiments.study import Entry, Row, Study
from recbole_repeat.training.plan import Plan, with_config_files
from recbole_repeat.training.run_claim import FREE_SETTINGS

# The report is worked out from each run's lists for the test set.
NEEDED = {"score_test": True, "save_predictions": True}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    row: Row
    plan: Plan
    chosen: dict[str, Any]  # the settings that are not left to their defaults

    @property
    def seed(self) -> int | None:
        return None if self.plan.settings["recipe"] == "none" else self.plan.settings["seed"]

    @property
    def notable_settings(self) -> dict[str, Any]:
        """What was chosen and bears on the result."""
        left_out = (*NEEDED, *FREE_SETTINGS, "model", "dataset")
        settings = self.plan.as_settings()
        return {key: settings[key] for key in settings if key in self.chosen.keys() - left_out}

    def __str__(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{self.row.name} on {self.plan.dataset}{seed}"


def plan_cells(
    study: Study, options: Mapping[str, Any], left_out: Sequence[Entry] = ()
) -> dict[str, list[Cell]]:
    """Each dataset's cells. A setting for all models goes to those that have it.

    Those may all be among the entries that `--models` has left out.
    """
    shared = with_config_files(study.settings) | with_config_files(options)
    options = {key: value for key, value in options.items() if key != "config_files"}
    rows = study.rows(options)
    absent = [next(entry.rows([], options)) for entry in left_out]
    keys = {row.name: keys_of(row, shared | row.settings | options) for row in absent + rows}
    someones = set().union(*keys.values())
    for key in someones & {*shared, *options}:
        if without := dict.fromkeys(row.model for row in rows if key not in keys[row.name]):
            logger.warning("note: %s is not a setting of %s", key, ", ".join(without))

    def chosen(row: Row) -> dict[str, Any]:
        first, last = (
            {key: given[key] for key in given if key in keys[row.name] or key not in someones}
            for given in (shared, options)
        )
        return first | row.settings | last | row.change | NEEDED

    return {
        dataset: [cell for row in rows for cell in cells_of(row, dataset, chosen(row))]
        for dataset in study.all_datasets
    }


def keys_of(row: Row, settings: Mapping[str, Any]) -> set[str]:
    recipe = {"recipe": settings["recipe"]} if "recipe" in settings else {}
    return set(plan_of(row, "demo", recipe).settings)


def cells_of(row: Row, dataset: str, chosen: dict[str, Any]) -> Iterator[Cell]:
    for seed in [{"seed": seed} for seed in row.seeds] or [{}]:
        cell = Cell(row, plan_of(row, dataset, chosen | seed), chosen)
        for key in row.change:
            if key in NEEDED or not can_vary(key, cell.plan):
                raise InputError(f"{row.parent}: {key} is not a setting that a sweep can vary")
        yield cell
        if cell.seed is None:  # it only counts, so every seed would give the same
            return


def plan_of(row: Row, dataset: str, chosen: Mapping[str, Any]) -> Plan:
    try:
        return Plan.resolve(row.model, dataset, chosen)
    except InputError as error:
        raise error if row.model in str(error) else InputError(f"{row.name}: {error}") from None
