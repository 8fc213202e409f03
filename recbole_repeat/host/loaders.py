"""The private side of RecBole's data loaders."""

from typing import Any

from recbole.data.dataloader import AbstractDataLoader, FullSortEvalDataLoader


def dataset_of(loader: AbstractDataLoader) -> Any:
    return loader._dataset


class FullRankingLoader(FullSortEvalDataLoader):
    """Makes `Trainer.evaluate` rank the whole catalogue. A subclass supplies the batches."""

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
