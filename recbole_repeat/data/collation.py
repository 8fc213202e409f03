"""Structure that models need, worked out from a padded batch with tensor operations alone.

Shapes: B sessions hold N clicks in all.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

PATTERN_WINDOW = 6
MOST_ITEMS = 2**31


@dataclass(frozen=True)
class Clicks:
    """A batch's clicks end to end, with no padding."""

    items: Tensor  # [N]
    session: Tensor  # [N] the row of the batch that holds the click
    position: Tensor  # [N] 0 for a session's first click
    age: Tensor  # [N] 0 for a session's latest click
    starts: Tensor  # [B] where each session begins among the N
    lengths: Tensor  # [B]
    width: int  # no session is longer

    @classmethod
    def pack(cls, item_lists: Tensor, lengths: Tensor, limit: int) -> Self:
        """Take RecBole's right-padded lists [B, width], keeping each one's latest `limit`."""
        kept = lengths.clamp(max=limit)
        width = torch.sym_min(item_lists.size(1), limit)
        session, position = count_up(kept, width)
        age = kept[session] - 1 - position
        items = item_lists[session, lengths[session] - 1 - age]
        return cls(items, session, position, age, kept.cumsum(0) - kept, kept, width)

    def select(self, rows: Tensor) -> tuple["Clicks", Tensor]:
        """A batch of only these sessions, and where its clicks stand among the N."""
        lengths = self.lengths[rows]
        session, position = count_up(lengths, self.width)
        places = self.starts[rows][session] + position
        items, age, starts = self.items[places], self.age[places], lengths.cumsum(0) - lengths
        return Clicks(items, session, position, age, starts, lengths, self.width), places

    def latest(self, count: int) -> tuple[Tensor, Tensor]:
        """Where each session's last `count` clicks stand, oldest first, and which of them exist.

        Both are [B, count]. A shorter session lacks those on the left.
        """
        positions = self.lengths[:, None] + torch.arange(-count, 0, device=self.items.device)
        return self.starts[:, None] + positions.clamp(min=0), positions >= 0


class Edges(NamedTuple):
    source: Tensor
    target: Tensor

    def reversed(self) -> "Edges":
        return Edges(self.target, self.source)

    def where(self, keep: Tensor) -> "Edges":
        [kept] = keep.nonzero(as_tuple=True)
        return Edges(self.source[kept], self.target[kept])


class SessionGraph(NamedTuple):
    """The graphs of a batch's sessions, side by side. A node is one item of one session.

    A transition that occurs twice is two edges, so a mean over a node's edges weights each
    neighbour by its count over the node's degree.
    """

    items: Tensor  # [M]
    node_of_click: Tensor  # [N]
    edges: Edges

    @classmethod
    def of(cls, clicks: Clicks) -> "SessionGraph":
        _, items, nodes = distinct_items(clicks)
        earlier, later = adjacent_pairs(clicks)
        return cls(items, nodes, Edges(nodes[earlier], nodes[later]))


def pair_keys(first: Tensor, second: Tensor) -> Tensor:
    """One number for each pair of ids, which sorts as the pairs do."""
    return first.long() * MOST_ITEMS + second


def distinct_pairs(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct pairs in order, as two columns, and which of them each given pair is."""
    keys, which = pair_keys(first, second).unique(return_inverse=True)
    return keys // MOST_ITEMS, keys % MOST_ITEMS, which


def distinct_items(clicks: Clicks) -> tuple[Tensor, Tensor, Tensor]:
    """The M distinct (session, item) pairs as two columns, and which pair each click is [N]."""
    return distinct_pairs(clicks.session, clicks.items)


def count_up(counts: Tensor, most: int) -> tuple[Tensor, ...]:
    """Every pair (i, j) with j below counts[i], in order, as two columns."""
    return (torch.arange(most, device=counts.device) < counts[:, None]).nonzero(as_tuple=True)


def adjacent_pairs(clicks: Clicks) -> Edges:
    """An edge from each click to the next one of its session."""
    [later] = clicks.position.nonzero(as_tuple=True)
    return Edges(later - 1, later)


def ordered_pairs(clicks: Clicks) -> Edges:
    """An edge from each click to every later one of its session, in order of the later."""
    later, earlier_position = count_up(clicks.position, clicks.width)
    return Edges(clicks.starts[clicks.session][later] + earlier_position, later)


def repeat_patterns(clicks: Clicks) -> Tensor:
    """RNMSR eq. 1 and 2 over the last six clicks, as digits: a, b, c, a, c is 12313. [B]"""
    places, exists = clicks.latest(PATTERN_WINDOW)
    window = clicks.items[places] * exists
    first_seen = (window[:, :, None] == window[:, None, :]).int().argmax(2)
    columns = torch.arange(PATTERN_WINDOW, device=window.device)
    distinct_so_far = ((first_seen == columns) & exists).cumsum(1)
    place_values = window.new_tensor([10**power for power in reversed(range(PATTERN_WINDOW))])
    return (distinct_so_far.gather(1, first_seen) * place_values).sum(1)


def all_patterns() -> Tensor:
    """The 278 values that `repeat_patterns` can take, in rising order."""
    patterns = ["1"]
    for pattern in patterns:
        if len(pattern) < PATTERN_WINDOW:
            patterns += [f"{pattern}{item}" for item in range(1, int(max(pattern)) + 2)]
    return torch.tensor([int(pattern) for pattern in patterns])
