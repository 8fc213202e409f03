"""GCE-GNN: Global Context Enhanced Graph Neural Networks (Wang and others).

Shapes: B sessions hold N clicks on M nodes in all; an item has K neighbours in the global graph;
vectors have d dimensions.
"""

from typing import Any, NamedTuple, cast

import torch
from recbole.config import Config
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_repeat.data.collation import (
    Clicks,
    Edges,
    SessionGraph,
    distinct_items,
    distinct_pairs,
)
from recbole_repeat.data.ragged import as_clicks, best_of_each
from recbole_repeat.models.base import Dropout, SessionModel, training_sessions
from recbole_repeat.models.precision import IMPOSSIBLE, Linear, full_precision
from recbole_repeat.models.segments import attend, group_sum, session_sum, spread
from recbole_repeat.settings.groups import ModelSettings
from recbole_repeat.settings.kinds import Share, whole

POSITIONS = 200
REACH = 3  # clicks this many steps apart, or fewer, are neighbours
SLOPE = 0.2
LINKS_AT_ONCE = 32_768  # a larger block would be given fresh pages of memory at every step


class GCEGNNSettings(ModelSettings):
    hops: int = whole(1, 2)
    neighbours: int = whole(1, 100)
    dropout_gcn: Share
    dropout_local: Share
    dropout_global: Share


