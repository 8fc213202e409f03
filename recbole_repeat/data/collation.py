"""Structure that models need, worked out from a padded batch with tensor operations alone.

Shapes: B sessions hold N clicks in all.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor

MOST_ITEMS = 2**31
PACKING_DEVICES = ("cpu",)


def wants_fixed_shapes(values: Tensor) -> bool:
    """A CPU gains by dropping unused rows. A GPU would have to stop and say how many are left."""
    return values.device.type not in PACKING_DEVICES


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


@dataclass(frozen=True)
class Grid(Clicks):
    """Each session filled up with the padding id, so that N is B times `width`.

    The padding takes the positions and the ages that are left over.
    """

    is_click: Tensor  # [B, width]

    @classmethod
    def pack(cls, item_lists: Tensor, lengths: Tensor, limit: int) -> Self:
        kept, width = lengths.clamp(max=limit), min(item_lists.size(1), limit)
        places = torch.arange(len(lengths) * width, device=lengths.device).view(-1, width)
        session, position = places // width, places % width
        is_click, age = position < kept[:, None], (kept[:, None] - 1 - position) % width
        items = item_lists.gather(1, (lengths - kept)[:, None] + position) * is_click
        items, session, position, age = map(torch.flatten, (items, session, position, age))
        return cls(items, session, position, age, places[:, 0], kept, width, is_click)

    def fold(self, values: Tensor) -> Tensor:
        """[N, ...] -> [B, width, ...]"""
        return values.unflatten(0, (-1, self.width))

    def pairs(self, reach: int) -> "EdgeGrid":
        """An edge from each click to those that come at most `reach` steps later."""
        square = self.is_click[:, :, None].expand(-1, -1, self.width)
        return EdgeGrid(square.tril(-1).triu(-reach).float())


class Edges(NamedTuple):
    source: Tensor
    target: Tensor

    def reversed(self) -> "Edges":
        return Edges(self.target, self.source)

    def where(self, keep: Tensor) -> "Edges":
        [kept] = keep.nonzero(as_tuple=True)
        return Edges(self.source[kept], self.target[kept])

    def between(self, nodes: Tensor) -> "Edges":
        """The same edges, with each end moved to its node."""
        return Edges(nodes[self.source], nodes[self.target])


class EdgeGrid(NamedTuple):
    """The edges of a `Grid`, in which each node has the place of a click."""

    counts: Tensor  # [B, width, width] how many edges lead to each place from each place

    def reversed(self) -> "EdgeGrid":
        return EdgeGrid(self.counts.mT)

    def where(self, keep: Tensor) -> "EdgeGrid":
        return EdgeGrid(self.counts * keep)

    def between(self, nodes: Tensor) -> "EdgeGrid":
        counts, width = self.counts, self.counts.size(1)
        columns = nodes.view(-1, width) % width
        cells = (columns[:, :, None] * width + columns[:, None, :]).flatten(1)
        moved = counts.new_zeros(cells.shape).scatter_add_(1, cells, counts.flatten(1))
        return EdgeGrid(moved.view_as(counts))


AnyEdges = Edges | EdgeGrid


class SessionGraph(NamedTuple):
    """The graphs of a batch's sessions, side by side. A node is one item of one session.

    A transition that occurs twice is two edges, so a mean over a node's edges weights each
    neighbour by its count over the node's degree.
    """

    items: Tensor  # [M]
    node_of_click: Tensor  # [N]
    edges: AnyEdges

    @classmethod
    def of(cls, clicks: Clicks) -> "SessionGraph":
        _, items, nodes = distinct_items(clicks)
        return cls(items, nodes, adjacent_pairs(clicks).between(nodes))


def pair_keys(first: Tensor, second: Tensor) -> Tensor:
    """One number for each pair of ids, which sorts as the pairs do."""
    return first.long() * MOST_ITEMS + second


def distinct_pairs(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct pairs in order, as two columns, and which of them each given pair is."""
    keys, which = pair_keys(first, second).unique(return_inverse=True)
    return keys // MOST_ITEMS, keys % MOST_ITEMS, which


def distinct_items(clicks: Clicks) -> tuple[Tensor, Tensor, Tensor]:
    """The M distinct (session, item) pairs as two columns, and which pair each click is [N].

    In a grid, a pair has the place of its first click, and the other places hold the padding id.
    """
    if isinstance(clicks, Grid):
        first = first_columns(clicks.fold(clicks.items)).flatten()
        items = clicks.items * (first == clicks.position)
        return clicks.session, items, clicks.starts[clicks.session] + first
    return distinct_pairs(clicks.session, clicks.items)


def first_columns(table: Tensor) -> Tensor:
    """The column in which each value first occurs in its row."""
    return (table[:, :, None] == table[:, None, :]).int().argmax(2)


def count_up(counts: Tensor, most: int) -> tuple[Tensor, ...]:
    """Every pair (i, j) with j below counts[i], in order, as two columns."""
    return (torch.arange(most, device=counts.device) < counts[:, None]).nonzero(as_tuple=True)


def adjacent_pairs(clicks: Clicks) -> AnyEdges:
    """An edge from each click to the next one of its session."""
    if isinstance(clicks, Grid):
        return clicks.pairs(1)
    [later] = clicks.position.nonzero(as_tuple=True)
    return Edges(later - 1, later)


def ordered_pairs(clicks: Clicks) -> AnyEdges:
    """An edge from each click to every later one of its session, in order of the later."""
    if isinstance(clicks, Grid):
        return clicks.pairs(clicks.width)
    later, earlier_position = count_up(clicks.position, clicks.width)
    return Edges(clicks.starts[clicks.session][later] + earlier_position, later)
