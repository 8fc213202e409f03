"""The one rule that turns scores into a list of items."""

import torch
from torch import Tensor


def best_items(scores: Tensor, count: int) -> Tensor:
    """Each row's best items, best first, with ties going to the lower index. [B, items] -> [B, k]

    The padding id is left out, so k is less than `count` in a very small catalogue.
    """
    scores = scores[:, 1:]
    count = min(count, scores.size(1))
    # One more than is needed shows whether a tie straddles the end of the list.
    top_scores, top = scores.topk(min(count + 1, scores.size(1)))
    if top_scores.isnan().any():  # topk ranks NaN first, so none can hide further down
        raise FloatingPointError("the model gave a NaN score; try a lower learning_rate")
    has_tie = (top_scores[:, 1:] == top_scores[:, :-1]).any(1)
    top = top[:, :count]
    if has_tie.any():
        top[has_tie] = _break_ties(scores[has_tie], top_scores[has_tie, count - 1, None], count)
    return top + 1


def _break_ties(scores: Tensor, lowest_kept: Tensor, count: int) -> Tensor:
    is_above, is_level = scores > lowest_kept, scores == lowest_kept
    places_left = count - is_above.sum(1, keepdim=True)
    is_kept = is_above | (is_level & (is_level.cumsum(1, dtype=torch.int32) <= places_left))
    kept = is_kept.nonzero()[:, 1].view(-1, count)
    return kept.gather(1, scores.gather(1, kept).argsort(dim=1, descending=True, stable=True))
