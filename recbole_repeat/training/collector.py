"""Gathers what RecBole's metrics need from each batch of scores."""

from copy import copy

import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.evaluator import Collector
from recbole.evaluator.collector import DataStruct
from torch import Tensor
from torch.nn import functional as F

from recbole_repeat.data.loaders import field_names
from recbole_repeat.training.distributed import ALONE, Team
from recbole_repeat.training.metrics import RANKINGS, Rankings
from recbole_repeat.training.ranking import best_items


class RankingCollector(Collector):
    """RecBole's own breaks ties at random, passes NaN, and crashes on coverage and popularity.

    Each row has one target. After an evaluation, `lists` holds every row's best items.
    """

    def __init__(self, config: Config, team: Team = ALONE) -> None:
        super().__init__(config)
        self.team = team
        # These two are ours. What else a metric needs, RecBole still gathers.
        for key in ("rec.items", "rec.topk"):
            setattr(self.register, key, False)
        self.batches: list[list[Tensor]] = []
        self.lists = torch.empty(0)

    def eval_batch_collect(
        self, scores: Tensor, interaction: Interaction, rows: Tensor, targets: Tensor
    ) -> None:
        batch = [best_items(scores, max(self.topk)), targets]
        if self.register.need(RANKINGS):
            prefixes, lengths = (interaction[name] for name in field_names(self.config)[:2])
            batch += [prefixes[prefixes > 0], lengths]
        super().eval_batch_collect(scores, interaction, rows, targets)
        if self.register.need("rec.meanrank"):
            batch.append(self.data_struct["rec.meanrank"])
            del self.data_struct["rec.meanrank"]
        self.batches.append(batch)

    def get_data_struct(self) -> DataStruct:
        parts = end_to_end(self.team.gather(end_to_end(self.batches)))
        self.lists, targets = parts[:2]
        self.batches = []
        hits = F.pad(self.lists == targets[:, None], (0, max(self.topk) - self.lists.size(1)))
        gathered = DataStruct()
        for key in ("data.num_items", "data.count_items"):
            if key in self.data_struct:
                gathered[key] = copy(self.data_struct[key])
        if self.register.need("rec.meanrank"):
            gathered["rec.meanrank"] = parts.pop()
        if self.register.need(RANKINGS):
            counts = gathered["data.count_items"] if self.register.need("data.count_items") else {}
            clicks, lengths = (part.numpy() for part in parts[2:])
            gathered[RANKINGS] = Rankings(
                self.lists.numpy(), targets.numpy(), clicks, lengths, counts
            )
        gathered["rec.items"] = self.lists
        gathered["rec.topk"] = F.pad(hits.int(), (0, 1), value=1)  # then each row's target count
        return gathered


def end_to_end(batches: list[list[Tensor]]) -> list[Tensor]:
    """One batch, on the CPU. A process that had no rows to score brings an empty list."""
    return [torch.cat(part).cpu() for part in zip(*filter(None, batches), strict=True)]