class GlobalGraph(nn.Module):
    """Each item's K heaviest neighbours, and their weights. An empty place holds the padding id."""

    neighbours: Tensor
    weights: Tensor

    def __init__(self, sessions: Clicks, item_num: int, count: int) -> None:
        super().__init__()
        pairs = []
        for steps in range(1, REACH + 1):
            [later] = (sessions.position >= steps).nonzero(as_tuple=True)
            i, j = sessions.items[later - steps], sessions.items[later]
            pairs += [i * item_num + j, j * item_num + i]
        keys, weights = torch.cat(pairs).unique(return_counts=True)
        best, ranks = best_of_each(keys // item_num, weights, count)
        places = (keys[best] // item_num, ranks)
        for name, values in {"neighbours": keys % item_num, "weights": weights.float()}.items():
            table = values.new_zeros(item_num, count).index_put_(places, values[best])
            self.register_buffer(name, table)


class Links(NamedTuple):
    """From M items to their neighbours, which have R vectors among them."""

    places: Tensor  # [M, K]: which vector is each neighbour's
    w: Tensor  # [M, K]
    owners: Tensor  # [M]: the session for which the item is read


class GlobalLayer(nn.Module):
    """Mixes each item with the mean `n` of its neighbours. [M, d], [M, d] -> [M, d]"""

    def __init__(self, d: int, dropout: float) -> None:
        super().__init__()
        self.W_1 = Linear(d, d, bias=False)
        self.W_1_weight = nn.Parameter(torch.empty(d))  # the column that meets the edge's weight
        self.q_1 = Linear(d, 1, bias=False)
        self.W_2 = Linear(2 * d, d, bias=False)
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, n: Tensor) -> Tensor:
        return self.W_2(self.dropout(torch.cat([h, n], 1))).relu()

    def neighbour_mean(self, h_j: Tensor, s: Tensor, links: Links) -> Tensor:
        """Neighbours count by their likeness to the session. [R, d], [B, d] -> [M, d]"""
        (places, w, owners), h_j = links, full_precision(h_j)
        # Many links share their session, neighbour and weight with another, and so their score.
        span = int(w.max()) + 1
        keys = (owners[:, None] * len(h_j) + places) * span + w.long()
        keys, which = keys.unique(return_inverse=True)
        pairs, counts = keys // span, (keys % span).to(h_j)
        columns = pairs // len(h_j), pairs % len(h_j), counts
        blocks = zip(*(column.split(LINKS_AT_ONCE) for column in columns), strict=True)
        scores = [
            self.score(s.index_select(0, session), h_j.index_select(0, neighbour), count)
            for session, neighbour, count in blocks
        ]
        p = torch.cat(scores).take(which).masked_fill(w == 0, IMPOSSIBLE).softmax(1)
        return F.embedding_bag(places, h_j, mode="sum", per_sample_weights=p * (w > 0))

    def score(self, s: Tensor, h_j: Tensor, w: Tensor) -> Tensor:
        hidden = full_precision(self.W_1(s * h_j))
        with torch.autocast(s.device.type, enabled=False):  # in bfloat16, a large w would drown s
            return F.leaky_relu_(hidden.addr_(w, self.W_1_weight), SLOPE) @ self.q_1.weight[0]


class LocalLayer(nn.Module):
    """Attention over a node's edges, with a vector for each kind of edge. [M, d] -> [M, d]"""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.a = nn.Embedding(4, d)  # self-loop, outgoing, incoming, both

    def forward(self, e: Tensor, graph: SessionGraph) -> Tensor:
        count = len(e)
        edges = cast(Edges, graph.edges)
        source, target = edges.where(edges.source != edges.target)
        loops = torch.arange(count, device=e.device) * (count + 1)
        by_kind = [loops, (source * count + target).unique(), (target * count + source).unique()]
        keys, edge = torch.cat(by_kind).unique(return_inverse=True)
        kinds = torch.cat([torch.full_like(part, kind) for kind, part in enumerate(by_kind)])
        a = self.a(group_sum(kinds, edge, len(keys)))  # outgoing and incoming add up to both

        i, j = keys // count, keys % count
        e_j = e.index_select(0, j)
        scores = F.leaky_relu((a * e.index_select(0, i) * e_j).sum(1), SLOPE)
        return attend(scores, e_j, as_clicks(j, torch.bincount(i)))


class Readout(nn.Module):
    """Weighs each click by its content and its distance from the end. [N, d] -> [B, d]"""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.P = nn.Embedding(POSITIONS, d)
        self.W_3 = Linear(2 * d, d, bias=False)
        self.W_4, self.W_5 = Linear(d, d), Linear(d, d, bias=False)
        self.q_2 = Linear(d, 1, bias=False)

    def forward(self, x: Tensor, clicks: Clicks) -> Tensor:
        z = torch.tanh(self.W_3(torch.cat([self.P(clicks.age), x], 1)))
        mean = session_sum(x, clicks) / clicks.lengths[:, None]
        beta = self.q_2(torch.sigmoid(self.W_4(z) + spread(self.W_5(mean), clicks)))
        return session_sum(beta * x, clicks)


class GCEGNN(SessionModel):
    Settings = GCEGNNSettings

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.graph = GlobalGraph(training_sessions(config, dataset), self.n_items, self.neighbours)

    def build(self, settings: GCEGNNSettings) -> None:
        d, self.neighbours = settings.embedding_size, settings.neighbours
        self.local = LocalLayer(d)
        self.hops = nn.ModuleList(
            GlobalLayer(d, settings.dropout_gcn) for _ in range(settings.hops)
        )
        self.dropout_local = Dropout(settings.dropout_local)
        self.dropout_global = Dropout(settings.dropout_global)
        self.readout = Readout(d)

    def encode(self, clicks: Clicks) -> Tensor:
        graph = SessionGraph.of(clicks)
        e = self.embed(graph.items)
        s = session_sum(e.index_select(0, graph.node_of_click), clicks) / clicks.lengths[:, None]
        h = self.global_vectors(graph.items, e, distinct_items(clicks)[0], s)
        x = self.dropout_local(self.local(e, graph)) + self.dropout_global(h)
        return self.readout(x.index_select(0, graph.node_of_click), clicks)

    def global_vectors(self, items: Tensor, e: Tensor, owners: Tensor, s: Tensor) -> Tensor:
        """With two hops, the first layer also updates the nodes' neighbours. -> [M, d]"""
        first, *second = cast(list[GlobalLayer], self.hops)
        h, w = e, self.graph.weights[items]
        if second:
            around = self.graph.neighbours[items]
            places = torch.arange(around.numel(), device=e.device).view_as(around)
            inner = Links(places, w, owners)
            items = torch.cat([items, around.flatten()])
            owners = torch.cat([owners, owners[:, None].expand_as(around).flatten()])
            h = torch.cat([e, self.looked_up(around.flatten())])

        # Dropout comes after the mean, so an item that a session reaches twice needs only one.
        owners, items, pair = distinct_pairs(owners, items)
        distinct, places = self.graph.neighbours[items].unique(return_inverse=True)
        outer = Links(places, self.graph.weights[items], owners)
        h = first(
            h, first.neighbour_mean(self.head.embed(distinct), s, outer).index_select(0, pair)
        )
        for layer in second:
            h = layer(h[: len(e)], layer.neighbour_mean(h[len(e) :], s, inner))
        return h

    def looked_up(self, items: Tensor) -> Tensor:
        distinct, rows = items.unique(return_inverse=True)
        return self.head.embed(distinct).index_select(0, rows)
