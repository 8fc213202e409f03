"""What RepeatBlend knows of a candidate, apart from the base model's opinion.

Each part gives a few numbers for each candidate, as a list of tensors that broadcast to [B, K].
Shapes: B sessions hold N clicks in all, and have K candidates each; vectors have d dimensions.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import Clicks, distinct_items
from recbole_repeat.data.ragged import unroll
from recbole_repeat.models.head import ScoringHead, unit_length
from recbole_repeat.models.segments import group_sum, last, session_sum, spread
from recbole_repeat.models.storage import PairTable

REACH = 10  # clicks further apart than this say little about each other
FADE = 0.7  # what a click keeps of its weight as each later one arrives
# A click's weight falls by a factor of e over this share of the training sessions.
POPULARITY_SPANS = (0.2, 0.04, 0.008)
PAIR_SPAN = 0.1
PRIOR = 3  # clicks added below a ratio, so that a rare item's ratios stay modest
LEADERS = 5


class Shortlist(NamedTuple):
    """The base model's best items, best first."""

    log_probabilities: Tensor  # [B, K]
    items: Tensor  # [B, K]

    def confidence(self) -> list[Tensor]:
        values = self.log_probabilities.clamp(min=-30)
        return [values, values - values[:, :1], values.logsumexp(1, keepdim=True)]


def staleness(sessions: Clicks) -> Tensor:
    """For each training click, the share of the sessions that are newer than its own. [N]"""
    return 1 - (sessions.session + 1) / len(sessions.lengths)


def own_clicks(clicks: Clicks, shortlist: Shortlist) -> list[Tensor]:
    """How often and how lately the session has clicked the candidate, and the session's shape."""
    is_same = (spread(shortlist.items, clicks) == clicks.items[:, None]).float()
    age, lengths = clicks.age[:, None], clicks.lengths[:, None]
    return [
        session_sum(is_same, clicks).log1p(),
        session_sum(is_same * FADE**age, clicks),
        session_sum(is_same * (age == 1), clicks),
        last(is_same, clicks),
        is_same[clicks.starts],
        lengths.log(),
        torch.bincount(distinct_items(clicks)[0])[:, None] / lengths,
    ]


def similarities(head: ScoringHead, clicks: Clicks, shortlist: Shortlist) -> list[Tensor]:
    """The cosine of the candidate's embedding to the latest clicks, and to the whole shortlist."""
    places, exists = clicks.latest(REACH)
    clicked, candidates = (
        unit_length(head.item_embedding(items)) for items in (clicks.items[places], shortlist.items)
    )
    weights = (exists / exists.sum(1, keepdim=True))[:, :, None]
    centre = (shortlist.log_probabilities / 2).softmax(1)[:, None] @ candidates
    products = torch.cat([clicked, centre], 1) @ candidates.mT
    to_clicks = products[:, :-1]  # a short session's first click fills the places before it
    coherence = ((clicked * weights).sum(1) * clicked[:, -1]).sum(1, keepdim=True)
    mean = (to_clicks * weights).sum(1)
    return [to_clicks[:, -1], to_clicks.amax(1), mean, products[:, -1], coherence]


class ItemHistory(nn.Module):
    """An item's popularity over several spans, when it came and went, and its place in sessions."""

    table: Tensor

    def __init__(self, sessions: Clicks, item_num: int) -> None:
        super().__init__()
        items, stale = sessions.items, staleness(sessions)

        def total(weights: Tensor) -> Tensor:
            return group_sum(weights.float(), items, item_num)

        def extreme(kind: str, start: float) -> Tensor:
            return torch.full((item_num,), start).scatter_reduce_(0, items, stale, kind)

        counts = total(torch.ones_like(items))
        recent = [total(torch.exp(-stale / span)) for span in POPULARITY_SPANS]
        repeats = counts - torch.bincount(distinct_items(sessions)[1], minlength=item_num)
        at_once = total((items == items.roll(1)) & (sessions.position > 0))
        roles = [repeats, at_once, total(sessions.position == 0), total(sessions.age == 0)]
        columns = [each.log1p() for each in (counts, *recent)]
        columns += [(each + 0.5) / (counts + PRIOR) for each in roles]
        columns += [(each + 0.005).log() for each in (extreme("amax", 0.0), extreme("amin", 1.0))]
        self.register_buffer("table", torch.stack(columns, 1))

    def forward(self, shortlist: Shortlist) -> list[Tensor]:
        return [*nn.functional.embedding(shortlist.items, self.table).unbind(2)]


