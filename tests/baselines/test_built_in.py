"""RecBole's models through the adapter, against RecBole's classes as they are installed."""

from inspect import isclass
from types import SimpleNamespace

import pytest
import torch
from recbole.model import sequential_recommender as stock
from torch.testing import assert_close

from recbole_repeat.host import inventory
from recbole_repeat.host.networks import groups_of_like_length, session_graphs
from recbole_repeat.models.baselines.built_in import BUILT_IN
from recbole_repeat.models.softmax import cross_entropy
from recbole_repeat.training.plan import ALL_MODELS, Plan
from recbole_repeat.training.trainer import SessionTrainer
from tests.support import (
    AWKWARD_SESSIONS,
    ITEMS,
    make_batch,
    make_config,
    make_model,
    random_sessions,
    small_settings,
)

WIDTH = 10
SESSIONS = AWKWARD_SESSIONS + random_sessions(70)
FULL_SESSIONS = [(session * WIDTH)[:WIDTH] for session in SESSIONS]


def ours_and_stock(name, width=WIDTH):
    """With the same weights, made large enough for every part to matter."""
    settings = {"recipe": "paper", "embedding_size": 8, "MAX_ITEM_LIST_LENGTH": width}
    ours = make_model(name, **settings)
    for parameter in ours.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    dataset = SimpleNamespace(
        num=lambda _: ITEMS + 1,
        item_num=ITEMS + 1,
        user_num=1,
        field2seqlen={"item_id_list": width},
        inter_feat=make_batch(SESSIONS, width=WIDTH),
    )
    theirs = getattr(stock, name)(make_config(name, **settings), dataset).eval()
    theirs.load_state_dict(ours.network.state_dict())
    return ours, theirs


def assert_same_arithmetic(name, sessions):
    models, batch = ours_and_stock(name), make_batch(sessions, width=WIDTH)
    assert_close(*(model.full_sort_predict(batch) for model in models), atol=1e-4, rtol=1e-4)
    losses = [model.calculate_loss(batch) for model in models]
    assert_close(*losses)
    gradients = [
        torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
        for loss, model in zip(losses, models, strict=True)
    ]
    assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "name", ["GRU4Rec", "NARM", "SRGNN", "GCSAN", "SASRec", "CORE", "LightSANs", "SINE", "FEARec"]
)
def test_the_paper_recipe_is_recboles_own_arithmetic(name):
    assert_same_arithmetic(name, SESSIONS)


@pytest.mark.parametrize("name", ["STAMP", "RepeatNet", "NextItNet"])
def test_a_repaired_model_gives_what_recboles_gives_when_there_is_no_padding(name):
    assert_same_arithmetic(name, FULL_SESSIONS)
    ours, theirs = ours_and_stock(name)
    _, narrow = ours_and_stock(name, width=3)
    narrow.load_state_dict(theirs.state_dict())
    unpadded, padded = make_batch([[4, 7, 4]]), make_batch([[4, 7, 4]], width=WIDTH)
    expected = narrow.full_sort_predict(unpadded)
    assert_close(ours.full_sort_predict(padded), expected)
    assert not torch.allclose(theirs.full_sort_predict(padded), expected, atol=1e-3)


def test_a_sure_prediction_has_almost_no_loss_in_mixed_precision():
    table = torch.nn.Embedding.from_pretrained(5.3 * torch.eye(8))
    with torch.autocast("cpu", torch.bfloat16):
        assert 0 <= cross_entropy(table.weight, table, torch.arange(8)) + 1e-5 < 1e-4


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_step_runs_with_mixed_precision_asked_for(name):
    settings = small_settings(name) | {"recipe": "paper", "enable_amp": True}
    trainer = SessionTrainer(make_config(name, **settings), make_model(name, **settings).train())
    assert trainer.step(make_batch(SESSIONS), torch.zeros(1)).isfinite()


def test_tuned_repeatnet_shares_out_probability_as_recboles_does():
    paper, theirs = ours_and_stock("RepeatNet")
    tuned = make_model("RepeatNet", MAX_ITEM_LIST_LENGTH=WIDTH, label_smoothing=0)
    shared = {name: value for name, value in theirs.state_dict().items() if "matrix" not in name}
    tuned.network.load_state_dict(shared, strict=False)
    items = torch.arange(ITEMS + 1)
    paper.network.item_matrix.weight.data = tuned.network.item_matrix(items).detach()

    targets = [session[0] if row % 2 else 11 for row, session in enumerate(SESSIONS)]
    batch = make_batch(SESSIONS, targets, WIDTH)
    scores, lists = tuned.full_sort_predict(batch), batch["item_id_list"]
    seen = lists.where(lists > 0, lists[:, :1])
    assert_close(scores.exp().gather(1, seen), paper.full_sort_predict(batch).gather(1, seen))
    assert_close(scores.exp().sum(1), torch.ones(len(SESSIONS)))
    assert_close(tuned.calculate_loss(batch), -scores[range(len(SESSIONS)), targets].mean())


