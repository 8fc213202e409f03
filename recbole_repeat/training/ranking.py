"""The one rule that turns scores into a list of items."""

import torch
from torch import Tensor

BLOCK = 64


def best_items(scores: Tensor, count: int) -> Tensor:
    """Each row's best items, best first, with ties going to the lower index. [B, items] -> [B, k]

    The padding id is left out, so k is less than `count` in a very small catalogue.
    """
    scores = scores[:, 1:]
    rows, items = scores.shape
    if items < 8 * count * BLOCK:
        return _best_columns(scores, min(count, items)) + 1
    # A maximum is far cheaper than a top k, and the best k items lie in the best k blocks.
    whole = items - items % BLOCK
    blocks = scores[:, :whole].unflatten(1, (-1, BLOCK))
    best_blocks = _best_columns(blocks.amax(2), count).sort().values
    in_blocks = best_blocks[:, :, None] * BLOCK + torch.arange(BLOCK, device=scores.device)
    rest = torch.arange(whole, items, device=scores.device).expand(rows, -1)
    shortlist = torch.cat([in_blocks.flatten(1), rest], 1)
    return shortlist.gather(1, _best_columns(scores.gather(1, shortlist), count)) + 1


def _best_columns(scores: Tensor, count: int) -> Tensor:
    # One more than is needed shows whether a tie straddles the end of the list.
    top_scores, top = scores.topk(min(count + 1, scores.size(1)))
    if top_scores.isnan().any():  # topk ranks NaN first, so none can hide further down
        raise FloatingPointError("the model gave a NaN score; try a lower learning_rate")
    has_tie = (top_scores[:, 1:] == top_scores[:, :-1]).any(1)
    top = top[:, :count]
    if has_tie.any():
        top[has_tie] = _break_ties(scores[has_tie], top_scores[has_tie, count - 1, None], count)
    return top


def _break_ties(scores: Tensor, lowest_kept: Tensor, count: int) -> Tensor:
    is_above, is_level = scores > lowest_kept, scores == lowest_kept
    places_left = count - is_above.sum(1, keepdim=True)
    is_kept = is_above | (is_level & (is_level.cumsum(1, dtype=torch.int32) <= places_left))
    kept = is_kept.nonzero()[:, 1].view(-1, count)
    return kept.gather(1, scores.gather(1, kept).argsort(dim=1, descending=True, stable=True))
