"""RepeatBlend: RNMSR's best candidates, put in a better order with counts from training.

`docs/repeatblend.md` describes it, and `training/blending.py` fits its blender.
Shapes: B sessions have K candidates each, and a candidate has F pieces of evidence.
"""

from typing import Any, Literal

import torch
from recbole.config import Config
from torch import Tensor, nn

from recbole_repeat.data.collation import Clicks
from recbole_repeat.data.ragged import as_clicks
from recbole_repeat.models.base import training_sessions
from recbole_repeat.models.evidence import (
    CoVisits,
    ItemHistory,
    Shortlist,
    own_clicks,
    similarities,
)
from recbole_repeat.models.rnmsr import RNMSR, RNMSRSettings
from recbole_repeat.settings.kinds import whole


class RepeatBlendSettings(RNMSRSettings):
    variant: Literal["full", "no-covisits", "no-history", "no-session", "no-similarity"]  # type: ignore[assignment]
    candidates: int = whole(2, 500)


class Blender(nn.Module):
    """What to add to each candidate's log-probability. [B, K, F] -> [B, K]"""

    is_fitted: Tensor
    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("is_fitted", torch.tensor(False))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))
        hidden = [nn.Linear(width, 64), nn.SiLU(), nn.Linear(64, 32), nn.SiLU()]
        self.layers = nn.Sequential(*hidden, output := nn.Linear(32, 1, bias=False))
        nn.init.zeros_(output.weight)  # it starts by agreeing with the base

    def forward(self, evidence: Tensor) -> Tensor:
        return self.layers((evidence - self.mean) / self.spread).squeeze(2)


class RepeatBlend(RNMSR):
    """Trains as RNMSR does, and scores as RNMSR does until it has a fitted blender."""

    Settings = RepeatBlendSettings
    is_exportable = False

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        settings, sessions = RepeatBlendSettings.pick(config), training_sessions(config, dataset)
        self.candidates = min(settings.candidates, self.n_items - 1)
        self.variant = settings.variant
        if self.variant != "no-covisits":
            self.covisits = CoVisits(sessions, self.n_items)
        if self.variant != "no-history":
            self.history = ItemHistory(sessions, self.n_items)
        one = torch.tensor([1])
        width = self.evidence(as_clicks(one, one), Shortlist(torch.zeros(1, 1), one[None])).size(2)
        self.blender = Blender(width).requires_grad_(False)

    def shortlist(self, clicks: Clicks) -> tuple[Tensor, Shortlist]:
        """The base's log-probabilities [B, item_num], and the best of them."""
        scores = super().log_probabilities(clicks)
        best = scores[:, 1:].topk(self.candidates)
        return scores, Shortlist(best.values, best.indices + 1)

    @torch.no_grad()
    def evidence(self, clicks: Clicks, shortlist: Shortlist) -> Tensor:
        """[B, K, F]"""
        columns = shortlist.confidence()
        if self.variant != "no-covisits":
            columns += self.covisits(clicks, shortlist)
        if self.variant != "no-history":
            columns += self.history(clicks, shortlist)
        if self.variant != "no-session":
            columns += own_clicks(clicks, shortlist)
        if self.variant != "no-similarity":
            columns += similarities(self.head, clicks, shortlist)
        return torch.stack(torch.broadcast_tensors(*columns), 2)

    @torch.no_grad()
    def log_probabilities(self, clicks: Clicks) -> Tensor:
        """The candidates share out their probability anew, and every other item keeps its own."""
        if not self.blender.is_fitted:
            return super().log_probabilities(clicks)
        scores, shortlist = self.shortlist(clicks)
        own = shortlist.log_probabilities
        blended = (own + self.blender(self.evidence(clicks, shortlist))).log_softmax(1)
        return scores.scatter_(1, shortlist.items, blended + own.logsumexp(1, keepdim=True))
