"""What the report needs of one finished run, worked out from its `predictions.tsv`."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from dataset_atomic import Dataset, InputError, escape
from recbole_repeat.training.metrics import GROUPS, MEASURES, Rankings
from recbole_repeat.training.run_folder import PREDICTIONS, RESULT, RunFolder

K = 20
HEADLINES = {"hit@20": "Hit", "mrr@20": "MRR"}
LABELS = {"hit@20": "P@20", "mrr@20": "MRR@20"}


@dataclass(frozen=True)
class Measurement:
    folder: RunFolder
    result: dict[str, Any]
    ranks: np.ndarray
    figures: dict[str, float]  # named as the metrics are

    def earnings(self, headline: str) -> np.ndarray:
        """What each test example adds to a headline figure."""
        return MEASURES[HEADLINES[headline]](self.ranks.astype(float), K)


class Yardstick:
    """A dataset's test examples, in the same groups for every model."""

    def __init__(self, dataset: Dataset) -> None:
        self.test = dataset.test
        self.index = {escape(id_).encode(): i for i, id_ in enumerate(dataset.item_ids, start=1)}
        self.item_counts = Counter(dataset.train.targets.tolist() + dataset.valid.targets.tolist())
        examples = self._rankings(self.test.targets[:, None])
        self.members = {name: group.members(examples) for name, group in GROUPS.items()}

    def measure(self, folder: RunFolder) -> Measurement:
        result, rankings = folder.read_json(RESULT), self._rankings(self._read_lists(folder))
        figures = {key: value for key, value in result["test"].items() if key != "examples"}
        for measure, earnings in MEASURES.items():
            earned = earnings(rankings.ranks, K)
            figures[f"{measure}@{K}".lower()] = float(earned.mean())  # result.json's is rounded
            for group, members in self.members.items():
                if members.any():
                    figures[f"{group}{measure}@{K}".lower()] = float(earned[members].mean())
        figures[f"coverage@{K}"] = len(np.unique(rankings.lists)) / len(self.index)
        figures[f"repeatshare@{K}"] = rankings.repeat_share(K)
        return Measurement(folder, result, rankings.ranks.astype(np.float16), figures)

    def _rankings(self, lists: np.ndarray) -> Rankings:
        test = self.test
        return Rankings(lists, test.targets, test.clicks, np.diff(test.offsets), self.item_counts)

    def _read_lists(self, folder: RunFolder) -> np.ndarray:
        shape = (len(self.test.targets), min(K, len(self.index)))
        try:
            with (folder.path / PREDICTIONS).open("rb") as file:
                file.readline()
                items = (self.index[id_] for line in file for id_ in line.split(b"\t")[2].split())
                return np.fromiter(items, np.int32).reshape(shape)
        except (FileNotFoundError, LookupError, ValueError):
            raise InputError(
                f"{PREDICTIONS} is missing or damaged: delete {folder.path} to run it again"
            ) from None
