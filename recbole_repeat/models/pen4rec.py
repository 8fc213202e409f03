"""PEN4Rec: Preference Evolution Networks for Session-based Recommendation (Hu and others).

Names follow the paper's equations; `docs/pen4rec.md` says how unclear ones were read.
Shapes: B sessions hold N clicks on M nodes in all; vectors have d dimensions.
"""

from functools import reduce
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_repeat.data.collation import AnyEdges, Clicks, SessionGraph
from recbole_repeat.models.base import SessionModel
from recbole_repeat.models.precision import Linear
from recbole_repeat.models.recurrent import GRU
from recbole_repeat.models.segments import (
    last,
    neighbour_mean,
    session_softmax,
    session_sum,
    spread,
)
from recbole_repeat.settings.groups import ModelSettings
from recbole_repeat.settings.kinds import whole


class PEN4RecSettings(ModelSettings):
    variant: Literal["full", "GNN-Last", "AGNN-Last", "Non", "ATT", "GRU", "ATT-GRU"]
    k: int = whole(1, 5)
    retrieval: Literal["last_k", "session"]


class EmbeddingLayer(nn.Module):
    """Eq. 1 and 2: a gated graph step that attends over 1 to `hops` hops. [M, d] -> [M, d]"""

    def __init__(self, d: int, hops: int) -> None:
        super().__init__()
        self.hops = hops
        self.W_a = Linear(d, 2 * d, bias=False)
        self.b_a = nn.Parameter(torch.empty(2 * d))
        # Stored transposed: it is applied to v once, and not to the message of every hop.
        self.W_alpha = Linear(d, 2 * d, bias=False) if hops > 1 else None
        self.W_zro = Linear(2 * d, 3 * d, bias=False)
        self.U_zr = Linear(d, 2 * d, bias=False)
        self.U_o = Linear(d, d, bias=False)

    def forward(self, v: Tensor, edges: AnyEdges) -> Tensor:
        outgoing, incoming = self.W_a(v).chunk(2, 1)
        by_hop = []
        for _ in range(self.hops):
            outgoing = neighbour_mean(outgoing, edges.reversed())
            incoming = neighbour_mean(incoming, edges)
            by_hop.append(torch.cat([outgoing, incoming], 1))
        a = by_hop[0]
        if self.W_alpha is not None:
            key = self.W_alpha(v)
            alpha = torch.stack([(a_c * key).sum(1, keepdim=True) for a_c in by_hop]).softmax(0)
            a = reduce(torch.add, map(torch.mul, alpha, by_hop))
        # b_a is the same for every hop, so it changes no weight and can be added last.
        a_z, a_r, a_o = self.W_zro(a + self.b_a.to(a.dtype)).chunk(3, 1)
        v_z, v_r = self.U_zr(v).chunk(2, 1)
        z, r = torch.sigmoid(a_z + v_z), torch.sigmoid(a_r + v_r)
        return v + z * (torch.tanh(a_o + self.U_o(r * v)) - v)


class FirstStage(nn.Module):
    """Eq. 3 and 4: retrieve with the last k clicks as the query. [N, d] -> q(1) [B, d]"""

    def __init__(self, d: int, k: int, whole_session: bool) -> None:
        super().__init__()
        self.k = k
        self.whole_session = whole_session
        self.W_1 = Linear(k * d, d)
        self.W_2 = Linear(d, d, bias=False)
        self.W_q = Linear((k + 1) * d, d)

    def forward(self, v: Tensor, clicks: Clicks) -> Tensor:
        places, exists = clicks.latest(self.k)
        q_0 = (F.embedding(places, v) * exists[:, :, None]).flatten(1)
        beta = torch.sigmoid(spread(self.W_1(q_0), clicks) + self.W_2(v))
        if not self.whole_session:
            beta = beta * (clicks.age < self.k)[:, None]
        p_0 = session_sum(beta * v, clicks)
        return self.W_q(torch.cat([p_0, q_0], 1))


class SessionReader(nn.Module):
    """Eq. 5 and 6: each click in the context of those before and after it. [N, d] -> [N, d]"""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.forwards = GRU(d)
        self.backwards = GRU(d, backwards=True)
        self.W_m = Linear(2 * d, d)

    def forward(self, v: Tensor, clicks: Clicks) -> Tensor:
        both_ways = torch.cat([self.forwards(v, clicks), self.backwards(v, clicks)], 1)
        return torch.tanh(self.W_m(both_ways)) + v


class SecondStage(nn.Module):
    """Eq. 5 to 9: follow the preference that matches the query. -> q(2) [B, d]"""

    def __init__(self, d: int, variant: str) -> None:
        super().__init__()
        self.variant = variant
        self.reader = SessionReader(d) if variant in ("full", "ATT-GRU") else None
        if variant != "ATT":
            self.fusion = GRU(d, own_update=variant != "full")
        self.W_s = Linear(2 * d, d)

    def forward(self, v: Tensor, q_1: Tensor, clicks: Clicks) -> Tensor:
        m = v if self.reader is None else self.reader(v, clicks)
        return self.W_s(torch.cat([self.fuse(m, q_1, clicks), q_1], 1))

    def fuse(self, m: Tensor, q_1: Tensor, clicks: Clicks) -> Tensor:
        """Eq. 7 and 8, the preference fusion layer, or what a variant has instead. -> p(1)"""
        if self.variant == "GRU":
            return last(self.fusion(m, clicks), clicks)
        gamma = session_softmax((spread(q_1, clicks) * m).sum(1), clicks)
        if self.variant == "ATT":
            return session_sum(gamma[:, None] * m, clicks)
        if self.variant == "ATT-GRU":
            return last(self.fusion(gamma[:, None] * m, clicks), clicks)
        return last(self.fusion(m, clicks, update=gamma), clicks)


class PEN4Rec(SessionModel):
    """Eq. 10 and 11 are the scoring head's."""

    Settings = PEN4RecSettings
    is_exportable = True
    takes_grid = True

    def build(self, settings: PEN4RecSettings) -> None:
        d, k, variant = settings.embedding_size, settings.k, settings.variant
        self.embedding_layer = EmbeddingLayer(d, hops=1 if variant == "GNN-Last" else k)
        self.first_stage = self.second_stage = None
        if variant not in ("GNN-Last", "AGNN-Last"):
            self.first_stage = FirstStage(d, k, whole_session=settings.retrieval == "session")
        if variant not in ("GNN-Last", "AGNN-Last", "Non"):
            self.second_stage = SecondStage(d, variant)

    def encode(self, clicks: Clicks) -> Tensor:
        graph = SessionGraph.of(clicks)
        nodes = self.embedding_layer(self.embed(graph.items), graph.edges)
        v = nodes.index_select(0, graph.node_of_click)
        if self.first_stage is None:
            return last(v, clicks)
        q_1 = self.first_stage(v, clicks)
        return q_1 if self.second_stage is None else self.second_stage(v, q_1, clicks)
