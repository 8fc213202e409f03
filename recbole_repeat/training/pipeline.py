"""One run: load the data, train, score the test set, write the run folder."""

import platform
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from time import perf_counter
from typing import Any

from recbole.config import Config

from dataset_atomic import Dataset, InputError, prepare, read_dataset
from recbole_repeat.data.loaders import EvaluationLoader
from recbole_repeat.host import inventory
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.training.device import explaining_full_memory
from recbole_repeat.training.distributed import ALONE, Team
from recbole_repeat.training.fitting import Fitting, Progress, examples_of
from recbole_repeat.training.plan import Plan, model_class
from recbole_repeat.training.run_claim import claim
from recbole_repeat.training.run_folder import RESULT, RunFolder
from recbole_repeat.training.trainer import SessionTrainer

LIBRARIES = ("recbole-repeat", "recbole", "torch", "numpy", "pandas")


def plan_and_train(
    model: str | None, dataset: str | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Under `torchrun`, only the first process reads settings files and has the run folder."""
    team = Team.launched()
    with team.connected():
        team.require_same("options", (model, dataset, options))
        plan = team.lead(Plan.resolve, model, dataset, options)
        team.check_model(model_class(plan.model))
        return train_and_score(plan, team=team)


def train_and_score(
    plan: Plan, dataset: Dataset | None = None, team: Team = ALONE
) -> dict[str, Any]:
    """Carry out a plan. A caller with many runs on one dataset can pass it ready loaded."""
    with ExitStack() as stack:
        folder = team.lead(stack.enter_context, claim(plan))
        if not team.lead(folder.is_finished):
            team.lead(folder.finish, carry_out(plan, folder, dataset, team))
        return team.lead(folder.read_json, RESULT) | {"output": str(folder.path)}


def load_dataset(plan: Plan) -> Dataset:
    return read_dataset(prepare(plan.dataset, Path(plan.settings["data_path"]), plan.log_options))


@explaining_full_memory("lower embedding_size if the model has one")
def carry_out(plan: Plan, folder: RunFolder, dataset: Dataset | None, team: Team) -> dict[str, Any]:
    seconds: dict[str, float] = {}
    config = IsolatedConfig(model_class(plan.model), team.own_settings(plan.settings))
    team.require_same("kind of device", config["device"].type)
    with timed(seconds, "load"):
        dataset = dataset or load_dataset(plan)
        data_checksum = checksum(dataset)
    team.require_same(f"copy of {dataset.name}", data_checksum)
    check_catalogue(dataset, config)

    beginning: dict[str, Any] = {"data_checksum": data_checksum, "seconds": 0, "progress": {}}
    state = team.lead(folder.read_state) or beginning
    if state["data_checksum"] != data_checksum:
        raise InputError(f"cannot resume {folder.path}: {dataset.name} has changed since it began")
    started = perf_counter() - state["seconds"]

    def save(progress: Progress) -> None:
        latest = {"seconds": perf_counter() - started, "progress": vars(progress)}
        team.lead(folder.write_state, state | latest)

    trainer, training = Fitting(config, Progress(**state["progress"]), save, team).run(dataset)
    seconds["train"] = perf_counter() - started
    if team.lead(folder.read_settings) != plan.as_settings():  # as it may be after resuming
        team.lead(folder.write_settings, plan.as_settings())
    team.lead(folder.write_model, trainer.model, dataset)
    with timed(seconds, "evaluate"):
        test = score(trainer, dataset) if config["score_test"] else None
    if test and config["save_predictions"]:
        team.lead(folder.write_predictions, dataset, trainer.eval_collector.lists[:, :20])
    seconds["total"] = seconds["load"] + perf_counter() - started

    return {
        "model": plan.model,
        "variant": "" if config["variant"] in (None, "full") else config["variant"],
        "dataset": dataset.name,
        "data_checksum": data_checksum,
        "recipe": config["recipe"],
        "seed": config["seed"],
        **training,
        "test": test,
        "seconds": {stage: round(spent, 3) for stage, spent in seconds.items()},
        "device": str(config["device"]),
        "processes": team.size,
        "mixed_precision": trainer.enable_amp,
        "settings": plan.settings | plan.log_options,
        "versions": library_versions(),
    }


def check_catalogue(dataset: Dataset, config: Config) -> None:
    for name in config["metrics"]:
        reads_lists = "rec.items" in inventory.ranking_metrics()[name.lower()].metric_need
        if reads_lists and len(dataset.item_ids) < max(config["topk"]):
            raise InputError(f"{name} needs a catalogue of {max(config['topk'])} items or more")


def checksum(dataset: Dataset) -> str:
    """Changes with any example or id."""
    value = zlib.crc32("\n".join(dataset.item_ids).encode())
    for split in (dataset.train, dataset.valid, dataset.test):
        for array in (split.clicks, split.offsets, split.targets, split.sessions):
            value = zlib.crc32(array.data, value)
    return f"{value:08x}"


def score(trainer: SessionTrainer, dataset: Dataset) -> dict[str, float]:
    examples = examples_of(dataset, [dataset.test], trainer.config)
    loader = EvaluationLoader(examples, trainer.config, trainer.team.share)
    return trainer.evaluate(loader, load_best_model=False) | {"examples": len(examples)}


def library_versions() -> dict[str, str | None]:
    versions: dict[str, str | None] = {"python": platform.python_version()}
    for library in LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:  # run.py also works in a checkout that is not installed
            versions[library] = None
    return versions


@contextmanager
def timed(seconds: dict[str, float], name: str) -> Iterator[None]:
    start = perf_counter()
    yield
    seconds[name] = perf_counter() - start
