"""Gated recurrent units over sessions of different lengths.

Shapes: B sessions hold N clicks in all; vectors have d dimensions.
"""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import Clicks, Grid
from recbole_repeat.models.precision import (
    Linear,
    Multiplier,
    for_product,
    full_precision,
    product_dtype,
)
from recbole_repeat.models.segments import inverse, permute

# The weights are rearranged for each call, so they cannot be stored as cuDNN would like.
warnings.filterwarnings("ignore", "RNN module weights are not part", module=__name__)


class GRU(nn.Module):
    """The arithmetic of `nn.GRU`, with `update` the share of the state that a click replaces.

    A GRU made with `own_update=False` has no update gate, and is given each click's share.
    """

    def __init__(self, d: int, own_update: bool = True, backwards: bool = False) -> None:
        super().__init__()
        self.backwards = backwards
        gates = 3 if own_update else 2  # candidate, reset, update
        self.from_input = Linear(d, gates * d)
        self.from_state = Linear(d, gates * d)

    def forward(self, inputs: Tensor, clicks: Clicks, update: Tensor | None = None) -> Tensor:
        """The state after each click. [N, d] and, if given, [N] -> [N, d]"""
        steps = clicks.age if self.backwards else clicks.position
        if torch.compiler.is_exporting() or isinstance(clicks, Grid):
            return self.as_standard_gru(inputs, clicks, steps, update)
        # Longest sessions first, so that those still running at a step are a leading slice.
        rank = clicks.lengths.argsort(descending=True, stable=True).argsort()
        sizes = torch.bincount(steps)
        slots = (sizes.cumsum(0) - sizes)[steps] + rank[clicks.session]
        order = inverse(slots)

        driven = self.from_input(permute(inputs.to(product_dtype(inputs)), order))
        weight, bias = self.from_state.weight, self.from_state.bias
        given = None if update is None else update[order, None]
        return permute(_Recurrence.apply(driven, weight, bias, given, sizes.tolist()), slots)

    def as_standard_gru(
        self, inputs: Tensor, clicks: Clicks, steps: Tensor, update: Tensor | None
    ) -> Tensor:
        """The same on padded sessions, through the GRU of ONNX or of cuDNN.

        Theirs has a keep gate, which is 1 - update. ONNX puts it first, and cuDNN second.
        """
        d, rows, is_onnx = inputs.size(1), clicks.lengths.size(0), torch.compiler.is_exporting()

        def in_order(candidate: Tensor, reset: Tensor, keep: Tensor) -> Tensor:
            return torch.cat([keep, reset, candidate] if is_onnx else [reset, keep, candidate])

        def arrange(part: Tensor) -> Tensor:
            candidate, reset, *own_update = part.split(d)
            return in_order(candidate, reset, -own_update[0] if own_update else 0 * reset)

        W, R = arrange(self.from_input.weight), arrange(self.from_state.weight)
        biases = [arrange(self.from_input.bias), arrange(self.from_state.bias)]
        inputs = full_precision(inputs)
        if update is not None:  # One more input drives the keep gate, and that alone.
            inputs = torch.cat([inputs, -update.logit(eps=1e-7)[:, None]], 1)
            zeros = W.new_zeros(d, 1)
            W = torch.cat([W, in_order(zeros, zeros, zeros + 1)], 1)
        padded = inputs.new_zeros(clicks.width, rows, inputs.size(1))
        padded[steps, clicks.session] = inputs
        run = _onnx_gru if is_onnx else _torch_gru
        return run(padded, W, R, biases)[steps, clicks.session]


def _onnx_gru(padded: Tensor, W: Tensor, R: Tensor, biases: list[Tensor]) -> Tensor:
    return torch.onnx.ops.symbolic(
        "::GRU",
        [padded, W[None], R[None], torch.cat(biases)[None]],
        {"hidden_size": R.size(1), "linear_before_reset": 1},
        dtype=padded.dtype,
        shape=[padded.size(0), 1, padded.size(1), R.size(1)],
    )[:, 0]


