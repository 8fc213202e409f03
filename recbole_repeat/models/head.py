"""The item embeddings, and the softmax over the catalogue that every model ends in.

Shapes: B sessions, C candidate items, d dimensions.
"""

from collections import Counter
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import wants_fixed_shapes
from recbole_repeat.models.precision import IMPOSSIBLE, full_precision, large_product
from recbole_repeat.models.sampler import CandidateSampler
from recbole_repeat.models.segments import group_sum
from recbole_repeat.models.softmax import block_size, log_partition
from recbole_repeat.settings.groups import HeadSettings


class Excluded(NamedTuple):
    """Items that a session's softmax leaves out, as (row, item) pairs. Only padding may recur."""

    rows: Tensor
    items: Tensor


class ScoringHead(nn.Module):
    target_counts: Tensor

    def __init__(self, settings: HeadSettings, item_num: int, counter: Counter[int]) -> None:
        super().__init__()
        self.settings = settings
        self.item_embedding = nn.Embedding(item_num, settings.embedding_size)
        counts = torch.zeros(item_num, dtype=torch.long)
        counts[list(counter)] = torch.tensor(list(counter.values()), dtype=torch.long)
        self.register_buffer("target_counts", counts)
        # A sample that holds most of the catalogue would be less exact and no faster.
        is_sampled = settings.softmax == "sampled" and item_num > 1.5 * settings.sample_size
        self.sampler = CandidateSampler(counts, settings.sample_size) if is_sampled else None
        self._catalogue: tuple[tuple[int, int], Tensor] | None = None

    def fully_scored_table(self) -> nn.Embedding | None:
        return self.item_embedding if self.sampler is None else None

    def embed(self, items: Tensor) -> Tensor:
        return self.normalise(self.item_embedding(items))

    def normalise(self, vectors: Tensor) -> Tensor:
        return unit_length(vectors) if self.settings.score == "cosine" else vectors

    def queries(self, sessions: Tensor) -> Tensor:
        """Session vectors, made such that a dot product with `embed` gives the logit."""
        scale = self.settings.cosine_scale if self.settings.score == "cosine" else 1
        return scale * self.normalise(full_precision(sessions))

    def catalogue(self) -> Tensor:
        """Every item's `embed`, as columns, kept until the weights change. [d, item_num]"""
        table = self.item_embedding.weight
        if torch.compiler.is_exporting():
            return self.normalise(table).T
        version = (table.data_ptr(), table._version)
        if self._catalogue is None or self._catalogue[0] != version:
            self._catalogue = (version, self.normalise(table).T.contiguous())
        return self._catalogue[1]

    @torch.no_grad()
    def log_probabilities(self, sessions: Tensor, excluded: Excluded | None = None) -> Tensor:
        """The log-softmax over the whole catalogue. [B, d] -> [B, item_num]"""
        logits = large_product(self.queries(sessions), self.catalogue())
        logits[:, 0] = IMPOSSIBLE
        if excluded is not None:
            logits[excluded] = IMPOSSIBLE
        return torch.log_softmax(logits, 1, out=logits)

    def losses(self, sessions: Tensor, targets: Tensor, excluded: Excluded | None = None) -> Tensor:
        """The smoothed cross-entropy of each target, sampled if the settings say so. -> [B]"""
        self._catalogue = None  # A fused optimiser changes the weights and not their version.
        queries = self.queries(sessions)
        candidates, offsets, blocks = self.candidates(targets)
        target_columns = torch.searchsorted(candidates, targets)
        rows, items = excluded or (targets[:0], targets[:0])
        columns = torch.searchsorted(candidates, items).clamp(max=len(candidates) - 1)
        is_candidate = candidates[columns] == items
        if wants_fixed_shapes(rows):  # a pair that is not needed leaves out the target again
            columns = columns.where(is_candidate, target_columns[rows])
        else:
            [kept] = is_candidate.nonzero(as_tuple=True)
            rows, columns, is_candidate = rows[kept], columns[kept], is_candidate[kept]

        # The targets' logits and the excluded ones come from one lookup, for a cheap backward pass.
        pair_rows = torch.cat([torch.arange(len(targets), device=targets.device), rows])
        pair_columns = torch.cat([target_columns, columns])
        products = queries.index_select(0, pair_rows) * self.embed(candidates[pair_columns])
        target_logits, excluded_logits = products.sum(1).split([len(targets), len(rows)])
        # A drawn item stands for many, but a row's target is always there and stands for itself.
        others = log_partition(queries, blocks, offsets, pair_rows, pair_columns)
        if not self.settings.label_smoothing:
            return torch.logaddexp(target_logits, others) - target_logits

        # Smoothing needs the mean logit, which is linear and so needs no [B, C] matrix.
        logit_sums = (queries * sum(block.sum(0) for block in blocks)).sum(1)
        allowed = (offsets > IMPOSSIBLE).sum() - group_sum(is_candidate.long(), rows, len(targets))
        logit_sums = logit_sums.index_add(0, rows, -excluded_logits * is_candidate)
        mean_logits = logit_sums / allowed.clamp(min=1)
        wanted = torch.lerp(target_logits, mean_logits, self.settings.label_smoothing)
        return torch.logaddexp(target_logits, others) - wanted

    def candidates(self, targets: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The softmax's items in rising order, what their logits get added, and their vectors."""
        table = self.item_embedding.weight
        if self.sampler is not None and self.training:
            items, offsets = self.sampler(targets)
            vectors = self.item_embedding(items)
            if wants_fixed_shapes(items):  # so that the mean logit counts no item twice
                vectors = vectors.where(offsets[:, None] > IMPOSSIBLE, 0)
            blocks = vectors.split(block_size(items))
        else:
            items = torch.arange(1, len(table), device=table.device)
            offsets = table.new_zeros(len(items))
            # One split, with the padding row as a part, since a slice would copy its gradient.
            blocks = table.split([1, *map(len, items.split(block_size(items)))])[1:]
        return items, offsets, [self.normalise(block) for block in blocks]


def unit_length(vectors: Tensor) -> Tensor:
    return _UnitLength.apply(vectors)


class _UnitLength(torch.autograd.Function):
    """`F.normalize`, with a backward pass that makes a third as many passes over the rows."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> Tensor:
        scales = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True).clamp(min=1e-12) ** -1
        units = vectors * scales
        ctx.save_for_backward(units, scales)
        return units

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        units, scales = ctx.saved_tensors
        result = gradients[0] * units
        along = result.sum(-1, keepdim=True)
        return torch.addcmul(gradients[0], units, along, value=-1, out=result).mul_(scales)
