"""Batches of examples, cut on the device where the examples live."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import torch
from recbole.config import Config
from recbole.data.dataloader import TrainDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_repeat.data.examples import Examples
from recbole_repeat.host.loaders import FullRankingLoader, dataset_of

# A batch's scores stay under 32 MB, above which the C allocator maps fresh pages every time.
SCORES_AT_ONCE = 8_000_000
FEWEST_ROWS_AT_ONCE = 32


def field_names(config: Config) -> tuple[str, str, str]:
    """What RecBole calls the item list, its length and the target."""
    item = config["ITEM_ID_FIELD"]
    return item + config["LIST_SUFFIX"], config["ITEM_LIST_LENGTH_FIELD"], item


def make_batch(examples: Examples, rows: Tensor, config: Config) -> Interaction:
    columns = (*examples.padded(rows), examples.targets[rows])
    return Interaction(dict(zip(field_names(config), columns, strict=True)))


def as_examples(dataset: Any, config: Config) -> Examples:
    """The examples of one of RecBole's own datasets, put in order of time where it has one."""
    if isinstance(dataset, Examples):
        return dataset
    table = dataset.inter_feat
    if dataset.time_field in table:
        table = table[table[dataset.time_field].argsort(stable=True)]
    lists, lengths, targets = (table[name].to(config["device"]) for name in field_names(config))
    sessions = table[dataset.uid_field].to(config["device"])
    return Examples.from_padded(lists, lengths, targets, dataset.item_num, sessions)


class TrainingLoader:
    def __init__(self, dataset: Examples, config: Config) -> None:
        self.dataset = dataset
        self.config = config

    @classmethod
    def from_recbole(cls, loader: TrainDataLoader, config: Config) -> Self:
        return cls(as_examples(dataset_of(loader), config), config)

    def __len__(self) -> int:
        return math.ceil(len(self.dataset) / self.config["train_batch_size"])

    def epoch(self, number: int) -> Iterator[tuple[Interaction, Tensor]]:
        """Each batch, with its examples' recency: -1 for the oldest, 1 for the newest."""
        count = len(self.dataset)
        order = np.arange(count)
        if self.config["shuffle"]:
            np.random.default_rng([self.config["seed"], number]).shuffle(order)
        all_rows = torch.from_numpy(order).to(self.dataset.targets.device)
        for rows in all_rows.split(self.config["train_batch_size"]):
            yield make_batch(self.dataset, rows, self.config), (2 * rows + 1) / count - 1


class EvaluationLoader(FullRankingLoader):
    """Yields the batches that `share` picks. Its length counts them all."""

    def __init__(
        self,
        examples: Examples,
        config: Config,
        share: Callable[[Sequence[Tensor]], Sequence[Tensor]] = tuple,
    ) -> None:
        super().__init__(examples)
        self.share = share
        self.examples = examples
        self.config = config
        rows_that_fit = max(SCORES_AT_ONCE // examples.item_num, FEWEST_ROWS_AT_ONCE)
        self.step = min(config["eval_batch_size"], rows_that_fit)

    def __len__(self) -> int:
        return math.ceil(len(self.examples) / self.step)

    def __iter__(self) -> Iterator[tuple[Interaction, None, Tensor, Tensor]]:
        """RecBole's form: the batch, items to hide (none), then the row and id of each target."""
        targets = self.examples.targets
        for rows in self.share(torch.arange(len(targets), device=targets.device).split(self.step)):
            yield make_batch(self.examples, rows, self.config), None, rows - rows[0], targets[rows]
