"""Fast matrix products for batches whose number of clicks changes at every step.

On a CPU, each new shape of a bfloat16 product compiles a kernel, which takes longer than ten
products and holds on to 0.7 MB. Rounding the number of rows up leaves a handful of shapes.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
    """Cast, and in bfloat16 add up to an eighth more rows of `filler`."""
    values = values.to(dtype)
    extra_rows = -len(values) % (1 << max(len(values).bit_length() - 4, 3))
    if dtype != torch.bfloat16 or not extra_rows:
        return values
    return F.pad(values, (0, 0) * (values.dim() - 1) + (0, extra_rows), value=filler)


def scoring_product(queries: Tensor, catalogue: Tensor) -> Tensor:
    """`queries @ catalogue`, in full precision and with no gradient."""
    suits_onednn = not torch.compiler.is_exporting() and queries.is_cpu and len(queries) >= 8
    if suits_onednn and queries.dtype == torch.float32 and torch.backends.mkldnn.is_available():
        # PyTorch gives float32 products to MKL, which takes three times as long on AMD processors.
        return torch.ops.mkldnn._linear_pointwise(queries, catalogue.T, None, "none", [], "")
    return queries @ catalogue


def full_precision(values: Tensor) -> Tensor:
    """Undo mixed precision, which is too coarse for probabilities and running states."""
    return values.to(torch.promote_types(values.dtype, torch.float32))
