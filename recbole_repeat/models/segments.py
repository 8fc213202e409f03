"""Sums, softmaxes and graph steps over sessions of different lengths, packed or in a grid.

Shapes: B sessions hold N clicks in all; vectors have d dimensions; a graph has E edges.
Sizes are read with `size(0)`, since `len` would fix them in an ONNX export.
"""

import warnings
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from recbole_repeat.data.collation import AnyEdges, Clicks, EdgeGrid, Grid
from recbole_repeat.models.precision import full_precision

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


def spread(per_session: Tensor, clicks: Clicks) -> Tensor:
    """Give each click its session's value. [B, ...] -> [N, ...]"""
    return per_session.index_select(0, clicks.session)


def last(values: Tensor, clicks: Clicks) -> Tensor:
    """The value of each session's latest click. [N, ...] -> [B, ...]"""
    return values.index_select(0, clicks.starts + clicks.lengths - 1)


class Part(NamedTuple):
    """Some of a batch's sessions, with a value for each of their clicks."""

    rows: Tensor
    clicks: Clicks
    values: Tensor

    @classmethod
    def whole(cls, clicks: Clicks, values: Tensor) -> "Part":
        return cls(torch.arange(clicks.lengths.size(0), device=values.device), clicks, values)


def divide(batch: Part, is_first: Tensor) -> tuple[Part, Part]:
    """A part that holds the marked sessions, and one that holds the others.

    A grid keeps its shape, so both of its parts hold every session.
    """
    if isinstance(batch.clicks, Grid):
        return batch, batch
    rows = [side.nonzero()[:, 0] for side in (is_first, ~is_first)]
    clicks, places = zip(*map(batch.clicks.select, rows), strict=True)
    values = permute(batch.values, torch.cat(places)).split([len(side) for side in places])
    first, second = map(Part, rows, clicks, values)
    return first, second


def permute(values: Tensor, order: Tensor) -> Tensor:
    """`values[order]`, where `order` names each row once."""
    return _Permute.apply(values, order)


def inverse(order: Tensor) -> Tensor:
    """The order that undoes this one."""
    return torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))


class _Permute(torch.autograd.Function):
    """With no row taken twice, the gradient is a lookup too, and needs no sort and no sum."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, order: Tensor) -> Tensor:
        ctx.save_for_backward(order)
        return values.index_select(0, order)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return gradients[0].index_select(0, inverse(*ctx.saved_tensors)), None


def group_sum(values: Tensor, groups: Tensor, count: int) -> Tensor:
    """Add up the values of each of `count` groups. [N, ...], [N] -> [count, ...]"""
    sums = values.new_zeros(count, *values.shape[1:])
    if not torch.compiler.is_exporting():
        return sums.index_add_(0, groups, values)
    # ONNX Runtime runs the counterpart of index_add on several threads, which loses terms.
    index = groups.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    return sums.scatter_add_(0, index, values)


def session_sum(values: Tensor, clicks: Clicks) -> Tensor:
    """[N, ...] -> [B, ...]"""
    if isinstance(clicks, Grid):
        return clicks.fold(fill_padding(values, clicks, 0)).sum(1, dtype=values.dtype)
    return group_sum(values, clicks.session, clicks.lengths.size(0))


def fill_padding(values: Tensor, clicks: Clicks, filler: float) -> Tensor:
    if not isinstance(clicks, Grid):
        return values
    return values.masked_fill(~clicks.is_click.view(-1, *[1] * (values.dim() - 1)), filler)


def session_logsumexp(scores: Tensor, clicks: Clicks) -> Tensor:
    """[N] -> [B]. A session needs one finite score."""
    scores = fill_padding(scores, clicks, -torch.inf)
    peaks = scores.new_full(clicks.lengths.shape, -torch.inf)
    peaks.scatter_reduce_(0, clicks.session, scores.detach(), "amax")
    return peaks + session_sum((scores - spread(peaks, clicks)).exp(), clicks).log()


def session_log_softmax(scores: Tensor, clicks: Clicks) -> Tensor:
    """[N] -> [N], over the clicks of each session."""
    scores = fill_padding(full_precision(scores), clicks, -torch.inf)
    return scores - spread(session_logsumexp(scores, clicks), clicks)


def session_softmax(scores: Tensor, clicks: Clicks) -> Tensor:
    return session_log_softmax(scores, clicks).exp()


def attend(scores: Tensor, values: Tensor, clicks: Clicks) -> Tensor:
    """Each session's values, averaged by the softmax of their scores. [N], [N, d] -> [B, d]"""
    return session_sum(session_softmax(scores, clicks)[:, None] * values, clicks)


@torch.no_grad()
def edge_cosines(vectors: Tensor, edges: AnyEdges) -> Tensor:
    """The cosine between the ends of each edge, which must be in order of target. -> [E]

    Long sessions have many pairs, so this takes a sparse product and gathers no [E, d] copy.
    """
    count, units = vectors.size(0), F.normalize(vectors, dim=1)
    if isinstance(edges, EdgeGrid):
        units = units.unflatten(0, edges.counts.shape[:2])
        return _exact_product(units, units.mT)
    if torch.compiler.is_exporting():  # ONNX has no sparse product
        return (units[edges.source] * units[edges.target]).sum(1)
    row_starts = torch.searchsorted(edges.target, torch.arange(count + 1, device=units.device))
    wanted = torch.sparse_csr_tensor(
        row_starts,
        edges.source,
        units.new_zeros(len(edges.source)),
        (count, count),
        check_invariants=False,
    )
    return torch.sparse.sampled_addmm(wanted, units, units.T).values()


def degrees(edges: AnyEdges, node_count: int) -> Tensor:
    """How many edges lead to each node. -> [N]"""
    if isinstance(edges, EdgeGrid):
        return edges.counts.sum(2).flatten()
    return group_sum(torch.ones_like(edges.target), edges.target, node_count)


def neighbour_mean(vectors: Tensor, edges: AnyEdges) -> Tensor:
    """For each node, the mean of the vectors that its edges bring in, or zero. [N, d] -> [N, d]"""
    counts = degrees(edges, vectors.size(0))
    if isinstance(edges, EdgeGrid):
        sums = _exact_product(edges.counts, vectors.unflatten(0, edges.counts.shape[:2]))
        return (sums.flatten(0, 1) / counts.clamp(min=1)[:, None]).to(vectors.dtype)
    if torch.compiler.is_exporting():  # ONNX would loop over the nodes
        sums = group_sum(vectors[edges.source], edges.target, vectors.size(0))
        return sums / counts.clamp(min=1)[:, None]
    sources = edges.source[edges.target.argsort(stable=True)]
    return F.embedding_bag(sources, vectors.contiguous(), counts.cumsum(0) - counts, mode="mean")


def _exact_product(left: Tensor, right: Tensor) -> Tensor:
    """The packed forms use no matrix product, and so are not rounded by mixed precision."""
    with torch.autocast(right.device.type, enabled=False):
        return left.to(right.dtype) @ right