class CoVisits(nn.Module):
    """How often training sessions had the candidate near this session's clicks.

    A pair has eight counts: next, previous, soon after, shortly before and near at all, and then
    next, previous and near again, with the newest sessions counting most.
    """

    NEAR = 4
    totals: Tensor

    def __init__(self, sessions: Clicks, item_num: int) -> None:
        super().__init__()
        items, recency = sessions.items, torch.exp(-staleness(sessions) / PAIR_SPAN)
        self.pairs = both_ways(*count_pairs(sessions, recency))
        counts = torch.bincount(items, minlength=item_num).float()
        recent = group_sum(recency, items, item_num)
        self.register_buffer("totals", torch.stack([counts] * 5 + [recent] * 3, 1) + PRIOR)

        [third] = (sessions.position > 1).nonzero(as_tuple=True)
        openings = self.pairs.rows(items[third - 2], items[third - 1])
        self.triples = PairTable(openings, items[third], [torch.ones(len(third))])

    def forward(self, clicks: Clicks, shortlist: Shortlist) -> list[Tensor]:
        places, exists = clicks.latest(2)
        before, latest = (clicks.items[places] * exists).split(1, 1)
        opening = self.pairs.rows(before, latest)
        return [
            *self.pairs(latest, shortlist.items).log1p().unbind(2),
            *self.with_session(clicks, shortlist).add(0.001).log().unbind(2),
            self.with_leaders(shortlist).add(0.001).log(),
            self.triples(opening, shortlist.items)[:, :, 0].log1p(),
            self.pairs(before, latest)[:, :, 0].log1p(),
        ]

    def shares(self, items: Tensor, candidates: Tensor) -> Tensor:
        """Each count over the item's own clicks. [...], [..., K] -> [..., K, 8]"""
        return self.pairs(items[..., None], candidates) / self.totals[items][..., None, :]

    def with_session(self, clicks: Clicks, shortlist: Shortlist) -> Tensor:
        """The mean over the latest clicks, with the later ones counting most. -> [B, K, 8]"""
        [kept] = (clicks.age < REACH).nonzero(as_tuple=True)
        rows, weights = clicks.session[kept], (FADE ** clicks.age[kept])[:, None, None]
        shares = self.shares(clicks.items[kept], shortlist.items[rows])
        count = len(clicks.lengths)
        return group_sum(shares.mul_(weights), rows, count) / group_sum(weights, rows, count)

    def with_leaders(self, shortlist: Shortlist) -> Tensor:
        """A second hop: nearness to the likeliest candidates. -> [B, K]"""
        log_probabilities, leaders = (part[:, :LEADERS] for part in shortlist)
        near = self.shares(leaders, shortlist.items[:, None])[..., self.NEAR]
        return (near * log_probabilities.softmax(1)[:, :, None]).sum(1)


def count_pairs(sessions: Clicks, recency: Tensor) -> tuple[Tensor, ...]:
    """Each item and a later one within reach of it, with the five counts of that order."""
    later, gaps = (each.int() for each in unroll(sessions.position.clamp(max=REACH)))
    is_next, recency = gaps == 0, recency[later]
    # A long session has many pairs, and each says less.
    near = sessions.lengths.clamp(max=REACH).rsqrt()[sessions.session][later]
    weights = is_next, ~is_next / (gaps + 1), near, is_next * recency, near * recency
    items = sessions.items.int()
    first, second, counts = PairTable.add_up(items[later - gaps - 1], items[later], weights)
    return first, second, *counts


def both_ways(first: Tensor, second: Tensor, *counts: Tensor) -> PairTable:
    next_, soon, near, recent_next, recent_near = counts
    zero = near.new_zeros(1).expand_as(near)
    forwards = next_, zero, soon, zero, near, recent_next, zero, recent_near
    backwards = zero, next_, zero, soon, near, zero, recent_next, recent_near
    columns = map(torch.cat, zip(forwards, backwards, strict=True))
    return PairTable(torch.cat([first, second]), torch.cat([second, first]), columns)
