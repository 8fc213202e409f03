from collections import Counter
from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from recbole_repeat.models import softmax
from recbole_repeat.models.base import Dropout
from recbole_repeat.models.head import ScoringHead
from recbole_repeat.models.precision import for_product
from recbole_repeat.models.sampler import CandidateSampler
from recbole_repeat.settings.groups import HeadSettings
from tests.models import equations
from tests.models.agreement import assert_agrees
from tests.support import AWKWARD_SESSIONS, make_batch, make_config, make_model


def make_head(items, counts, **settings):
    torch.manual_seed(0)
    return ScoringHead(HeadSettings.pick(make_config("RNMSR", **settings)), items + 1, counts)


@pytest.mark.parametrize("size", [1, 5])
def test_the_softmax_is_the_same_in_blocks_of_any_size(size, monkeypatch):
    monkeypatch.setattr(softmax, "ITEMS_AT_ONCE", size)
    assert_agrees(make_model("RNMSR"), equations.rnmsr)


def test_the_sampler_states_each_items_true_chance():
    torch.manual_seed(0)
    counts = torch.tensor([0, 500, 300, 150, 40, 10, 0])
    sampler, rounds = CandidateSampler(counts, sample_size=5), 4000
    times_drawn, stated = torch.zeros(7), torch.zeros(7)
    for _ in range(rounds):
        targets = torch.multinomial(counts.float(), 3, replacement=True)
        candidates, offsets = sampler(targets)
        assert torch.isin(targets, candidates).all()
        times_drawn[candidates] += 1
        stated[candidates] = (-offsets).exp()
    assert times_drawn[0] == 0
    assert times_drawn[6] > 0
    assert_close(times_drawn / rounds, stated, atol=0.02, rtol=0)


def test_the_sampled_loss_estimates_the_full_one():
    counts = Counter({item: 3000 // item for item in range(1, 3001)})
    scorer = make_head(3000, counts, sample_size=1500, label_smoothing=0)
    sessions, targets = torch.randn(64, 100), torch.arange(1, 3000, 47)  # rare ones too
    sampled = torch.stack([scorer.train().losses(sessions, targets) for _ in range(20)])
    assert sampled.std(0).min() > 0
    assert_close(sampled.mean(0), scorer.eval().losses(sessions, targets), atol=0.1, rtol=0)


def test_a_small_catalogue_is_not_sampled():
    assert make_head(300, Counter()).sampler is None
    assert make_head(30_000, Counter()).sampler is not None
    assert make_head(30_000, Counter(), softmax="full").sampler is None


def test_bfloat16_products_come_in_few_shapes():
    shapes = {rows: len(for_product(torch.ones(rows), torch.bfloat16)) for rows in range(64, 4096)}
    assert len(set(shapes.values())) < 50
    assert all(rows <= padded <= rows * 9 / 8 for rows, padded in shapes.items())


@pytest.mark.parametrize("sample_size", [4, 4096])
def test_sparse_gradients_are_the_dense_ones(sample_size):
    gradients = []
    for is_sparse in (False, True):
        model = make_model("RNMSR", sample_size=sample_size).train()
        if is_sparse:
            model.use_sparse_gradients()
        model.calculate_loss(make_batch(AWKWARD_SESSIONS)).backward()
        gradients.append(model.head.item_embedding.weight.grad)
    # The full softmax reaches every row, so its gradient is dense either way.
    assert gradients[1].is_sparse == (sample_size == 4)
    assert_close(gradients[1].to_dense(), gradients[0])


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.25)(torch.ones(100_000))
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_scores_follow_the_weights_after_a_step_and_after_a_load():
    model, batch = make_model("PEN4Rec"), make_batch(AWKWARD_SESSIONS)
    first, weights = model.full_sort_predict(batch), deepcopy(model.state_dict())
    model.calculate_loss(batch).backward()
    torch.optim.Adam(model.parameters(), lr=0.1, fused=True).step()
    fresh = make_model("PEN4Rec")
    fresh.load_state_dict(model.state_dict())
    assert torch.equal(model.full_sort_predict(batch), fresh.full_sort_predict(batch))
    model.load_state_dict(weights)
    assert torch.equal(model.full_sort_predict(batch), first)
