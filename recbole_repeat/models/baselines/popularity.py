"""POP and S-POP: the most clicked items, overall or in the session."""

from typing import Any

import torch
from torch import Tensor

from recbole_repeat.data.collation import Clicks
from recbole_repeat.models.base import SelfFittingModel


class Pop(SelfFittingModel):
    """An item scores its training clicks, scaled to below 1."""

    click_counts: Tensor

    def fit(self, sessions: Clicks, settings: Any) -> None:
        self.register_buffer("click_counts", torch.bincount(sessions.items, minlength=self.n_items))

    def popularity(self, clicks: Clicks, shift: float = 0) -> Tensor:
        """[B, item_num]"""
        shares = self.click_counts / (self.click_counts.max() + 1)
        return (shares + shift).repeat(len(clicks.lengths), 1)

    def scores(self, clicks: Clicks) -> Tensor:
        return self.popularity(clicks)


class SPop(Pop):
    """An item scores its clicks in the session. Popularity breaks ties and fills the list."""

    def scores(self, clicks: Clicks) -> Tensor:
        scores = self.popularity(clicks)
        ones = scores.new_ones(len(clicks.items))
        return scores.index_put_((clicks.session, clicks.items), ones, accumulate=True)
