import pytest
import torch
from torch.testing import assert_close

from recbole_repeat.data.collation import Clicks
from recbole_repeat.data.patterns import all_patterns, repeat_patterns
from tests.models import equations
from tests.models.agreement import assert_agrees
from tests.support import make_batch, make_model, random_sessions

VARIANTS = ["full", "no-GNN", "no-SSG", "no-RBP-r", "no-RBP-d", "no-RBP"]


def patterns_of(sessions):
    batch = make_batch(sessions)
    return repeat_patterns(Clicks.pack(batch["item_id_list"], batch["item_length"], 50)).tolist()


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_agrees_with_the_equations(variant, recipe):
    assert_agrees(make_model("RNMSR", variant=variant, recipe=recipe), equations.rnmsr)


@pytest.mark.parametrize("threshold", [-1, 0, 0.9])
def test_agrees_with_the_equations_at_any_threshold(threshold):
    assert_agrees(make_model("RNMSR", similarity_threshold=threshold), equations.rnmsr)


def test_patterns_are_those_of_the_papers_example():
    sessions = [[1, 2, 3, 1, 3], [4, 5, 6, 4, 6], [9], [7, 8, 1, 2, 3, 4, 8, 7]]
    assert patterns_of(sessions) == [12313, 12313, 1, 123456]


def test_patterns_follow_the_definition_and_are_all_listed():
    sessions = random_sessions(500, items=5)
    found = patterns_of(sessions)
    assert found == [int("".join(map(str, equations.pattern_of(s)))) for s in sessions]
    listed = all_patterns().tolist()
    assert len(listed) == 278
    assert listed == sorted(set(listed) | set(found))


@pytest.mark.parametrize(
    ("variant", "moves_gate", "moves_repeat"),
    [("full", True, True), ("no-RBP-r", True, False), ("no-RBP-d", False, True), ("no-RBP", 0, 0)],
)
def test_the_pattern_reaches_only_the_modules_that_keep_it(variant, moves_gate, moves_repeat):
    model = make_model("RNMSR", variant=variant)

    def gate_and_repeat():
        clicks = model.pack(make_batch([[1, 2, 3, 1]]))
        mixture = model(clicks)
        return mixture.gate, mixture.repeat(mixture.batch)

    before = gate_and_repeat()
    torch.nn.init.normal_(model.pattern_embedding.weight)
    moved = [not a.allclose(b, atol=1e-5) for a, b in zip(before, gate_and_repeat(), strict=True)]
    assert moved == [moves_gate, moves_repeat]


def test_a_batch_of_repeats_alone_leaves_the_explore_module_untouched():
    model = make_model("RNMSR").train()
    model.calculate_loss(make_batch([[1, 2], [3]], [2, 3])).backward()
    assert model.repeat.q_r.weight.grad.any()
    assert_close(model.explore.W_s.weight.grad, torch.zeros(8, 8))
