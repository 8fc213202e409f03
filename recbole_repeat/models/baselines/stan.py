"""STAN: Sequence and Time Aware Neighborhood (Garg and others).

Shapes: B prefixes hold P distinct items in all, and have C candidate sessions in all.
"""

import torch
from torch import Tensor

from recbole_repeat.data.collation import Clicks, distinct_items
from recbole_repeat.data.ragged import best_of_each, unroll
from recbole_repeat.models.baselines.popularity import Pop
from recbole_repeat.models.segments import group_sum
from recbole_repeat.models.storage import Index
from recbole_repeat.settings.kinds import Positive, Settings, whole

PREFIXES_AT_ONCE = 64  # bounds the candidates that are held


class STANSettings(Settings):
    neighbours: int = whole(1, 100_000)
    candidates: int = whole(1, 100_000)
    click_decay: Positive
    session_decay: Positive
    distance_decay: Positive


class STAN(Pop):
    """The training sessions most like a prefix vote for their items. Popularity fills the list."""

    Settings = STANSettings

    def fit(self, sessions: Clicks, settings: STANSettings) -> None:
        super().fit(sessions, settings)
        self.settings, count = settings, len(sessions.lengths)
        owners, items, ages = latest_clicks(sessions)
        # From here on, session 0 is the newest.
        owners, items, ages = count - 1 - owners.flip(0), items.flip(0), ages.flip(0)
        self.items_of = Index(count, owners, items, ages)
        newest, _ = best_of_each(items, -owners, settings.candidates)
        self.sessions_of = Index(self.n_items, items[newest], owners[newest], ages[newest])

    def scores(self, clicks: Clicks) -> Tensor:
        scores = self.popularity(clicks, shift=-1)
        rows, items, ages = latest_clicks(clicks)
        weights = torch.exp(-ages / self.settings.click_decay)
        weights /= group_sum(weights.square(), rows, len(scores)).sqrt()[rows]
        for number, block in enumerate(scores.split(PREFIXES_AT_ONCE)):
            here = rows // PREFIXES_AT_ONCE == number
            found = self.candidates(rows[here] % PREFIXES_AT_ONCE, items[here], weights[here])
            if len(found[0]):
                self.vote(block, *self.nearest(*found))
        return scores

    def candidates(self, rows: Tensor, items: Tensor, weights: Tensor) -> tuple[Tensor, ...]:
        """The sessions that share an item with each prefix, newest first. [P] -> [C]

        Gives the prefix, the session, their similarity, and the age of the latest shared click.
        """
        count = len(self.items_of)
        shared, sessions, ages = self.sessions_of(items)
        keys = (rows * count).index_select(0, shared) + sessions
        keys, pair = keys.unique(return_inverse=True)
        rows, sessions = keys // count, keys % count
        overlaps = group_sum(weights.index_select(0, shared), pair, len(keys))
        recency = torch.exp(-sessions / (count * self.settings.session_decay))
        similarities = overlaps * recency / self.items_of.lengths(sessions).sqrt()
        anchors = torch.full_like(overlaps, torch.inf).scatter_reduce_(0, pair, ages, "amin")
        return rows, sessions, similarities, anchors

    def nearest(
        self, rows: Tensor, sessions: Tensor, similarities: Tensor, anchors: Tensor
    ) -> tuple[Tensor, ...]:
        """Keeps the most similar of each prefix's newest candidates, with any that tie."""
        _, places = unroll(torch.bincount(rows))
        table = similarities.new_zeros(PREFIXES_AT_ONCE, int(places.max()) + 1)
        table = table.index_put_((rows, places), similarities)[:, : self.settings.candidates]
        best = table.topk(min(self.settings.neighbours, table.size(1)), sorted=False).values
        is_kept = (places < table.size(1)) & (similarities >= best.amin(1).index_select(0, rows))
        [kept] = is_kept.nonzero(as_tuple=True)
        return tuple(part.index_select(0, kept) for part in (rows, sessions, similarities, anchors))

    def vote(
        self, scores: Tensor, rows: Tensor, sessions: Tensor, similarities: Tensor, anchors: Tensor
    ) -> None:
        """A vote fades with the item's distance from the latest shared click."""
        voters, items, ages = self.items_of(sessions)
        distances = (ages - anchors.index_select(0, voters)).abs_()
        votes = distances.div_(-self.settings.distance_decay).exp_()
        votes *= similarities.index_select(0, voters)
        cells = (rows * self.n_items).index_select(0, voters).add_(items)
        scores.view(-1).index_fill_(0, cells, 0).index_add_(0, cells, votes)


def latest_clicks(clicks: Clicks) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct (session, item) pairs, and the age of each one's latest click."""
    sessions, items, pair_of_click = distinct_items(clicks)
    ages = torch.full_like(items, clicks.width).scatter_reduce_(
        0, pair_of_click, clicks.age, "amin"
    )
    return sessions, items, ages
