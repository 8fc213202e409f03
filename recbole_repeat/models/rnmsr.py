"""RNMSR: Repeat-aware Neural Mechanism for Session-based Recommendation.

From "Exploiting Repeated Behavior Pattern and Long-term Item dependency for Session-based
Recommendation". Names follow its equations; `docs/rnmsr.md` says how unclear ones were read.
Shapes: B sessions hold N clicks in all; vectors have d dimensions.
"""

from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import Clicks, adjacent_pairs, ordered_pairs
from recbole_repeat.data.patterns import all_patterns, repeat_patterns
from recbole_repeat.models.base import SessionModel
from recbole_repeat.models.mixture import Mixture
from recbole_repeat.models.precision import Linear, full_precision, product_dtype
from recbole_repeat.models.segments import (
    Part,
    attend,
    degrees,
    edge_cosines,
    neighbour_mean,
    session_log_softmax,
    spread,
)
from recbole_repeat.settings.groups import ModelSettings
from recbole_repeat.settings.kinds import number


class RNMSRSettings(ModelSettings):
    variant: Literal["full", "no-GNN", "no-SSG", "no-RBP-r", "no-RBP-d", "no-RBP"]
    similarity_threshold: float = number(-1, 1)


class ItemRepresentation(nn.Module):
    """Eq. 5 to 7: mix each click with the similar ones on its left and right. [N, d] -> [N, d]

    Without a threshold, the neighbours are the adjacent clicks.
    """

    def __init__(self, d: int, threshold: float | None) -> None:
        super().__init__()
        self.threshold = threshold
        self.W_s = Linear(d, d, bias=False)
        self.W_N = Linear(2 * d, d)

    def forward(self, h: Tensor, clicks: Clicks) -> Tensor:
        if self.threshold is None:
            edges = adjacent_pairs(clicks)
        else:
            pairs = ordered_pairs(clicks)
            edges = pairs.where(edge_cosines(h, pairs) > self.threshold)
        left, right = neighbour_mean(h, edges), neighbour_mean(h, edges.reversed())
        h_N = torch.tanh(self.W_s(h) + self.W_N(torch.cat([left, right], 1)))
        n_left, n_right = (degrees(side, h.size(0))[:, None] for side in (edges, edges.reversed()))
        share = 1 / (n_left + n_right + 1).to(h.dtype)  # of each vector in the mean of all
        return (h * (1 + share)).addcmul(left, n_left * share).addcmul(right, n_right * share) + h_N


class RepeatModule(nn.Module):
    """Eq. 9 to 11: the log-probability that each click is the one to be repeated. -> [N]"""

    def __init__(self, d: int, uses_pattern: bool) -> None:
        super().__init__()
        # W_m is kept as its two halves, so that neither is applied once for every click.
        self.W_m_position = Linear(d, d)
        self.W_m_pattern = Linear(d, d, bias=False) if uses_pattern else None
        self.W_r = Linear(d, d)
        self.U_r = Linear(d, d, bias=False)
        self.q_r = Linear(d, 1, bias=False)

    def forward(self, h_graph: Tensor, P: Tensor, u: Tensor | None, clicks: Clicks) -> Tensor:
        impact = self.W_m_position(P).index_select(0, clicks.age)
        if self.W_m_pattern is not None:
            impact = impact + spread(self.W_m_pattern(u), clicks)
        m = torch.tanh(impact)
        scores = self.q_r(torch.tanh(self.W_r(h_graph) + self.U_r(m))).squeeze(1)
        return session_log_softmax(scores, clicks)


class ExploreModule(nn.Module):
    """Eq. 12 and 13: the session vector that scores the items not yet clicked. -> [B, d]"""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.W_e = Linear(d, d)
        self.U_e = Linear(d, d, bias=False)
        self.q_e = Linear(d, 1, bias=False)
        self.W_s = Linear(d, d)

    def forward(self, h_graph: Tensor, P: Tensor, clicks: Clicks) -> Tensor:
        alpha = self.q_e(torch.tanh(self.W_e(h_graph) + self.U_e(P).index_select(0, clicks.age)))
        s_e = attend(alpha.squeeze(1), h_graph, clicks)
        return torch.tanh(self.W_s(s_e)) + s_e


class DiscriminateModule(nn.Module):
    """Eq. 15 to 17: the logits of repeating and of exploring. -> [B, 2]"""

    def __init__(self, d: int, uses_pattern: bool) -> None:
        super().__init__()
        self.uses_pattern = uses_pattern
        self.W_d = Linear(d, d)
        self.q_d = Linear(d, 1, bias=False)
        self.M = Linear(2 * d if uses_pattern else d, d)
        self.W_p = Linear(d, 2, bias=False)

    def forward(self, h: Tensor, h_graph: Tensor, u: Tensor, clicks: Clicks) -> Tensor:
        beta = self.q_d(torch.tanh(self.W_d(h_graph))).squeeze(1)
        s_d = attend(beta, h, clicks)
        z = torch.cat([u, s_d], 1) if self.uses_pattern else s_d
        return full_precision(self.W_p(torch.relu(self.M(z))))


class RNMSR(SessionModel):
    Settings: ClassVar[type[RNMSRSettings]] = RNMSRSettings
    is_exportable = True
    takes_grid = True
    patterns: Tensor

    def build(self, settings: RNMSRSettings) -> None:
        d, variant = settings.embedding_size, settings.variant
        threshold = None if variant == "no-SSG" else settings.similarity_threshold
        self.register_buffer("patterns", all_patterns(), persistent=False)
        self.pattern_embedding = nn.Embedding(len(self.patterns), d)
        self.P = nn.Parameter(torch.empty(self.max_seq_length, d))
        self.representation = None if variant == "no-GNN" else ItemRepresentation(d, threshold)
        self.repeat = RepeatModule(d, variant not in ("no-RBP-r", "no-RBP"))
        self.explore = ExploreModule(d)
        self.discriminate = DiscriminateModule(d, variant not in ("no-RBP-d", "no-RBP"))

    def forward(self, clicks: Clicks) -> Mixture:
        h = self.embed(clicks.items)  # eq. 4
        u = self.pattern_embedding((repeat_patterns(clicks)[:, None] > self.patterns).sum(1))
        h_graph = h if self.representation is None else self.representation(h, clicks)
        h_graph = h_graph.to(product_dtype(h))  # once, for the three modules' products

        def repeat(part: Part) -> Tensor:
            return self.repeat(part.values, self.P, u.index_select(0, part.rows), part.clicks)

        def explore(part: Part) -> Tensor:
            return self.explore(part.values, self.P, part.clicks)

        batch, gate = Part.whole(clicks, h_graph), self.discriminate(h, h_graph, u, clicks)
        return Mixture(self.head, self.max_seq_length, batch, gate, repeat, explore)

    @torch.no_grad()
    def log_probabilities(self, clicks: Clicks) -> Tensor:
        """Eq. 18."""
        return self(clicks).log_probabilities()

    def losses(self, clicks: Clicks, targets: Tensor) -> Tensor:
        """Eq. 19."""
        return self(clicks).losses(targets)
