"""The item embeddings, and the softmax over the catalogue that every model ends in.

Shapes: B sessions, C candidate items, d dimensions.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from recbole_repeat.models.precision import (
    for_product,
    full_precision,
    large_product,
    product_dtype,
)
from recbole_repeat.settings.groups import HeadSettings

# Softmax turns this into exactly zero, yet a row with nothing else in it does not become NaN.
IMPOSSIBLE = -1e30
SAMPLING_POWER = 0.75
BITS = 1 / math.log(2)  # in one nat
# The logits of this many items stay in the processor's cache between passes.
ITEMS_AT_ONCE = 6144


class Excluded(NamedTuple):
    """Items that a session's softmax leaves out, as distinct (row, item) pairs."""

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
        rows, items = excluded or (targets[:0], targets[:0])
        columns = torch.searchsorted(candidates, items).clamp(max=len(candidates) - 1)
        is_candidate = candidates[columns] == items
        rows, columns = rows[is_candidate], columns[is_candidate]

        # The targets' logits and the excluded ones come from one lookup, for a cheap backward pass.
        pair_rows = torch.cat([torch.arange(len(targets), device=targets.device), rows])
        pair_columns = torch.cat([torch.searchsorted(candidates, targets), columns])
        products = queries.index_select(0, pair_rows) * self.embed(candidates[pair_columns])
        target_logits, excluded_logits = products.sum(1).split([len(targets), len(rows)])
        # A drawn item stands for many, but a row's target is always there and stands for itself.
        others = log_partition(queries, blocks, offsets, pair_rows, pair_columns)
        if not self.settings.label_smoothing:
            return torch.logaddexp(target_logits, others) - target_logits

        # Smoothing needs the mean logit, which is linear and so needs no [B, C] matrix.
        logit_sums = (queries * sum(block.sum(0) for block in blocks)).sum(1)
        allowed = len(candidates) - torch.bincount(rows, minlength=len(targets))
        mean_logits = logit_sums.index_add(0, rows, -excluded_logits) / allowed
        wanted = torch.lerp(target_logits, mean_logits, self.settings.label_smoothing)
        return torch.logaddexp(target_logits, others) - wanted

    def candidates(self, targets: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The softmax's items in rising order, what their logits get added, and their vectors."""
        table = self.item_embedding.weight
        if self.sampler is not None and self.training:
            items, offsets = self.sampler(targets)
            blocks = self.item_embedding(items).split(ITEMS_AT_ONCE)
        else:
            items = torch.arange(1, len(table), device=table.device)
            offsets = table.new_zeros(len(items))
            # One split, with the padding row as a part, since a slice would copy its gradient.
            blocks = table.split([1, *map(len, items.split(ITEMS_AT_ONCE))])[1:]
        return items, offsets, [self.normalise(block) for block in blocks]


class CandidateSampler(nn.Module):
    """Draws the items that stand in for the catalogue in one training step.

    The items lie along a line, each as long as its chance, and a comb with one tooth for each
    draw falls on it at random. No rare item is drawn twice, and the draws come out sorted.
    """

    target_shares: Tensor
    chances: Tensor
    bounds: Tensor

    def __init__(self, target_counts: Tensor, sample_size: int) -> None:
        super().__init__()
        self.sample_size = sample_size
        counts = target_counts.double()
        # One is added so that an item that is never a target still learns to score low.
        weights = (counts + 1) ** SAMPLING_POWER
        weights[0] = 0
        lengths = sample_size * weights / weights.sum()
        self.register_buffer("target_shares", counts / (counts.sum() + 1), persistent=False)
        self.register_buffer("chances", lengths.clamp(max=1), persistent=False)
        self.register_buffer("bounds", lengths.cumsum(0)[:-1], persistent=False)

    def forward(self, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The targets and a sample, sorted [C], and minus the log of each one's chance to be in."""
        shift = torch.rand(1, dtype=self.bounds.dtype, device=targets.device)
        teeth = torch.arange(self.sample_size, device=targets.device) + shift
        drawn = torch.searchsorted(self.bounds, teeth, right=True)
        candidates = torch.cat([targets, drawn]).unique()
        no_target = (1 - self.target_shares[candidates]) ** len(targets)
        return candidates, -torch.log1p(-no_target * (1 - self.chances[candidates])).float()


def cross_entropy(queries: Tensor, table: nn.Embedding, targets: Tensor) -> Tensor:
    """`F.cross_entropy` of `queries @ table.weight.T`, in a third of its time on a CPU."""
    blocks, none = table.weight.split(ITEMS_AT_ONCE), targets[:0]
    totals = log_partition(queries, blocks, queries.new_zeros(len(table.weight)), none, none)
    return (totals - (queries * table(targets)).sum(1)).mean()


def log_partition(
    queries: Tensor, blocks: Sequence[Tensor], offsets: Tensor, rows: Tensor, columns: Tensor
) -> Tensor:
    """The logsumexp of `queries @ cat(blocks).T + offsets`, leaving out (rows, columns). -> [B]"""
    dtype, parts = product_dtype(queries), []
    # In bits, since a CPU raises 2 to a power in a fraction of the time that it takes for e.
    all_queries, offsets = for_product(queries * BITS, dtype), offsets * BITS
    for number, block_offsets in enumerate(offsets.split(ITEMS_AT_ONCE)):
        here = columns // ITEMS_AT_ONCE == number
        operands = for_product(blocks[number], dtype), for_product(block_offsets, dtype, IMPOSSIBLE)
        left_out = rows[here], columns[here] % ITEMS_AT_ONCE
        parts.append(_LogPartition.apply(all_queries, *operands, *left_out) / BITS)
    return reduce(torch.logaddexp, parts)[: len(queries)]


class _LogPartition(torch.autograd.Function):
    """In base 2. The gradient is the softmax, so the backward pass is two products and no more."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, vectors: Tensor, offsets: Tensor, rows: Tensor, columns: Tensor
    ) -> Tensor:
        logits = large_product(queries, vectors.T, offsets)
        logits[rows, columns] = IMPOSSIBLE
        peaks = logits.amax(1, keepdim=True)
        powers = logits.sub_(peaks).exp2_()
        totals = full_precision(powers.sum(1, dtype=powers.dtype))
        ctx.save_for_backward(queries, vectors, powers, totals)
        return peaks[:, 0] + totals.log2()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        queries, vectors, powers, totals = ctx.saved_tensors
        weights = (gradients[0] / totals)[:, None]
        to_vectors = large_product(powers.T, (weights * queries).to(powers.dtype))
        return weights * large_product(powers, vectors), to_vectors, None, None, None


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