def test_bert4rec_reads_a_sessions_first_click_and_survives_a_batch_with_nothing_masked():
    model = make_model("BERT4Rec", MAX_ITEM_LIST_LENGTH=3)
    scores = model.full_sort_predict(make_batch([[1], [2], [1, 2, 3], [4, 2, 3]]))
    assert not torch.equal(scores[0], scores[1])
    assert_close(scores[2], scores[3])  # in a full list, the mask takes the oldest click's room
    assert model.calculate_loss(make_batch([[1]])) == 0


@pytest.mark.parametrize("width", [1, 2, WIDTH, 15])
@pytest.mark.parametrize("name", ["SRGNN", "GCSAN"])
def test_the_vectorised_graphs_are_recboles(name, width):
    lists = make_batch([session[:width] for session in SESSIONS], width=width)["item_id_list"]
    expected = getattr(stock, name)._get_slice(SimpleNamespace(device="cpu"), lists)[:3]
    assert_close(session_graphs(lists), expected)


@pytest.mark.parametrize("rows", [1, 31, 32, 100, 512])
def test_groups_hold_every_row_once_and_whole(rows):
    lengths = sorted(map(len, random_sessions(rows, longest=50)))
    groups = list(groups_of_like_length(lengths))
    assert [length for part, _ in groups for length in lengths[part]] == lengths
    assert all(max(lengths[part]) <= width <= 1.25 * max(lengths[part]) for part, width in groups)


def test_every_sequential_model_of_recboles_runs_or_says_what_it_needs():
    names = {name for name, item in vars(stock).items() if isclass(item)}
    assert names - ALL_MODELS.keys() == inventory.NEEDS.keys()


def test_a_model_that_cannot_take_the_tuned_recipe_says_which_it_takes(caplog):
    assert Plan.resolve("SRGNN", "demo", {}).settings["recipe"] == "tuned"
    assert Plan.resolve("BERT4Rec", "demo", {}).settings["learner"] == "adam"
    assert not caplog.text
    assert Plan.resolve("BERT4Rec", "demo", {"recipe": "tuned"}).settings["recipe"] == "paper"
    assert "BERT4Rec trains with the paper recipe only" in caplog.text


@pytest.mark.parametrize("name", ALL_MODELS)
def test_stored_settings_give_the_same_plan_with_no_note(name, caplog):
    for recipe in ALL_MODELS[name].recipes:
        plan = Plan.resolve(name, "demo", {"recipe": recipe})
        assert Plan.resolve(None, None, plan.as_settings()) == plan
    assert not caplog.text


def test_every_model_gets_one_size_and_keeps_any_dropout_of_its_own():
    for name, options in [("NARM", {}), ("SASRec", {}), ("SASRec", {"hidden_size": "32"})]:
        settings, size = Plan.resolve(name, "demo", options).settings, 32 if options else 100
        assert settings["embedding_size"] == settings["hidden_size"] == size
    rates = {"SRGNN": 0.25, "NARM": 0, "GRU4Rec": 0}
    assert {name: make_model(name).network.item_embedding.dropout.p for name in rates} == rates
    assert make_model("GRU4Rec").network.emb_dropout.p == 0.3


def test_tuned_gcsan_reads_vectors_as_large_as_a_layer_norm_gives():
    items = torch.tensor([3, 0])
    for name, length in {"GCSAN": 4.0, "SRGNN": 1.0}.items():
        vectors = make_model(name, embedding_size=16).network.item_embedding(items)
        assert_close(vectors.norm(dim=1), torch.tensor([length, 0]))


@pytest.mark.parametrize("name", [name for name in ALL_MODELS if "CPR" in name])
def test_a_cpr_model_reranks_all_of_a_small_catalogue(name):
    models = make_model(name), make_model(name, reranker_CAN_NUM=ITEMS + 1)
    assert torch.equal(*(model.full_sort_predict(make_batch(AWKWARD_SESSIONS)) for model in models))
    key = "dropout_prob" if name == "GRU4RecCPR" else "hidden_dropout_prob"  # RecBole's is `0`
    assert Plan.resolve(name, "demo", {key: "0.2"}).settings[key] == 0.2


@pytest.mark.parametrize("name", ["SRGNN", "FPMC"])
def test_a_tuned_step_moves_only_the_items_that_it_used(name):
    model = make_model(name, items=1000, sample_size=4)
    tables = [table for table in model.parameters() if len(table) == 1001]
    before = [table.detach().clone() for table in tables]
    SessionTrainer(make_config(name), model.train()).step(make_batch([[5, 6]]), torch.zeros(1))
    for table, old in zip(tables, before, strict=True):
        assert 1 <= (table != old).any(1).sum() <= 7
