"""RNMSR's repeat patterns: the shape of a session's latest clicks, with the items taken out."""

import torch
from torch import Tensor

from recbole_repeat.data.collation import Clicks, first_columns

PATTERN_WINDOW = 6


def repeat_patterns(clicks: Clicks) -> Tensor:
    """RNMSR eq. 1 and 2 over the last six clicks, as digits: a, b, c, a, c is 12313. [B]"""
    places, exists = clicks.latest(PATTERN_WINDOW)
    window = clicks.items[places] * exists
    first_seen = first_columns(window)
    columns = torch.arange(PATTERN_WINDOW, device=window.device)
    distinct_so_far = ((first_seen == columns) & exists).cumsum(1)
    place_values = 10 ** (PATTERN_WINDOW - 1 - columns)
    return (distinct_so_far.gather(1, first_seen) * place_values).sum(1)


def all_patterns() -> Tensor:
    """The 278 values that `repeat_patterns` can take, in rising order."""
    patterns = ["1"]
    for pattern in patterns:
        if len(pattern) < PATTERN_WINDOW:
            patterns += [f"{pattern}{item}" for item in range(1, int(max(pattern)) + 2)]
    return torch.tensor([int(pattern) for pattern in patterns])
