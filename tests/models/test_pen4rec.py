import pytest
import torch
from torch.testing import assert_close

from recbole_repeat.data.collation import Clicks, SessionGraph
from recbole_repeat.models.recurrent import GRU
from recbole_repeat.models.segments import neighbour_mean
from tests.models import equations
from tests.models.agreement import assert_agrees
from tests.support import make_batch, make_model

VARIANTS = ["full", "GNN-Last", "AGNN-Last", "Non", "ATT", "GRU", "ATT-GRU"]


def pack(sessions):
    batch = make_batch(sessions)
    return Clicks.pack(batch["item_id_list"], batch["item_length"], 50)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_agrees_with_the_equations(variant, recipe):
    assert_agrees(make_model("PEN4Rec", variant=variant, recipe=recipe), equations.pen4rec)


@pytest.mark.parametrize("retrieval", ["last_k", "session"])
@pytest.mark.parametrize("k", [1, 2, 4, 5])
def test_agrees_with_the_equations_for_each_k(k, retrieval):
    assert_agrees(make_model("PEN4Rec", k=k, retrieval=retrieval), equations.pen4rec)


def test_edge_weights_match_a_graph_worked_by_hand():
    graph = SessionGraph.of(pack([[1, 2, 1, 2, 2, 3]]))
    assert graph.items.tolist() == [1, 2, 3]
    outgoing = [[0, 1, 0], [1 / 3, 1 / 3, 1 / 3], [0, 0, 0]]
    incoming = [[0, 1, 0], [2 / 3, 1 / 3, 0], [0, 1, 0]]
    assert_close(neighbour_mean(torch.eye(3), graph.edges.reversed()), torch.tensor(outgoing))
    assert_close(neighbour_mean(torch.eye(3), graph.edges), torch.tensor(incoming))


@pytest.mark.parametrize(
    ("variant", "reach"), [("GNN-Last", 2), ("AGNN-Last", 3), ("Non", 4), ("ATT", 6), ("GRU", 6)]
)
def test_each_variant_reads_as_far_back_as_its_parts_allow(variant, reach):
    """The last click and one hop; two hops; two hops from the last two clicks; everything."""
    model = make_model("PEN4Rec", variant=variant, k=2, retrieval="last_k")
    model.encode(pack([[1, 2, 3, 4, 5, 6]])).square().sum().backward()
    was_read = model.head.item_embedding.weight.grad[1:7].any(1)
    assert was_read.tolist() == [False] * (6 - reach) + [True] * reach


@pytest.mark.parametrize(
    ("variant", "has_reader", "fusion_gates", "heeds_query"),
    [("full", 1, 2, 1), ("ATT", 0, 0, 1), ("GRU", 0, 3, 0), ("ATT-GRU", 1, 3, 1)],
)
def test_each_second_stage_has_its_own_parts(variant, has_reader, fusion_gates, heeds_query):
    stage = make_model("PEN4Rec", variant=variant).second_stage
    assert (stage.reader is not None) == has_reader
    gates = stage.fusion.from_state.out_features // 8 if hasattr(stage, "fusion") else 0
    assert gates == fusion_gates
    m, clicks = torch.randn(3, 8), pack([[1, 2, 3]])
    one, other = (stage.fuse(m, torch.randn(1, 8), clicks) for _ in range(2))
    assert (not one.allclose(other)) == heeds_query


def test_our_gru_is_pytorchs():
    torch.manual_seed(0)
    theirs, ours = torch.nn.GRU(4, 4), GRU(4)
    for layer, side in ((ours.from_input, "ih"), (ours.from_state, "hh")):
        for kind in ("weight", "bias"):
            reset, keep, candidate = getattr(theirs, f"{kind}_{side}_l0").detach().chunk(3)
            getattr(layer, kind).data = torch.cat([candidate, reset, -keep])
    inputs = torch.randn(7, 4)
    expected = torch.cat([theirs(inputs[:2])[0], theirs(inputs[2:])[0]])
    assert_close(ours(inputs, pack([[1, 2], [1, 2, 3, 4, 5]])), expected)
