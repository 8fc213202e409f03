"""RNMSR: Repeat-aware Neural Mechanism for Session-based Recommendation.

From "Exploiting Repeated Behavior Pattern and Long-term Item dependency for Session-based
Recommendation". Names follow its equations; `docs/rnmsr.md` says how unclear ones were read.
Shapes: B sessions hold N clicks in all; vectors have d dimensions.
"""

from typing import Literal

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import (
    Clicks,
    adjacent_pairs,
    all_patterns,
    distinct_items,
    ordered_pairs,
    repeat_patterns,
)
from recbole_repeat.models.base import SessionModel
from recbole_repeat.models.head import IMPOSSIBLE, Excluded
from recbole_repeat.models.precision import Linear, full_precision
from recbole_repeat.models.segments import (
    attend,
    degrees,
    edge_cosines,
    group_sum,
    neighbour_mean,
    session_log_softmax,
    session_logsumexp,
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
        h_all = (n_left * left + n_right * right + h) / (n_left + n_right + 1)
        return h_N + h_all + h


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
    Settings = RNMSRSettings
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

    def forward(self, clicks: Clicks) -> tuple[Tensor, Tensor, Tensor, Excluded]:
        """The parts of eq. 18, with probabilities as logarithms.

        They are P(r) P(click | r) [N], P(e) [B], the explore vector [B, d], and the items
        already seen, which eq. 14 keeps from it.
        """
        h = self.embed(clicks.items)  # eq. 4
        u = self.pattern_embedding((repeat_patterns(clicks)[:, None] > self.patterns).sum(1))
        h_graph = h if self.representation is None else self.representation(h, clicks)

        seen = Excluded(*distinct_items(clicks)[:2])
        gate = self.discriminate(h, h_graph, u, clicks)
        # A session that has seen the whole catalogue can only repeat.
        seen_counts = group_sum(torch.ones_like(seen.rows), seen.rows, gate.size(0))
        gate[:, 1].masked_fill_(seen_counts == self.n_items - 1, IMPOSSIBLE)
        log_repeat, log_explore = gate.log_softmax(1).unbind(1)

        log_clicks = spread(log_repeat, clicks) + self.repeat(h_graph, self.P, u, clicks)
        return log_clicks, log_explore, self.explore(h_graph, self.P, clicks), seen

    @torch.no_grad()
    def log_probabilities(self, clicks: Clicks) -> Tensor:
        """Eq. 18. An item is either seen or new, so only one of the two terms is not zero."""
        log_clicks, log_explore, s_e, seen = self(clicks)
        scores = self.head.log_probabilities(s_e, seen).add_(log_explore[:, None])
        rows, items, pair_of_click = distinct_items(clicks)
        scores[rows, items] = group_sum(log_clicks.exp(), pair_of_click, rows.size(0)).log()
        return scores

    def losses(self, clicks: Clicks, targets: Tensor) -> Tensor:
        """Eq. 19. Only the rows whose target is new need the softmax over the catalogue."""
        log_clicks, log_explore, s_e, seen = self(clicks)
        is_target = clicks.items == spread(targets, clicks)
        repeat_losses = -session_logsumexp(log_clicks.where(is_target, IMPOSSIBLE), clicks)

        is_new = torch.ones_like(targets, dtype=torch.bool)
        is_new[clicks.session[is_target]] = False
        [new] = is_new.nonzero(as_tuple=True)
        explore_losses = self.head.losses(
            s_e.index_select(0, new), targets[new], seen.among(is_new)
        )
        return repeat_losses.index_put((new,), explore_losses - log_explore[new])
