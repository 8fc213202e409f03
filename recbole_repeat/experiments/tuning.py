"""Searches for settings with RecBole's `HyperTuning`, from our command or a user's script."""

import logging
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import Field
from recbole.trainer import HyperTuning

from dataset_atomic import Dataset, InputError, prepare, read_dataset
from recbole_repeat.experiments import search_space
from recbole_repeat.experiments.options import take
from recbole_repeat.experiments.spreadsheet import as_csv
from recbole_repeat.experiments.store import RunStore, can_vary, failure_text, output_folder
from recbole_repeat.experiments.trials import ON_VALIDATION, Trial, run_trial, trial_plan
from recbole_repeat.host.tuning import replayable_steps
from recbole_repeat.settings.kinds import Settings, whole
from recbole_repeat.training.pipeline import load_dataset
from recbole_repeat.training.plan import Plan, with_config_files
from recbole_repeat.training.run_folder import RunFolder

TRIALS, BEST = "trials.csv", "best.yaml"
# Trials that differed in one of these could not be compared.
UNSEARCHABLE = ("valid_metric", *ON_VALIDATION)
Count = Annotated[int, whole(1, search_space.MOST_TRIALS)]

logger = logging.getLogger(__name__)


class SearchOptions(Settings):
    params_file: Path | None = Field(None, description="a .hyper file")
    algo: Literal["exhaustive", "random", "bayes"] = "exhaustive"
    max_evals: Count = 50
    early_stop: Count = search_space.MOST_TRIALS


class Search:
    def __init__(self, options: Mapping[str, Any]) -> None:
        """Refuses a bad name or value now, and not when the search comes to it."""
        options = dict(options)
        self.own = take(SearchOptions, options)
        options.pop("resume", None)  # a search always does
        self.options = with_config_files(options)
        self.plan = Plan.resolve(None, None, self.options)
        self.space = self._read_space(fixed=options)
        name = f"tune-{self.plan.model}-{Path(self.plan.dataset).name}"
        self.output = output_folder(self.plan.output, self.plan, name)
        self.trials: list[Trial] = []  # in order; a point that is drawn again is there again
        self.tuning = HyperTuning(
            self._objective,
            params_dict=search_space.as_params_dict(self.space),
            algo=self.own.algo,
            max_evals=self.own.max_evals,
        )
        self.store = RunStore(self.output, load_dataset(self.plan))
        if not len(self.store.dataset.valid.targets):
            raise InputError(f"{self.plan.dataset} has no validation examples to tune on")

    @property
    def size(self) -> int:
        return int(self.tuning.max_evals)

    @property
    def ranking(self) -> list[Trial]:
        """Each distinct trial with a score, best first."""
        done = {trial.folder: trial for trial in self.trials if trial.status == "done"}
        return sorted(done.values(), key=lambda t: -t.score if t.bigger_is_better else t.score)

    def point(self, trial: Trial) -> dict[str, Any]:
        return {key: trial.plan.settings[key] for key in self.space}

    def run(self) -> Iterator[Trial]:
        """Each trial as it ends. An earlier search is continued by replaying its trials."""
        self.store.path.mkdir(parents=True, exist_ok=True)
        for _ in replayable_steps(self.tuning, self.plan.settings["seed"]):
            self._write()
            yield self.trials[-1]
            since_best = self.trials[self.trials.index(self.ranking[0]) :] if self.ranking else []
            if self.own.algo != "exhaustive" and len(since_best) > self.own.early_stop:
                return

    def _read_space(self, fixed: Mapping[str, Any]) -> search_space.Space:
        path = self.own.params_file or search_space.shipped_space(self.plan.model)
        space = search_space.read_space(path.expanduser())
        for key, dimension in space.items():
            for value in dimension.samples():
                if key in UNSEARCHABLE or not can_vary(key, self._check(path, key, value)):
                    raise InputError(f"{path}: {key} is not a setting that a search can vary")
        if both := [key for key in space if key in fixed]:
            logger.warning("note: not searched, since an option fixes it: %s", ", ".join(both))
        space = {key: space[key] for key in space if key not in fixed}
        if not space:
            raise InputError(f"the options fix every setting in {path}: nothing is left to search")
        return search_space.as_grid(space) if self.own.algo == "exhaustive" else space

    def _check(self, path: Path, key: str, value: Any) -> Plan:
        try:
            return trial_plan(self.options, {key: value})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _objective(self, point: dict[str, Any], _files: None) -> dict[str, Any]:
        plan = trial_plan(self.options, point)
        folder = self.store.folder_for(
            plan, f"trial{len(self.trials) + 1}", [*self.options, *point]
        )
        try:
            trial = run_trial(plan, self.store, folder)
        except Exception as error:  # Whatever one trial does, the others still run.
            trial = Trial(plan, folder, "failed", error=failure_text(error))
        self.trials.append(trial)
        return trial.for_recbole()

    def _write(self) -> None:
        output = RunFolder(self.output)
        records = [self._record(number, trial) for number, trial in enumerate(self.trials, start=1)]
        output.write(TRIALS, as_csv(records))
        if self.ranking:
            best, settings = self.ranking[0], self.plan.as_settings()
            chosen = {key: settings[key] for key in settings if key in self.options}
            heading = f"# The best of {len(self.trials)} trials: {best.metric} {best.score}"
            content = yaml.safe_dump(chosen | self.point(best), sort_keys=False)
            output.write(BEST, f"{heading} on validation.\n{content}".encode())
        else:  # an earlier search's would pass for this one's
            (self.output / BEST).unlink(missing_ok=True)

    def _record(self, number: int, trial: Trial) -> dict[str, Any]:
        return {
            "trial": number,
            "status": trial.status,
            **self.point(trial),
            "score": trial.figures.get(trial.metric),
            "best_epoch": trial.result.get("epochs"),
            "train_seconds": trial.result.get("seconds", {}).get("train"),
            "run": trial.folder.path.relative_to(self.output).as_posix(),
            "error": trial.error,
            **trial.figures,
        }


def objective_function(
    config_dict: Mapping[str, Any] | None = None,
    config_file_list: list[str] | None = None,
    saved: bool = True,
) -> dict[str, Any]:
    """For RecBole's `HyperTuning`, in place of its own. The files name the model and the dataset.

    A trial is scored on validation only, and always saved: its run folder is under `output` or
    `checkpoint_dir`. A trial that is already there is not trained again.
    """
    options, point = with_config_files({"config_files": config_file_list}), config_dict or {}
    plan = trial_plan(options, point)
    source = prepare(plan.dataset, Path(plan.settings["data_path"]), plan.log_options).absolute()
    dataset = _read_once(source, *(file.stat().st_mtime_ns for file in source.glob("*.inter")))
    store = RunStore(plan.output or Path(plan.settings["checkpoint_dir"]), dataset)
    folder = store.folder_for(plan, f"{plan.model}-trial", [*options, *point])
    return run_trial(plan, store, folder).for_recbole()


@lru_cache(maxsize=1)
def _read_once(folder: Path, *_modified: int) -> Dataset:
    return read_dataset(folder)
