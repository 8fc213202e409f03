"""Runs the cells of a study that are not yet done, and gathers the outcome of all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dataset_atomic import InputError, prepare
from recbole_repeat.experiments.cells import Cell, plan_cells
from recbole_repeat.experiments.measurement import Measurement, Yardstick
from recbole_repeat.experiments.store import RUNS, RunStore, check_output
from recbole_repeat.experiments.study import Study
from recbole_repeat.training.pipeline import load_dataset, train_and_score
from recbole_repeat.training.run_folder import RunFolder


@dataclass(frozen=True)
class Outcome:
    """A cell has a measurement, or has failed, or was not run."""

    cell: Cell
    measurement: Measurement | None = None
    failure: str = ""
    is_reused: bool = False


@dataclass
class DatasetOutcomes:
    name: str
    yardstick: Yardstick | None = None
    absence: str = ""  # why there is none
    outcomes: list[Outcome] = field(default_factory=list)


class Benchmark:
    def __init__(self, study: Study, output: Path, options: Mapping[str, Any]) -> None:
        """Refuses a bad name or setting now, and not after hours of training."""
        self.study, self.output = study, output
        check_output(output)
        self.cells = plan_cells(study, options)
        self.datasets = {name: self._prepare(name) for name in self.cells}

    def run(
        self, train: bool = True, on_start: Callable[[Cell], None] = lambda _: None
    ) -> Iterator[Outcome]:
        """Each outcome as it comes. `datasets` keeps them all."""
        (self.output / RUNS).mkdir(parents=True, exist_ok=True)
        for name, cells in self.cells.items():
            gathered = self.datasets[name]
            if not gathered.absence:
                store = RunStore(self.output, load_dataset(cells[0].plan))
                gathered.yardstick = Yardstick(store.dataset)
            for cell in cells:
                outcome = Outcome(cell)
                if gathered.yardstick:
                    outcome = outcome_of(cell, store, gathered.yardstick, train, on_start)
                gathered.outcomes.append(outcome)
                yield outcome

    def _prepare(self, name: str) -> DatasetOutcomes:
        plans = [cell.plan for cell in self.cells[name]]
        sources = [(Path(plan.settings["data_path"]), plan.log_options) for plan in plans]
        if any(source != sources[0] for source in sources):
            raise InputError("all models get the same data: set data_path and log options for all")
        try:
            prepare(name, *sources[0])
        except InputError as error:
            if name in self.study.datasets:
                raise
            return DatasetOutcomes(name, absence=str(error))
        return DatasetOutcomes(name)


def outcome_of(
    cell: Cell, store: RunStore, yardstick: Yardstick, train: bool, on_start: Callable[[Cell], None]
) -> Outcome:
    name = cell.row.name if cell.seed is None else f"{cell.row.name}-seed{cell.seed}"
    plan = store.place(cell.plan, name, cell.chosen)
    assert plan.output
    folder = RunFolder(plan.output)
    is_reused = folder.is_finished()
    if not (is_reused or train):
        return Outcome(cell)
    try:
        if not is_reused:
            on_start(cell)
            train_and_score(plan, store.dataset)
        return Outcome(cell, yardstick.measure(folder), is_reused=is_reused)
    except Exception as error:  # Whatever one model does, the others still run.
        kind = "" if isinstance(error, InputError | FloatingPointError) else type(error).__name__
        return Outcome(cell, failure=": ".join(filter(None, [kind, " ".join(str(error).split())])))
