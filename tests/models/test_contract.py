"""What every model must do, the baselines included."""

import csv
from pathlib import Path

import pytest
import safetensors.torch
import torch
from torch.testing import assert_close

from dataset_atomic import read_dataset
from recbole_repeat.models import MODELS, OUR_MODELS
from recbole_repeat.serving.stored_run import StoredRun
from recbole_repeat.training.plan import ALL_MODELS
from recbole_repeat.training.ranking import best_items
from tests.support import (
    AWKWARD_SESSIONS,
    ITEMS,
    make_batch,
    make_model,
    quick_run,
    random_sessions,
    small_settings,
    stir_blender,
    write_dataset,
    write_small_dataset,
)

SESSIONS = AWKWARD_SESSIONS + random_sessions(20)
# Each model with its default recipe. `test_built_in.py` compares the others with RecBole's own.
WAYS = [(name, kind.recipes[0]) for name, kind in ALL_MODELS.items()]
WAYS += [(name, "paper") for name in (*OUR_MODELS, "SRGNN", "STAMP")]
WITH_HEAD = [name for name, kind in ALL_MODELS.items() if "tuned" in kind.recipes]
WRITTEN_HERE = [name for name in WITH_HEAD if name in MODELS]


@pytest.fixture(params=WAYS, ids="-".join, scope="module")
def way(request):
    name, recipe = request.param
    return {"name": name, "recipe": recipe, **small_settings(name)}


@pytest.fixture(scope="module")
def model(way):
    model = make_model(sessions=random_sessions(30, seed=1), **way)
    if list(model.parameters()):  # a step in training fills CSRM's memory
        model.train().calculate_loss(make_batch(SESSIONS))
    if way["name"] == "RepeatBlend":
        stir_blender(model)
    return model.eval()


@torch.no_grad()
def scores(model, sessions, **options):
    return model.full_sort_predict(make_batch(sessions, **options))


def assert_same_scores(one, other):
    assert_close(one, other, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "recipe"), [*((n, "tuned") for n in WITH_HEAD), *((n, "paper") for n in OUR_MODELS)]
)
def test_probabilities_sum_to_one_and_the_padding_id_has_none(name, recipe):
    model = make_model(name, recipe=recipe, **small_settings(name))
    probabilities = scores(model, [*SESSIONS, list(range(1, ITEMS + 1))]).exp()
    assert_close(probabilities.sum(1), torch.ones(len(probabilities)))
    assert not probabilities[:, 0].any()


def test_a_batch_equals_its_rows_taken_singly(model):
    singly = torch.cat([scores(model, [session]) for session in SESSIONS])
    assert_same_scores(scores(model, SESSIONS), singly)


def test_padding_changes_nothing(model):
    assert torch.equal(scores(model, SESSIONS), scores(model, SESSIONS, width=64))


def test_a_session_over_the_limit_keeps_its_latest_clicks(model):
    long_sessions = random_sessions(10, longest=30)
    latest = [session[-12:] for session in long_sessions]
    assert torch.equal(scores(model, long_sessions), scores(model, latest))


def test_its_weights_restore_it_without_data_and_it_scores_without_targets(way, model):
    weights = {name: value.clone() for name, value in model.state_dict().items()}
    restored, batch = make_model(**way), make_batch(SESSIONS)
    for parameter in restored.parameters():
        parameter.data.zero_()
    restored.load_state_dict(safetensors.torch.load(safetensors.torch.save(weights)))
    del batch.interaction["item_id"]
    assert torch.equal(restored.full_sort_predict(batch), scores(model, SESSIONS))


def test_predict_agrees_with_full_sort_predict(model):
    rows = [session for session in SESSIONS for _ in range(ITEMS)]
    batch = make_batch(rows, list(range(1, ITEMS + 1)) * len(SESSIONS))
    assert_same_scores(model.predict(batch).view(-1, ITEMS), scores(model, SESSIONS)[:, 1:])


@pytest.mark.parametrize("name", WITH_HEAD)
def test_the_loss_is_the_negative_log_probability_of_the_target(name):
    model, targets = make_model(name, label_smoothing=0), [s[0] % ITEMS + 1 for s in SESSIONS]
    batch = make_batch(SESSIONS, targets)
    assert_same_scores(model.calculate_loss(batch), -model.predict(batch).mean())


