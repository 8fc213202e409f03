"""BPR-MF (Rendle and others), adapted to new sessions as in the GRU4Rec paper."""

import torch
from torch import Tensor

from recbole_repeat.data.collation import Clicks
from recbole_repeat.models.base import SelfFittingModel
from recbole_repeat.models.segments import session_sum
from recbole_repeat.settings.groups import EmbeddingSettings
from recbole_repeat.settings.kinds import NotNegative, Positive, whole

CLICKS_AT_ONCE = 512
START_RANGE = 0.05


class BPRSettings(EmbeddingSettings):
    passes: int = whole(1, 10_000)
    step_size: Positive
    penalty: NotNegative


class BPR(SelfFittingModel):
    """Each training session is a user. A new session is the mean of its items' factors."""

    Settings = BPRSettings
    recipes = ("own",)
    factors: Tensor

    def fit(self, sessions: Clicks, settings: BPRSettings) -> None:
        users, factors = (
            torch.empty(rows, settings.embedding_size).uniform_(-START_RANGE, START_RANGE)
            for rows in (len(sessions.lengths), self.n_items)
        )
        step, penalty = settings.step_size, settings.penalty
        for _ in range(settings.passes):
            for chosen in torch.randperm(len(sessions.items)).split(CLICKS_AT_ONCE):
                user, clicked = sessions.session[chosen], sessions.items[chosen]
                other = torch.randint_like(clicked, 1, self.n_items)
                u = users.index_select(0, user)
                v_p, v_n = factors.index_select(0, clicked), factors.index_select(0, other)
                error = torch.sigmoid((u * (v_n - v_p)).sum(1, keepdim=True))
                users.index_add_(0, user, error * (v_p - v_n) - penalty * u, alpha=step)
                factors.index_add_(0, clicked, error * u - penalty * v_p, alpha=step)
                factors.index_add_(0, other, -error * u - penalty * v_n, alpha=step)
        if not factors.isfinite().all():
            raise FloatingPointError("BPR's factors diverged; try a lower step_size")
        self.register_buffer("factors", factors)

    def scores(self, clicks: Clicks) -> Tensor:
        means = session_sum(self.factors[clicks.items], clicks) / clicks.lengths[:, None]
        return means @ self.factors.T
