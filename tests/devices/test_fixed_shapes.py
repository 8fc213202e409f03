"""A GPU's training step, run on the CPU: it gives the packed step's result, and never waits."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from recbole_repeat.data.loaders import make_batch
from tests.devices.helpers import (
    each_softmax,
    loss_and_gradients,
    make_trainer,
    mixed_batch,
    use_fixed_shapes,
)
from tests.support import make_examples, random_sessions

VARIANTS = [("RNMSR", variant) for variant in ("full", "no-GNN", "no-SSG", "no-RBP")]
VARIANTS += [("PEN4Rec", variant) for variant in ("full", "GNN-Last", "ATT", "GRU", "ATT-GRU")]
each_model = pytest.mark.parametrize("name", ["RNMSR", "PEN4Rec"])


@pytest.mark.parametrize("width", [5, 12, 50])
@pytest.mark.parametrize(("name", "variant"), VARIANTS)
def test_a_grid_gives_the_packed_loss_and_gradients(name, variant, width, monkeypatch):
    model = make_trainer(name, variant=variant, sample_size=4, MAX_ITEM_LIST_LENGTH=width).model
    packed = loss_and_gradients(model, mixed_batch())
    use_fixed_shapes(monkeypatch)
    assert_close(loss_and_gradients(model, mixed_batch()), packed, atol=1e-4, rtol=1e-4)


@each_softmax
@each_model
def test_steps_in_fixed_shapes_lead_to_the_same_scores(name, settings, monkeypatch):
    def scores_after_three_steps():
        trainer = make_trainer(name, **settings)
        for batch in map(mixed_batch, range(3)):
            trainer.step(batch, torch.linspace(-1, 1, len(batch)))
        return trainer.model.eval().full_sort_predict(mixed_batch()).exp()

    packed = scores_after_three_steps()
    use_fixed_shapes(monkeypatch)
    assert_close(scores_after_three_steps(), packed, atol=1e-4, rtol=1e-3)


class Trace(TorchDispatchMode):
    """Every operation with its shapes, and those for which a GPU would stop."""

    def __init__(self):
        super().__init__()
        self.operations, self.waits, self.has_met_sparse = [], set(), False

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        name = operation.overloadpacket.__name__
        inputs = [value for value in tree_leaves(arguments) if torch.is_tensor(value)]
        # A GPU adds sparse gradients by joining their rows, where a CPU merges some.
        self.has_met_sparse |= any(value.is_sparse for value in inputs)
        self.operations.append((name, self.has_met_sparse or [value.shape for value in inputs]))
        if name in ("index", "index_put", "index_put_"):
            waits = any(value.dtype == torch.bool for value in inputs[1:])
        else:
            tags = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
            waits = tags & set(operation.tags) or name in ("_coalesce", "lift_fresh")
        if waits:
            self.waits.add(name)
        return operation(*arguments, **options or {})


class NoLists(TorchFunctionMode):
    """These two are not operations, so a trace would miss them."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        assert function not in (torch.Tensor.tolist, torch.Tensor.numpy)
        return function(*arguments, **options or {})


@each_softmax
@each_model
def test_a_step_asks_the_device_nothing_and_has_the_same_shapes_for_any_batch(
    name, settings, monkeypatch
):
    trainer = make_trainer(name, **settings, dropout_prob=0.25)
    examples = make_examples(random_sessions(30))
    trainer.step(mixed_batch(), torch.zeros(1))
    with Trace() as packed:
        trainer.step(mixed_batch(), torch.zeros(1))
    assert "nonzero" in packed.waits

    use_fixed_shapes(monkeypatch)
    traces = Trace(), Trace()
    for trace, rows in zip(traces, torch.arange(32).split(16), strict=True):
        with trace, NoLists():
            trainer.step(make_batch(examples, rows, trainer.config), rows / 32)
    assert not traces[0].waits
    assert traces[0].operations == traces[1].operations


@each_model
def test_mixed_precision_in_a_grid_stays_near_the_full_one(name, monkeypatch):
    use_fixed_shapes(monkeypatch)
    model = make_trainer(name, init_std=0.1).model
    exact = torch.cat([part.flatten() for part in loss_and_gradients(model, mixed_batch())[1:]])
    with torch.autocast("cpu", torch.bfloat16):
        loss = model.calculate_loss(mixed_batch())
    mixed = torch.cat(
        [part.to_dense().flatten() for part in torch.autograd.grad(loss, list(model.parameters()))]
    )
    assert (mixed - exact).norm() < 0.05 * exact.norm()
