"""Examples in flat arrays, so that memory follows the clicks and not the longest session."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from dataset_atomic import Dataset, Split
from recbole_repeat.data.collation import Clicks
from recbole_repeat.data.ragged import as_clicks, unroll


@dataclass(frozen=True)
class Examples:
    """Prefixes and their next clicks, oldest first.

    The methods from `num` on are what RecBole's models and metrics ask of a dataset.
    """

    clicks: Tensor  # every prefix, end to end
    offsets: Tensor  # where each prefix starts, then where the last ends
    targets: Tensor
    sessions: Tensor  # equal for the rows of one session
    item_num: int  # as in RecBole, this counts the padding id
    width: int  # how many of a prefix's latest clicks a batch holds

    @classmethod
    def from_splits(
        cls, splits: list[Split], item_num: int, width: int, device: torch.device
    ) -> Self:
        lengths = np.concatenate([[0], *(np.diff(split.offsets) for split in splits)])
        clicks = np.concatenate([split.clicks for split in splits])
        targets = np.concatenate([split.targets for split in splits])
        sessions = np.concatenate(
            [split.sessions.astype(np.int64) * len(splits) + n for n, split in enumerate(splits)]
        )
        arrays = (clicks, lengths.cumsum(), targets.astype(np.int64), sessions)
        clicks_, offsets, targets_, sessions_ = (torch.from_numpy(a).to(device) for a in arrays)
        return cls(clicks_, offsets, targets_, sessions_, item_num, width)

    @classmethod
    def from_padded(
        cls,
        lists: Tensor,
        lengths: Tensor,
        targets: Tensor,
        item_num: int,
        sessions: Tensor | None = None,
    ) -> Self:
        """Without `sessions`, each row is a session of its own."""
        is_click = torch.arange(lists.size(1), device=lists.device) < lengths[:, None]
        offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        sessions = torch.arange(len(lists), device=lists.device) if sessions is None else sessions
        return cls(lists[is_click], offsets, targets, sessions, item_num, lists.size(1))

    @classmethod
    def none(cls, item_num: int, width: int) -> Self:
        """A catalogue alone, which is all that a stored model needs."""
        nothing = torch.zeros(0, dtype=torch.long)
        return cls(nothing, torch.zeros(1, dtype=torch.long), nothing, nothing, item_num, width)

    def __len__(self) -> int:
        return len(self.targets)

    def padded(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The latest clicks of some rows, padded on the right, and their lengths.

        The width is fixed, as in RecBole, because the scores of some of its models depend on it.
        """
        ends = self.offsets[rows + 1]
        lengths = (ends - self.offsets[rows]).clamp(max=self.width)
        places = (ends - lengths)[:, None] + torch.arange(self.width, device=rows.device)
        is_click = places < ends[:, None]
        return (self.clicks.take(places * is_click) * is_click).long(), lengths

    def select(self, rows: Tensor) -> Self:
        lengths = self.offsets.diff()[rows]
        owners, places = unroll(lengths)
        return replace(
            self,
            clicks=self.clicks[self.offsets[rows][owners] + places],
            offsets=torch.cat([lengths.new_zeros(1), lengths.cumsum(0)]),
            targets=self.targets[rows],
            sessions=self.sessions[rows],
        )

    def session_numbers(self) -> Tensor:
        """Each row's session, on the CPU, counted from the one that ended first."""
        ids, session = self.sessions.cpu().unique(return_inverse=True)
        last_rows = torch.zeros_like(ids).scatter_reduce_(
            0, session, torch.arange(len(self)), "amax"
        )
        return last_rows.argsort().argsort()[session]

    def hold_out(self) -> tuple[Self, Self]:
        """The older sessions, and the latest tenth, which is empty if there are under ten."""
        session = self.session_numbers().to(self.targets.device)
        count = len(session.unique())
        is_older = session < count - count // 10
        return self.select(is_older.nonzero()[:, 0]), self.select((~is_older).nonzero()[:, 0])

    def whole_sessions(self) -> Clicks:
        """Each session once, oldest first, on the CPU: its shortest prefix, then its targets."""
        offsets, targets, session = self.offsets.cpu(), self.targets.cpu(), self.session_numbers()
        rows = offsets.diff().argsort(stable=True)
        rows = rows[session[rows].argsort(stable=True)]

        counts = torch.bincount(session)
        first_rows = rows[counts.cumsum(0) - counts]
        openings = offsets.diff()[first_rows]
        owners, places = unroll(openings)
        items = torch.cat([self.clicks.cpu()[offsets[first_rows][owners] + places], targets[rows]])
        order = torch.cat([owners, session[rows]]).argsort(stable=True)
        return as_clicks(items[order], openings + counts)

    def click_counts(self) -> Tensor:
        """Each index's clicks, each counted once however many prefixes hold it. [item_num]"""
        return self.whole_sessions().items.bincount(minlength=self.item_num)

    def num(self, field: str) -> int:
        if field != "item_id":
            raise KeyError(field)
        return self.item_num

    @property
    def field2seqlen(self) -> dict[str, int]:
        return {"item_id_list": self.width}

    @property
    def item_counter(self) -> Counter[int]:
        known = self.targets[self.targets > 0]  # `evaluate` gives unknown targets the padding id
        items, counts = known.unique(return_counts=True)
        return Counter(dict(zip(items.tolist(), counts.tolist(), strict=True)))

    def get_item_feature(self) -> Interaction:
        return Interaction({"item_id": torch.arange(self.item_num)})


def learnt_splits(dataset: Dataset, fit: str) -> list[Split]:
    """What the final model of a run learns from."""
    return [dataset.train] if fit == "validate" else [dataset.train, dataset.valid]
