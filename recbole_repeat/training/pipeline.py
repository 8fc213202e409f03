"""One run: load the data, train, score the test set, write the run folder."""

import platform
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from time import perf_counter
from typing import Any

from recbole.config import Config

from dataset_atomic import Dataset, InputError, prepare, read_dataset
from recbole_repeat.data.loaders import EvaluationLoader
from recbole_repeat.host import inventory
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.training.fitting import Fitting, Progress, examples_of
from recbole_repeat.training.plan import Plan, model_class
from recbole_repeat.training.run_claim import claim
from recbole_repeat.training.run_folder import RESULT, RunFolder
from recbole_repeat.training.trainer import SessionTrainer

LIBRARIES = ("recbole-repeat", "recbole", "torch", "numpy", "pandas")


def train_and_score(plan: Plan, dataset: Dataset | None = None) -> dict[str, Any]:
    """Carry out a plan. A caller with many runs on one dataset can pass it ready loaded."""
    with claim(plan) as folder:
        if not folder.is_finished():
            folder.finish(carry_out(plan, folder, dataset))
        return folder.read_json(RESULT) | {"output": str(folder.path)}


def load_dataset(plan: Plan) -> Dataset:
    return read_dataset(prepare(plan.dataset, Path(plan.settings["data_path"]), plan.log_options))


def carry_out(plan: Plan, folder: RunFolder, dataset: Dataset | None) -> dict[str, Any]:
    seconds: dict[str, float] = {}
    # RecBole's trainer creates its checkpoint folder, even when it saves nothing.
    settings = plan.settings | {"checkpoint_dir": str(folder.path)}
    config = IsolatedConfig(model_class(plan.model), settings)
    with timed(seconds, "load"):
        dataset = dataset or load_dataset(plan)
        data_checksum = checksum(dataset)
    check_catalogue(dataset, config)

    state = folder.read_state() or {"data_checksum": data_checksum, "seconds": 0, "progress": {}}
    if state["data_checksum"] != data_checksum:
        raise InputError(f"cannot resume {folder.path}: {dataset.name} has changed since it began")
    started = perf_counter() - state["seconds"]

    def save(progress: Progress) -> None:
        folder.write_state(
            state | {"seconds": perf_counter() - started, "progress": vars(progress)}
        )

    trainer, training = Fitting(config, dataset, Progress(**state["progress"]), save).run()
    seconds["train"] = perf_counter() - started
    folder.write_model(trainer.model, dataset)
    with timed(seconds, "evaluate"):
        test = score(trainer, dataset) if config["score_test"] else None
    if test and config["save_predictions"]:
        folder.write_predictions(dataset, trainer.eval_collector.lists[:, :20])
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
    figures = trainer.evaluate(EvaluationLoader(examples, trainer.config), load_best_model=False)
    return figures | {"examples": len(examples)}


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
