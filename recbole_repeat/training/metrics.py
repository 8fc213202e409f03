"""Accuracy by kind of example, and the share of repeats in the lists.

Importing this makes each a RecBole metric: `RepeatHit`, `TailMRR`, `RepeatShare` and so on.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from recbole.config import Config
from recbole.evaluator.base_metric import TopkMetric
from recbole.evaluator.collector import DataStruct

from dataset_atomic import InputError
from recbole_repeat.host.metrics import register_metrics

RANKINGS = "rec.rankings"  # where our collector leaves them for the metrics


@dataclass(frozen=True)
class Rankings:
    """A model's lists, and the examples that they answer."""

    lists: np.ndarray  # [N, k]
    targets: np.ndarray  # [N]
    clicks: np.ndarray  # every prefix, end to end
    lengths: np.ndarray  # [N]
    item_counts: Mapping[int, int]  # how often each item was a target in training

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each target's place in its list, from 1, or infinity."""
        is_target = self.lists == self.targets[:, None]
        return np.where(is_target.any(1), is_target.argmax(1) + 1, np.inf)

    @cached_property
    def is_repeat(self) -> np.ndarray:
        return self.in_prefix(self.targets[:, None])[:, 0]

    @cached_property
    def popularity_band(self) -> np.ndarray:
        """The third of training that each target's item is in: 0 for the most clicked items."""
        counts = np.sort(list(self.item_counts.values()))
        own = [self.item_counts.get(item, 0) for item in self.targets.tolist()]
        # Counting only the strictly more popular items keeps equals in one band.
        up_to_own = np.concatenate([[0], counts.cumsum()])[counts.searchsorted(own, side="right")]
        return np.minimum(3 * (counts.sum() - up_to_own) // counts.sum(), 2)

    def in_prefix(self, items: np.ndarray) -> np.ndarray:
        """Whether each row's prefix holds each of its items. [N, k] -> [N, k]"""
        rows = np.arange(len(items), dtype=np.int64) << 32
        clicked = np.sort(rows.repeat(self.lengths) + self.clicks)
        asked = rows[:, None] + items
        return clicked.take(clicked.searchsorted(asked), mode="clip") == asked

    def repeat_share(self, k: int) -> float:
        return float(self.in_prefix(self.lists[:, :k]).mean())


class Group(NamedTuple):
    aspect: str
    label: str
    members: Callable[[Rankings], np.ndarray]


TARGET, LENGTH, POPULARITY = "kind of target", "session length", "item popularity"
GROUPS = {
    "Repeat": Group(TARGET, "Repeat", lambda r: r.is_repeat),
    "New": Group(TARGET, "New", lambda r: ~r.is_repeat),
    "Short": Group(LENGTH, "1 or 2 clicks", lambda r: r.lengths <= 2),
    "Medium": Group(LENGTH, "3 to 5 clicks", lambda r: (r.lengths > 2) & (r.lengths <= 5)),
    "Long": Group(LENGTH, "6 or more", lambda r: r.lengths > 5),
    "Head": Group(POPULARITY, "Head", lambda r: r.popularity_band == 0),
    "Torso": Group(POPULARITY, "Torso", lambda r: r.popularity_band == 1),
    "Tail": Group(POPULARITY, "Tail", lambda r: r.popularity_band == 2),
}

# What each example earns from its target's rank, in a list of k.
MEASURES: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "Hit": lambda ranks, k: (ranks <= k).astype(float),
    "MRR": lambda ranks, k: (ranks <= k) / ranks,
}


class GroupAccuracy(TopkMetric):
    """A measure over one group's examples. A group with no examples has no figure."""

    group: ClassVar[str]
    measure: ClassVar[str]

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.name = type(self).__name__.lower()
        self.chooses_epoch = config["valid_metric"].lower().startswith(f"{self.name}@")

    def calculate_metric(self, gathered: DataStruct) -> dict[str, float]:
        rankings = gathered[RANKINGS]
        ranks = rankings.ranks[GROUPS[self.group].members(rankings)]
        if len(ranks):
            means = {k: MEASURES[self.measure](ranks, k).mean() for k in self.topk}
            return {f"{self.name}@{k}": round(means[k], self.decimal_place) for k in means}
        if self.chooses_epoch:
            raise InputError(f"no example counts for {self.name}: choose another valid_metric")
        return {}


class RepeatShare(TopkMetric):
    """The share of the lists' places that go to items of the session itself."""

    metric_need = (RANKINGS,)

    def calculate_metric(self, gathered: DataStruct) -> dict[str, float]:
        shares = {k: gathered[RANKINGS].repeat_share(k) for k in self.topk}
        return {f"repeatshare@{k}": round(shares[k], self.decimal_place) for k in shares}


def group_accuracy(group: str, measure: str) -> type:
    needs = [RANKINGS, "data.count_items"] if GROUPS[group].aspect == POPULARITY else [RANKINGS]
    fields = {"group": group, "measure": measure, "metric_need": needs}
    return type(group + measure, (GroupAccuracy,), fields)


register_metrics([RepeatShare, *(group_accuracy(g, m) for g in GROUPS for m in MEASURES)])
