"""A next click that either repeats one of the session's clicks or explores the other items.

Shapes: B sessions hold N clicks in all; vectors have d dimensions.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from recbole_repeat.data.collation import distinct_items
from recbole_repeat.models.head import Excluded, ScoringHead
from recbole_repeat.models.precision import IMPOSSIBLE
from recbole_repeat.models.segments import (
    Part,
    divide,
    group_sum,
    session_logsumexp,
    session_sum,
    spread,
)


class Mixture(NamedTuple):
    head: ScoringHead
    longest_session: int
    batch: Part
    gate: Tensor  # [B, 2] the logits of repeating and of exploring
    repeat: Callable[[Part], Tensor]  # the log-probability that each click is the one repeated
    explore: Callable[[Part], Tensor]  # the session vectors that score the new items

    def log_probabilities(self) -> Tensor:
        """An item is either seen or new, so only one of its two terms is not zero."""
        clicks, (log_repeat, log_explore) = self.batch.clicks, self.log_gate()
        rows, items, pair_of_click = distinct_items(clicks)
        scores = self.head.log_probabilities(self.explore(self.batch), Excluded(rows, items))
        scores.add_(log_explore[:, None])
        log_clicks = spread(log_repeat, clicks) + self.repeat(self.batch)
        scores[rows, items] = group_sum(log_clicks.exp(), pair_of_click, rows.size(0)).log()
        return scores

    def losses(self, targets: Tensor) -> Tensor:
        """A target is either a repeat or new, so each row needs only one of the two modules."""
        clicks, (log_repeat, log_explore) = self.batch.clicks, self.log_gate()
        is_repeat = session_sum((clicks.items == spread(targets, clicks)).int(), clicks) > 0
        old, new = divide(self.batch, is_repeat)

        is_target = old.clicks.items == spread(targets[old.rows], old.clicks)
        log_old = session_logsumexp(self.repeat(old).where(is_target, IMPOSSIBLE), old.clicks)
        seen = Excluded(*distinct_items(new.clicks)[:2])
        log_new = -self.head.losses(self.explore(new), targets[new.rows], seen)
        if_old = log_repeat.index_add(0, old.rows, log_old)
        return -if_old.where(is_repeat, log_explore.index_add(0, new.rows, log_new))

    def log_gate(self) -> tuple[Tensor, ...]:
        gate, catalogue_size = self.gate, self.head.item_embedding.num_embeddings - 1
        if catalogue_size <= self.longest_session:
            # A session that has seen the whole catalogue can only repeat.
            rows, items, _ = distinct_items(self.batch.clicks)
            has_seen_all = group_sum((items > 0).long(), rows, gate.size(0)) == catalogue_size
            gate = torch.stack([gate[:, 0], gate[:, 1].masked_fill(has_seen_all, IMPOSSIBLE)], 1)
        return gate.log_softmax(1).unbind(1)
