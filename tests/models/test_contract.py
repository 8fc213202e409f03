"""What every model in `MODELS` must do."""

import csv
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from dataset_atomic import read_dataset
from recbole_repeat.models import MODELS
from recbole_repeat.training.ranking import best_items
from recbole_repeat.training.run_folder import RunFolder
from tests.support import (
    AWKWARD_SESSIONS,
    ITEMS,
    make_batch,
    make_model,
    quick_run,
    random_sessions,
    write_small_dataset,
)

SESSIONS = AWKWARD_SESSIONS + random_sessions(20)


@pytest.fixture(params=MODELS, scope="module")
def name(request):
    return request.param


@pytest.fixture(params=["tuned", "paper"])
def model(name, request):
    return make_model(name, recipe=request.param)


def scores(model, sessions, **options):
    return model.full_sort_predict(make_batch(sessions, **options)).detach()


def assert_same_scores(one, other):
    assert_close(one, other, atol=1e-4, rtol=1e-4)


def test_probabilities_sum_to_one_and_the_padding_id_has_none(model):
    probabilities = scores(model, [*SESSIONS, list(range(1, ITEMS + 1))]).exp()
    assert_close(probabilities.sum(1), torch.ones(len(probabilities)))
    assert not probabilities[:, 0].any()


def test_a_batch_equals_its_rows_taken_singly(model):
    singly = torch.cat([scores(model, [session]) for session in SESSIONS])
    assert_same_scores(scores(model, SESSIONS), singly)


def test_padding_changes_nothing(model):
    assert torch.equal(scores(model, SESSIONS), scores(model, SESSIONS, width=64))


def test_a_session_over_the_limit_keeps_its_latest_clicks(name):
    model = make_model(name, MAX_ITEM_LIST_LENGTH=4)
    assert torch.equal(scores(model, SESSIONS), scores(model, [s[-4:] for s in SESSIONS]))


def test_predict_agrees_with_full_sort_predict(model):
    rows = [session for session in SESSIONS for _ in range(ITEMS)]
    batch = make_batch(rows, list(range(1, ITEMS + 1)) * len(SESSIONS))
    assert_same_scores(model.predict(batch).view(-1, ITEMS), scores(model, SESSIONS)[:, 1:])


def test_the_loss_is_the_negative_log_probability_of_the_target(name):
    model, targets = make_model(name, label_smoothing=0), [s[0] % ITEMS + 1 for s in SESSIONS]
    batch = make_batch(SESSIONS, targets)
    assert_same_scores(model.calculate_loss(batch), -model.predict(batch).mean())


def test_mixed_precision_gives_nearly_the_same_loss_and_gradients(name):
    model, batch = make_model(name, init_std=0.1), make_batch(SESSIONS)
    results = []
    for enabled in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            loss = model.calculate_loss(batch)
        gradients = torch.autograd.grad(loss, list(model.parameters()))
        results.append((loss, torch.cat([gradient.flatten() for gradient in gradients])))
    (loss, gradient), (mixed_loss, mixed_gradient) = results
    assert_close(mixed_loss, loss, atol=0, rtol=0.01)
    assert (mixed_gradient - gradient).norm() < 0.05 * gradient.norm()


@pytest.mark.parametrize("sample_size", [4, 4096])
def test_one_seed_gives_one_result(name, sample_size):
    write_small_dataset()
    runs = [quick_run(name, seed=seed, sample_size=sample_size) for seed in (1, 1, 2)]
    first, again, other = (Path(r["output"], "weights.safetensors").read_bytes() for r in runs)
    assert first == again != other
    assert runs[0]["test"] == runs[1]["test"]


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
    trained, item_ids = RunFolder(folder).load_model()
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
    model, item_ids = RunFolder(folder).load_model()
    with (folder / "predictions.tsv").open(encoding="utf-8") as file:
        saved = [row["top"].split() for row in csv.DictReader(file, delimiter="\t")]
    index = {item: number for number, item in enumerate(item_ids, 1)}
    saved_lists = torch.tensor([[index[item] for item in row] for row in saved])
    reloaded = scores(model, prefixes)
    # Compared by score, since rounding may swap two items that all but tie.
    assert_same_scores(reloaded.gather(1, saved_lists), reloaded.topk(20).values)
