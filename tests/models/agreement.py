"""Compares a model with its equations."""

import torch
from torch.testing import assert_close

from tests.support import AWKWARD_SESSIONS, ITEMS, make_batch, random_sessions

SESSIONS = AWKWARD_SESSIONS + random_sessions(10)
TARGETS = [s[0] if row % 2 else 1 + row % ITEMS for row, s in enumerate(SESSIONS)]


def assert_agrees(model, equations):
    """In probabilities, in loss, and in the gradient of every parameter."""
    model, batch = model.double(), make_batch(SESSIONS, TARGETS)
    rows = [equations(model, *example) for example in zip(SESSIONS, TARGETS, strict=True)]
    probabilities, losses = (torch.stack(column) for column in zip(*rows, strict=True))
    assert_close(model.full_sort_predict(batch).exp(), probabilities)

    loss = model.calculate_loss(batch)
    assert_close(loss, losses.mean())
    names, parameters = zip(*model.named_parameters(), strict=True)
    ours, plain = (
        dict(zip(names, torch.autograd.grad(x, parameters, materialize_grads=True), strict=True))
        for x in (loss, losses.mean())
    )
    assert_close(ours, plain)
