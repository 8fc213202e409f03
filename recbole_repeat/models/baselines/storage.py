"""Buffers whose size follows the training data, which a stored model no longer has."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from recbole_repeat.data.ragged import unroll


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
