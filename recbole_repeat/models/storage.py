"""Buffers whose size follows the training data, which a stored model no longer has."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_repeat.data.collation import MOST_ITEMS, distinct_pairs, pair_keys
from recbole_repeat.data.ragged import unroll
from recbole_repeat.models.segments import group_sum


def register_elastic_buffer(module: nn.Module, name: str, content: Tensor) -> None:
    """A buffer that takes the length of whatever `load_state_dict` gives it."""
    module.register_buffer(name, content)
    module.register_load_state_dict_pre_hook(partial(_make_room, name))


def _make_room(
    name: str, module: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any
) -> None:
    buffer = module.get_buffer(name)
    rows = len(state.get(prefix + name, buffer))
    setattr(module, name, buffer.new_empty(rows, *buffer.shape[1:]))


class Index(nn.Module):
    """For each of `count` keys, a list of ids with a value each. `keys` must be sorted."""

    offsets: Tensor
    ids: Tensor
    values: Tensor

    def __init__(self, count: int, keys: Tensor, ids: Tensor, values: Tensor) -> None:
        super().__init__()
        offsets = torch.searchsorted(keys, torch.arange(count + 1, device=keys.device))
        register_elastic_buffer(self, "offsets", offsets)
        register_elastic_buffer(self, "ids", ids.int())
        register_elastic_buffer(self, "values", values.float())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def lengths(self, keys: Tensor) -> Tensor:
        return self.offsets.index_select(0, keys + 1) - self.offsets.index_select(0, keys)

    def forward(self, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The entries of some keys: which of the keys each belongs to, its id and its value."""
        owners, places = unroll(self.lengths(keys))
        places += self.offsets[keys].index_select(0, owners)
        return owners, self.ids.index_select(0, places), self.values.index_select(0, places)


class PairTable(nn.Module):
    """A row of values for each of some pairs of ids, and zeros for any other pair."""

    keys: Tensor
    values: Tensor

    def __init__(self, first: Tensor, second: Tensor, columns: Iterable[Tensor]) -> None:
        """A pair that is given several times gets the sum of its values."""
        super().__init__()
        first, second, sums = self.add_up(first, second, columns)
        # The last row is for pairs that are not there.
        keys = F.pad(pair_keys(first, second), (0, 1), value=MOST_ITEMS**2)
        register_elastic_buffer(self, "keys", keys)
        values = [F.pad(column.bfloat16(), (0, 1)) for column in sums]
        register_elastic_buffer(self, "values", torch.stack(values, 1))

    @staticmethod
    def add_up(
        first: Tensor, second: Tensor, columns: Iterable[Tensor]
    ) -> tuple[Tensor, Tensor, Iterator[Tensor]]:
        """The distinct pairs in order, and their sums of each column, made one at a time."""
        first, second, pair = distinct_pairs(first, second)
        count = len(first)
        return first.int(), second.int(), (group_sum(each.float(), pair, count) for each in columns)

    def rows(self, first: Tensor, second: Tensor) -> Tensor:
        keys = pair_keys(first, second)
        rows = torch.searchsorted(self.keys, keys)
        return rows.where(self.keys.take(rows) == keys, len(self.keys) - 1)

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        """The ids broadcast. [...] -> [..., values]"""
        return F.embedding(self.rows(first, second), self.values).float()
