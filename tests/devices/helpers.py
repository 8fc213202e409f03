import pytest
import torch

from recbole_repeat.data import collation
from recbole_repeat.training.trainer import SessionTrainer
from tests.support import (
    AWKWARD_SESSIONS,
    ITEMS,
    make_batch,
    make_config,
    make_model,
    random_sessions,
)

SOFTMAXES = {
    "sampled": {"sample_size": 4},
    "full": {"softmax": "full"},
    "paper": {"recipe": "paper"},
    "clipped": {"sample_size": 4, "clip_grad_norm": {"max_norm": 0.1, "norm_type": 2}},
}
each_softmax = pytest.mark.parametrize("settings", SOFTMAXES.values(), ids=SOFTMAXES)


def use_fixed_shapes(monkeypatch):
    """Have the CPU take the path of a GPU."""
    monkeypatch.setattr(collation, "PACKING_DEVICES", ())


def mixed_batch(seed=0):
    """Awkward sessions, one of which has seen all 12 items.

    Each of four targets is a repeat in some rows and new in others. RNMSR's sample then has the
    same items in a grid, where it takes in the targets of both kinds.
    """
    sessions = [*AWKWARD_SESSIONS, list(range(1, 13)), *random_sessions(20, seed, longest=14)]
    sessions += [[9]] * 4
    return make_batch(sessions, [row % 4 + 1 for row in range(len(sessions))], width=14)


def make_trainer(name, items=ITEMS, **settings):
    settings = {"dropout_prob": 0, "enable_amp": False, "MAX_ITEM_LIST_LENGTH": 12} | settings
    config = make_config(name, **settings)
    return SessionTrainer(config, make_model(name, items, **settings).to(config["device"]).train())


def loss_and_gradients(model, batch):
    torch.manual_seed(1)  # for the sample
    loss = model.calculate_loss(batch)
    learnt = [parameter for parameter in model.parameters() if parameter.requires_grad]
    gradients = torch.autograd.grad(loss, learnt, materialize_grads=True)
    return [value.to_dense().cpu() for value in (loss, *gradients)]