def _torch_gru(padded: Tensor, W: Tensor, R: Tensor, biases: list[Tensor]) -> Tensor:
    start = padded.new_zeros(1, padded.size(1), R.size(1))
    with torch.autocast(padded.device.type, enabled=False):  # it would run cuDNN in float16
        return torch.gru(
            padded,
            start,
            [W, R, *biases],
            has_biases=True,
            num_layers=1,
            dropout=0.0,
            train=True,
            bidirectional=False,
            batch_first=False,
        )[0]


class _Recurrence(torch.autograd.Function):
    """Late steps hold a few sessions, so the cost is the number of operations in a step.

    Autograd would run about twenty in each backward step. Working out the local derivatives for
    all steps at once leaves three.
    """

    @staticmethod
    def forward(
        ctx: Any,
        driven: Tensor,
        weight: Tensor,
        bias: Tensor,
        given: Tensor | None,
        sizes: list[int],
    ) -> Tensor:
        d = weight.size(1)
        gates = driven.to(weight.dtype, copy=True)
        echoes, states = torch.empty_like(gates), gates.new_empty(len(gates), d)
        times_weight = Multiplier(weight.T, driven.dtype)
        update = gates[:, 2 * d :] if given is None else given
        parts = [echoes, echoes[:, :d], echoes[:, d:], gates[:, :d], gates[:, d:]]
        parts += [gates[:, d : 2 * d], update, states]
        state, previous = gates.new_zeros(sizes[0], d), []
        for echo, to_candidate, to_gates, candidate, both_gates, reset, share, result in zip(
            *(part.split(sizes) for part in parts), strict=True
        ):
            state = state[: len(echo)]
            previous.append(state)
            times_weight.add(bias, state, out=echo)
            both_gates.add_(to_gates).sigmoid_()
            # This is tanh, for which PyTorch's float32 kernel takes five times as long.
            candidate.addcmul_(reset, to_candidate).mul_(2).sigmoid_().mul_(2).sub_(1)
            state = torch.lerp(state, candidate, share, out=result)
        ctx.sizes, ctx.is_given, ctx.dtype = sizes, given is not None, driven.dtype
        ctx.save_for_backward(weight, torch.cat(previous), gates, echoes[:, :d], update)
        return states

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        weight, previous, gates, to_candidate, update = ctx.saved_tensors
        d = weight.size(1)
        candidate, reset = gates[:, :d], gates[:, d : 2 * d]
        change, kept = candidate - previous, 1 - update
        by_candidate = update * (1 - candidate.square())
        slopes = [by_candidate * reset, by_candidate * to_candidate * reset * (1 - reset)]
        if not ctx.is_given:
            slopes.append(change * update * kept)

        to_states = gradients[0].clone(memory_format=torch.contiguous_format)
        to_echoes = torch.stack(slopes, 1)
        steps = [part.split(ctx.sizes) for part in (to_states, to_echoes, kept)]
        times_weight = Multiplier(weight, ctx.dtype)
        for step in reversed(range(len(ctx.sizes))):
            to_state, to_echo, keep = (part[step] for part in steps)
            to_echo.mul_(to_state[:, None])
            if step:
                to_earlier = steps[0][step - 1][: len(to_state)]
                to_earlier.addcmul_(to_state, keep)
                times_weight.add(to_earlier, to_echo.flatten(1), out=to_earlier)

        to_echoes = to_echoes.flatten(1).to(ctx.dtype)
        to_driven = torch.cat([(to_states * by_candidate).to(ctx.dtype), to_echoes[:, d:]], 1)
        to_given = (to_states * change).sum(1, keepdim=True) if ctx.is_given else None
        to_weight = for_product(to_echoes, ctx.dtype).T @ for_product(previous, ctx.dtype)
        return to_driven, to_weight, to_echoes.sum(0), to_given, None
