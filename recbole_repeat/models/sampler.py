"""The items of a sampled softmax."""

import torch
from torch import Tensor, nn

from recbole_repeat.data.collation import wants_fixed_shapes
from recbole_repeat.models.precision import IMPOSSIBLE

SAMPLING_POWER = 0.75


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
        both, is_fixed = torch.cat([targets, drawn]), wants_fixed_shapes(targets)
        candidates = both.sort().values if is_fixed else both.unique()
        no_target = (1 - self.target_shares[candidates]) ** len(targets)
        offsets = -torch.log1p(-no_target * (1 - self.chances[candidates])).float()
        if is_fixed:  # an item counts only at its first place
            offsets[1:].masked_fill_(candidates.diff() == 0, IMPOSSIBLE)
        return candidates, offsets
