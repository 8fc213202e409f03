"""FPMC (Rendle and others) without its user term, as the session papers use it."""

from torch import Tensor, nn

from recbole_repeat.data.collation import Clicks
from recbole_repeat.models.base import SessionModel
from recbole_repeat.models.segments import last
from recbole_repeat.settings.groups import ModelSettings


class FPMC(SessionModel):
    """The latest click's outgoing vector meets each item's incoming one, which the head holds."""

    def build(self, settings: ModelSettings) -> None:
        self.outgoing = nn.Embedding(self.n_items, settings.embedding_size)

    def encode(self, clicks: Clicks) -> Tensor:
        return self.dropout(self.outgoing(last(clicks.items, clicks)))

    def use_sparse_gradients(self) -> None:
        super().use_sparse_gradients()
        self.outgoing.sparse = self.head.sampler is not None
