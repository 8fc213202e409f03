"""Item-KNN as the GRU4Rec paper uses it (Hidasi and others): items seen with the latest click."""

import torch
from scipy.sparse import csr_array
from torch import Tensor

from recbole_repeat.data.collation import Clicks
from recbole_repeat.data.ragged import best_of_each
from recbole_repeat.models.baselines.popularity import Pop
from recbole_repeat.models.segments import last
from recbole_repeat.models.storage import Index
from recbole_repeat.settings.kinds import NotNegative, Settings, number, whole

ITEMS_AT_ONCE = 1024  # bounds the pairs that are held before the best are kept


class ItemKNNSettings(Settings):
    neighbours: int = whole(1, 100_000)
    shrink: NotNegative
    alpha: float = number(0, 1)


class ItemKNN(Pop):
    """After i, j scores c_ij / ((n_i + shrink)^alpha (n_j + shrink)^(1 - alpha)).

    n counts clicks, and c counts pairs of clicks in one session. Popularity fills the list.
    """

    Settings = ItemKNNSettings

    def fit(self, sessions: Clicks, settings: ItemKNNSettings) -> None:
        super().fit(sessions, settings)
        places = (sessions.items.numpy(), sessions.session.numpy())
        shape = (self.n_items, len(sessions.lengths))
        by_item = csr_array((torch.ones(len(sessions.items)).numpy(), places), shape=shape)
        by_session, n = by_item.T.tocsr(), self.click_counts + settings.shrink

        blocks = []
        for first in range(0, self.n_items, ITEMS_AT_ONCE):
            pairs = (by_item[first : first + ITEMS_AT_ONCE] @ by_session).sorted_indices().tocoo()
            i, j, c = map(torch.from_numpy, (pairs.row + first, pairs.col, pairs.data))
            i, j, c = (column[i != j] for column in (i.long(), j, c))
            similarity = c / (n[i] ** settings.alpha * n[j] ** (1 - settings.alpha))
            best, _ = best_of_each(i, similarity, settings.neighbours)
            blocks.append((i[best], j[best], similarity[best]))
        self.neighbours = Index(self.n_items, *map(torch.cat, zip(*blocks, strict=True)))

    def scores(self, clicks: Clicks) -> Tensor:
        rows, items, similarities = self.neighbours(last(clicks.items, clicks))
        return self.popularity(clicks, shift=-1).index_put_((rows, items), similarities)