@pytest.mark.parametrize("name", [*WRITTEN_HERE, "SRGNN", "NARM"])
def test_mixed_precision_gives_nearly_the_same_loss_and_gradients(name):
    model, batch = make_model(name, init_std=0.1), make_batch(SESSIONS)
    results = []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            loss = model.calculate_loss(batch)
        gradients = torch.autograd.grad(loss, [p for p in model.parameters() if p.requires_grad])
        results.append((loss, torch.cat([gradient.flatten() for gradient in gradients])))
    (loss, gradient), (mixed_loss, mixed_gradient) = results
    assert_close(mixed_loss, loss, atol=0, rtol=0.01)
    assert (mixed_gradient - gradient).norm() < 0.05 * gradient.norm()


@pytest.mark.parametrize(
    ("name", "sample_size"),
    [*((n, 4096) for n in OUR_MODELS), *((n, 4) for n in [*WRITTEN_HERE, "BPR", "SRGNN"])],
)
def test_one_seed_gives_one_result(name, sample_size):
    write_small_dataset()
    runs = [quick_run(name, seed=seed, sample_size=sample_size) for seed in (1, 1, 2)]
    first, again, other = (Path(r["output"], "weights.safetensors").read_bytes() for r in runs)
    assert first == again != other
    assert runs[0]["test"] == runs[1]["test"]


@pytest.mark.parametrize(
    ("name", "recipe"), [way for way in WAYS if way[0] not in (*OUR_MODELS, "Pop", "SPop")]
)
def test_a_baseline_learns_which_items_go_together(name, recipe):
    pairs = [[item, item + 1] for item in range(1, 30, 2)]
    write_dataset("pairs", train=[pair * 2 for pair in pairs] * 2, test=pairs)
    settings = small_settings(name) | {"MAX_ITEM_LIST_LENGTH": 4, "sample_size": 16, "epochs": 15}
    # At the higher rate, SINE gets stuck from some starting weights.
    settings |= {"learning_rate": 0.01 if name == "SINE" else 0.02, "schedule": "constant"}
    result = quick_run(name, "pairs", recipe=recipe, **settings)
    assert (result["model"], result["recipe"]) == (name, recipe)
    if recipe == "paper" and name not in ("SRGNN", "RepeatNet"):  # these need many more steps
        assert result["train_loss"][-1] < 0.98 * result["train_loss"][0]
    else:
        assert result["test"]["mrr@20"] > 0.3  # chance is 0.12
    StoredRun.load(result["output"])


@pytest.fixture(params=OUR_MODELS, scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def demo_run(name, data_path, tmp_path_factory):
    settings = {"epochs": 4, "embedding_size": 32, "train_batch_size": 128, "fit": "all"}
    paths = {"data_path": data_path, "output": tmp_path_factory.mktemp("run")}
    result = quick_run(name, "demo", save_predictions=True, learning_rate=0.01, **settings, **paths)
    test = read_dataset(data_path / "demo").test
    prefixes = [part.tolist() for part in torch.tensor(test.clicks).split(lengths_of(test))]
    return Path(result["output"]), prefixes, torch.tensor(test.targets)


def lengths_of(split):
    return torch.tensor(split.offsets).diff().tolist()


def test_it_learns_demo_on_new_targets_as_on_repeats(name, demo_run):
    folder, prefixes, targets = demo_run
    run = StoredRun.load(folder)
    trained, item_ids = run.model, run.item_ids
    untrained = make_model(name, len(item_ids), embedding_size=32, init_std=0.1)
    is_repeat = torch.tensor([t in p for p, t in zip(prefixes, targets.tolist(), strict=True)])

    def reciprocal_ranks(model):
        hits = best_items(scores(model, prefixes), 20) == targets[:, None]
        return (hits / torch.arange(1, 21)).sum(1)

    gains = reciprocal_ranks(trained) - reciprocal_ranks(untrained)
    assert gains[is_repeat].mean() > 0.1
    assert gains[~is_repeat].mean() > 0.3


def test_a_reload_gives_the_lists_that_the_run_scored(demo_run):
    folder, prefixes, _ = demo_run
    run = StoredRun.load(folder)
    model, item_ids = run.model, run.item_ids
    with (folder / "predictions.tsv").open(encoding="utf-8") as file:
        saved = [row["top"].split() for row in csv.DictReader(file, delimiter="\t")]
    index = {item: number for number, item in enumerate(item_ids, 1)}
    saved_lists = torch.tensor([[index[item] for item in row] for row in saved])
    reloaded = scores(model, prefixes)
    # Compared by score, since rounding may swap two items that all but tie.
    assert_same_scores(reloaded.gather(1, saved_lists), reloaded.topk(20).values)
