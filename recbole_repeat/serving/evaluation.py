"""Scores a stored model on a dataset's test examples, through the run's own ids."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.evaluator import Evaluator

from dataset_atomic import Dataset, InputError, Split, prepare, read_dataset
from recbole_repeat.data.examples import learnt_splits
from recbole_repeat.data.loaders import EvaluationLoader, TrainingLoader
from recbole_repeat.serving.recommender import Recommender
from recbole_repeat.serving.stored_run import StoredRun
from recbole_repeat.training.collector import RankingCollector
from recbole_repeat.training.fitting import examples_of
from recbole_repeat.training.pipeline import checksum

logger = logging.getLogger(__name__)


def evaluate(
    recommender: Recommender,
    dataset: str | None = None,
    data_path: Path | None = None,
    log_options: Mapping[str, Any] = {},
) -> dict[str, Any]:
    """The run's metrics on its own dataset or on another. An unknown target is a miss."""
    run = recommender.run
    original = find_dataset(run, dataset, data_path, log_options)
    translated = translate(original, recommender)
    test = translated.test
    if not len(test.clicks):
        raise InputError(f"no test session of {original.name} has an item that the model knows")
    return {
        "model": run.plan.model,
        "dataset": original.name,
        "test": score(recommender, translated) | {"examples": len(test.targets)},
        "unknown_targets": int((test.targets == 0).sum()),
        "unknown_prefixes": int((np.diff(test.offsets) == 0).sum()),
    }


def find_dataset(
    run: StoredRun, name: str | None, data_path: Path | None, log_options: Mapping[str, Any]
) -> Dataset:
    data_path = data_path or Path(run.plan.settings["data_path"])
    if name is not None:
        return read_dataset(prepare(name, data_path, log_options))
    try:
        folder = prepare(run.plan.dataset, data_path, {**run.plan.log_options, **log_options})
    except InputError as error:
        raise InputError(
            f"cannot open the run's dataset ({error}): pass --data_path or --dataset"
        ) from None
    dataset = read_dataset(folder)
    if checksum(dataset) != run.result.get("data_checksum"):
        logger.warning("note: %s has changed since the run, so the figures may too", dataset.name)
    return dataset


def translate(dataset: Dataset, recommender: Recommender) -> Dataset:
    """Into the run's indices. Unknown clicks go, and an unknown target becomes the padding id."""
    indices = np.array([0, *(recommender.index.get(id, 0) for id in dataset.item_ids)], np.int32)

    def translated(split: Split) -> Split:
        clicks = indices[split.clicks]
        offsets = np.concatenate([[0], np.cumsum(clicks > 0)])[split.offsets]
        targets = indices[split.targets]
        return replace(split, clicks=clicks[clicks > 0], offsets=offsets, targets=targets)

    splits = map(translated, (dataset.train, dataset.valid, dataset.test))
    return Dataset(dataset.name, recommender.run.item_ids, *splits)


@torch.inference_mode()
def score(recommender: Recommender, dataset: Dataset) -> dict[str, float]:
    """What a trainer's `evaluate` does, without the optimiser and logs that a trainer sets up."""
    config = recommender.run.config
    collector = RankingCollector(config)
    learnt = examples_of(dataset, learnt_splits(dataset, config["fit"]), config)
    collector.data_collect(TrainingLoader(learnt, config))  # for the metrics of popularity
    test = examples_of(dataset, [dataset.test], config)
    for batch, _, rows, targets in EvaluationLoader(test, config):
        scores = recommender.scores(batch)
        scores[:, 0] = -math.inf
        collector.eval_batch_collect(scores, batch, rows, targets)
    figures = Evaluator(config).evaluate(collector.get_data_struct())
    return {name: float(value) for name, value in figures.items()}
