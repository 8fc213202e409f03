"""Runs the cells of a study that are not yet done, and gathers the outcome of all."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pydantic import Field

from dataset_atomic import InputError, prepare
from recbole_repeat.experiments.cells import Cell, plan_cells
from recbole_repeat.experiments.measurement import Measurement, Yardstick
from recbole_repeat.experiments.options import take, take_either
from recbole_repeat.experiments.store import RUNS, RunStore, failure_text, output_folder
from recbole_repeat.experiments.study import Study
from recbole_repeat.settings.kinds import Settings, Switch
from recbole_repeat.training.pipeline import load_dataset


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
    reference: str = ""  # as the study names it
    outcomes: list[Outcome] = field(default_factory=list)


class BenchmarkOptions(Settings):
    study: str | None = Field(None, description="a name or a file")
    output: Path | None = Field(None, description="a folder")
    report_only: Switch = False


class Benchmark:
    def __init__(self, options: Mapping[str, Any]) -> None:
        """Refuses a bad name or setting now, and not after hours of training."""
        options = dict(options)
        own = take(BenchmarkOptions, options)
        options.pop("resume", None)  # a benchmark always does
        whole = Study.read(own.study) if own.study else Study(name="benchmark")
        self.study = whole.with_options(
            datasets=take_either(options, "dataset", "datasets"),
            models=take_either(options, "models", "model"),
            seeds=take_either(options, "seeds", "seed"),
        )
        whole.check_reference(options)
        self.report_only = own.report_only
        models = {entry.model for entry in self.study.models}
        left_out = [entry for entry in whole.models if entry.model not in models]
        self.cells = plan_cells(self.study, options, left_out)
        first = next(iter(self.cells.values()))[0]
        self.output = output_folder(own.output, first.plan, self.study.name)
        self.datasets = {name: self._prepare(name) for name in self.cells}

    def run(self) -> Iterator[Outcome]:
        """Each outcome as it comes. `datasets` keeps them all."""
        (self.output / RUNS).mkdir(parents=True, exist_ok=True)
        # PyTorch takes a second to make its first optimiser, which is no part of a model's time.
        torch.optim.SGD([torch.zeros(1)])
        for name, cells in self.cells.items():
            gathered = self.datasets[name]
            outcomes = map(Outcome, cells) if gathered.absence else self._run_on(gathered, cells)
            for outcome in outcomes:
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
        return DatasetOutcomes(name, reference=self.study.reference)

    def _run_on(self, gathered: DatasetOutcomes, cells: list[Cell]) -> Iterator[Outcome]:
        store = RunStore(self.output, load_dataset(cells[0].plan))
        gathered.yardstick = yardstick = Yardstick(store.dataset)
        for cell in cells:
            name = cell.row.name if cell.seed is None else f"{cell.row.name}-seed{cell.seed}"
            folder = store.folder_for(cell.plan, name, cell.chosen)
            is_reused = folder.is_finished()
            if self.report_only and not is_reused:
                yield Outcome(cell)
                continue
            try:
                if not is_reused:
                    store.finish(cell.plan, folder)
                yield Outcome(cell, yardstick.measure(folder), is_reused=is_reused)
            except Exception as error:  # Whatever one model does, the others still run.
                yield Outcome(cell, failure=failure_text(error))
