"""Lists of different lengths, laid end to end."""

import torch
from torch import Tensor

from recbole_repeat.data.collation import Clicks


def unroll(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Each element's list, and its place in that list. Memory follows the number of elements."""
    owners = torch.repeat_interleave(lengths)
    starts = (lengths.cumsum(0) - lengths).index_select(0, owners)
    return owners, torch.arange(len(owners), device=owners.device) - starts


def as_clicks(items: Tensor, lengths: Tensor) -> Clicks:
    """Any lists in the form that the segment operations take."""
    owners, places = unroll(lengths)
    starts, longest = lengths.cumsum(0) - lengths, int(lengths.max()) if len(lengths) else 0
    return Clicks(items, owners, places, lengths[owners] - 1 - places, starts, lengths, longest)


def best_of_each(owners: Tensor, values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Where each owner's `count` highest values stand, owner by owner, and each one's rank.

    Of two equal values, the earlier comes first.
    """
    order = values.argsort(descending=True, stable=True)
    order = order[owners[order].argsort(stable=True)]
    _, ranks = unroll(torch.bincount(owners))
    return order[ranks < count], ranks[ranks < count]
