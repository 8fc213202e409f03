"""The denominator of a softmax over many items, which is most of a training step's work.

Shapes: B sessions, C candidate items, d dimensions.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import wants_fixed_shapes
from recbole_repeat.models.precision import (
    IMPOSSIBLE,
    for_product,
    full_precision,
    large_product,
    product_dtype,
)

BITS = 1 / math.log(2)  # in one nat
# The logits of this many items stay in the processor's cache between passes.
ITEMS_AT_ONCE = 6144


def block_size(items: Tensor) -> int:
    return len(items) if wants_fixed_shapes(items) else ITEMS_AT_ONCE


def cross_entropy(queries: Tensor, table: nn.Embedding, targets: Tensor) -> Tensor:
    """`F.cross_entropy` of `queries @ table.weight.T`, but faster on a CPU."""
    queries, none = full_precision(queries), targets[:0]
    blocks = table.weight.split(block_size(table.weight))
    offsets = queries.new_zeros(table.num_embeddings)
    # The target's logit is worked out twice, and the two must cancel.
    with torch.autocast(queries.device.type, enabled=False):
        totals = log_partition(queries, blocks, offsets, none, none)
    return (totals - (queries * table(targets)).sum(1)).mean()


def log_partition(
    queries: Tensor, blocks: Sequence[Tensor], offsets: Tensor, rows: Tensor, columns: Tensor
) -> Tensor:
    """The logsumexp of `queries @ cat(blocks).T + offsets`, leaving out (rows, columns). -> [B]"""
    dtype, parts = product_dtype(queries), []
    # In bits, since a CPU raises 2 to a power in a fraction of the time that it takes for e.
    all_queries, offsets = for_product(queries * BITS, dtype), offsets * BITS
    size = len(blocks[0])
    for number, block_offsets in enumerate(offsets.split(size)):
        here = slice(None) if len(blocks) == 1 else columns // size == number
        operands = for_product(blocks[number], dtype), for_product(block_offsets, dtype, IMPOSSIBLE)
        left_out = rows[here], columns[here] % size
        parts.append(_LogPartition.apply(all_queries, *operands, *left_out) / BITS)
    return reduce(torch.logaddexp, parts)[: len(queries)]


class _LogPartition(torch.autograd.Function):
    """In base 2. The gradient is the softmax, so the backward pass is two products and no more."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, vectors: Tensor, offsets: Tensor, rows: Tensor, columns: Tensor
    ) -> Tensor:
        logits = large_product(queries, vectors.T, offsets)
        logits.view(-1).index_fill_(0, rows * logits.size(1) + columns, IMPOSSIBLE)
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
