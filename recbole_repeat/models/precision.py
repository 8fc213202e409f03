"""Fast matrix products for batches whose number of clicks changes at every step.

On a CPU, each new shape of a oneDNN product compiles a kernel, which takes longer than ten
products and holds on to 0.7 MB. Rounding the number of rows up leaves a handful of shapes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from recbole_repeat.data.collation import wants_fixed_shapes

# Softmax turns this into exactly zero, yet a row with nothing else in it does not become NaN.
IMPOSSIBLE = -1e30
FEWEST_ROWS_TO_CAST = 96


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if product_dtype(input) != torch.bfloat16:
            return super().forward(input)
        return super().forward(for_product(input, torch.bfloat16))[: len(input)]


class Multiplier:
    """Multiplies many batches by one matrix: in `dtype`, unless a batch is too small to gain."""

    def __init__(self, matrix: Tensor, dtype: torch.dtype) -> None:
        self.matrix, self.cast = matrix, matrix.to(dtype)

    def add(self, start: Tensor, rows: Tensor, out: Tensor) -> None:
        """Writes `start + rows @ matrix`."""
        if len(rows) < FEWEST_ROWS_TO_CAST or self.cast is self.matrix:
            torch.addmm(start, rows, self.matrix, out=out)
        else:
            torch.add(start, (for_product(rows, self.cast.dtype) @ self.cast)[: len(rows)], out=out)


def product_dtype(values: Tensor) -> torch.dtype:
    """The type in which a matrix product would run just now."""
    device = values.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else values.dtype


def for_product(values: Tensor, dtype: torch.dtype, filler: float = 0) -> Tensor:
    """Cast, and add up to an eighth more rows of `filler`."""
    values = values.to(dtype)
    extra_rows = -len(values) % (1 << max(len(values).bit_length() - 4, 3))
    if not extra_rows or wants_fixed_shapes(values):
        return values
    return F.pad(values, (0, 0) * (values.dim() - 1) + (0, extra_rows), value=filler)


def large_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias`, where one size is that of a catalogue. It has no gradient."""
    suits_onednn = not torch.compiler.is_exporting() and left.is_cpu and min(left.shape) >= 8
    if suits_onednn and left.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # PyTorch gives float32 products to MKL, which takes twice as long on AMD processors.
        return torch.ops.mkldnn._linear_pointwise(left, right.T, bias, "none", [], "")
    return left @ right if bias is None else torch.addmm(bias, left, right)


def full_precision(values: Tensor) -> Tensor:
    """Undo mixed precision, which is too coarse for probabilities and running states."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
