"""RepeatBlend: RNMSR's best candidates, put in a better order with counts from training.

`docs/repeatblend.md` describes it, and `training/blending.py` fits its blender.
Shapes: B sessions have K candidates each, and a candidate has F pieces of evidence.
"""

from itertools import chain
from typing import Any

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
        self.covisits = CoVisits(sessions, self.n_items)
        self.history = ItemHistory(sessions, self.n_items)
        self.blender = Blender(len(self.evidence_kinds())).requires_grad_(False)

    def shortlist(self, clicks: Clicks) -> tuple[Tensor, Shortlist]:
        """The base's log-probabilities [B, item_num], and the best of them."""
        scores = super().log_probabilities(clicks)
        best = scores[:, 1:].topk(self.candidates)
        return scores, Shortlist(best.values, best.indices + 1)

    @torch.no_grad()
    def evidence_by_kind(self, clicks: Clicks, shortlist: Shortlist) -> dict[str, list[Tensor]]:
        return {
            "confidence": shortlist.confidence(),
            "covisits": self.covisits(clicks, shortlist),
            "history": self.history(shortlist),
            "own clicks": own_clicks(clicks, shortlist),
            "similarities": similarities(self.head, clicks, shortlist),
        }

    def evidence(self, clicks: Clicks, shortlist: Shortlist) -> Tensor:
        """[B, K, F]"""
        columns = chain(*self.evidence_by_kind(clicks, shortlist).values())
        return torch.stack(torch.broadcast_tensors(*columns), 2)

    def evidence_kinds(self) -> list[str]:
        """The kind of each of the F pieces, as seen on a session of one click."""
        one = self.head.target_counts.new_ones(1)
        example = self.evidence_by_kind(as_clicks(one, one), Shortlist(one[None] - 1.0, one[None]))
        return [kind for kind, columns in example.items() for _ in columns]

    @torch.no_grad()
    def log_probabilities(self, clicks: Clicks) -> Tensor:
        """The candidates share out their probability anew, and every other item keeps its own."""
        if not self.blender.is_fitted:
            return super().log_probabilities(clicks)
        scores, shortlist = self.shortlist(clicks)
        own = shortlist.log_probabilities
        blended = (own + self.blender(self.evidence(clicks, shortlist))).log_softmax(1)
        return scores.scatter_(1, shortlist.items, blended + own.logsumexp(1, keepdim=True))
