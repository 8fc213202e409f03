"""CSRM: A Collaborative Session-based Recommendation Approach with Parallel Memory Modules.

By Wang and others. Shapes: B sessions hold N clicks in all; vectors have d dimensions.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_repeat.data.collation import Clicks
from recbole_repeat.models.base import SessionModel
from recbole_repeat.models.precision import Linear, full_precision
from recbole_repeat.models.recurrent import GRU
from recbole_repeat.models.segments import attend, last, spread
from recbole_repeat.models.storage import register_elastic_buffer
from recbole_repeat.settings.groups import ModelSettings
from recbole_repeat.settings.kinds import Share, whole


class CSRMSettings(ModelSettings):
    memory_size: int = whole(1, 1_000_000)
    neighbours: int = whole(1, 100_000)
    output_dropout: Share


class InnerMemory(nn.Module):
    """The session as a whole, and its clicks by attention. [N, d] -> [B, d], [B, d]"""

    def __init__(self, d: int) -> None:
        super().__init__()
        self.global_gru, self.local_gru = GRU(d), GRU(d)
        self.A_1, self.A_2 = Linear(d, d, bias=False), Linear(d, d, bias=False)
        self.v = Linear(d, 1, bias=False)

    def forward(self, e: Tensor, clicks: Clicks) -> tuple[Tensor, Tensor]:
        h = self.local_gru(e, clicks)
        scores = self.v(torch.sigmoid(self.A_1(h) + spread(self.A_2(last(h, clicks)), clicks)))
        return last(self.global_gru(e, clicks), clicks), attend(scores[:, 0], h, clicks)


class OuterMemory(nn.Module):
    """The latest training sessions that are most like each session, averaged. [B, d] -> [B, d]

    Only training writes to it, so a score depends on no other session that is scored.
    """

    entries: Tensor

    def __init__(self, d: int, size: int, neighbours: int) -> None:
        super().__init__()
        self.size, self.neighbours = size, neighbours
        register_elastic_buffer(self, "entries", torch.zeros(0, d))

    def forward(self, local: Tensor) -> Tensor:
        entries = self.entries
        if self.training:
            self.entries = torch.cat([entries, local.detach()])[-self.size :]
        if not len(entries):
            return local
        with torch.autocast(local.device.type, enabled=False):  # bfloat16 cosines would tie
            cosines = F.normalize(local, dim=1) @ F.normalize(entries, dim=1).T
            best, nearest = cosines.topk(min(self.neighbours, len(entries)), sorted=False)
            return F.embedding_bag(nearest, entries, mode="sum", per_sample_weights=best.softmax(1))


class CSRM(SessionModel):
    Settings = CSRMSettings

    def build(self, settings: CSRMSettings) -> None:
        d = settings.embedding_size
        self.inner = InnerMemory(d)
        self.outer = OuterMemory(d, settings.memory_size, settings.neighbours)
        self.gate = Linear(3 * d, 1, bias=False)
        self.output_dropout = nn.Dropout(settings.output_dropout)
        self.B = Linear(2 * d, d, bias=False)

    def encode(self, clicks: Clicks) -> Tensor:
        whole_session, local = self.inner(self.embed(clicks.items), clicks)
        parts = torch.stack([local, whole_session, self.outer(local)], 1)
        parts = F.layer_norm(parts, parts.shape[2:], eps=1e-10)
        share = full_precision(self.gate(parts.flatten(1))).sigmoid()
        fused = torch.lerp(parts[:, 2:], parts[:, :2], share[:, :, None])
        return self.B(self.output_dropout(fused.flatten(1)))
