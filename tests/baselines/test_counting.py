"""The baselines that count, against their definitions written as plain loops."""

import math
from collections import Counter

import pytest
import torch
from torch.testing import assert_close

from recbole_repeat.models.baselines import item_knn, stan
from recbole_repeat.training.plan import Plan
from recbole_repeat.training.ranking import best_items
from tests.support import (
    AWKWARD_SESSIONS,
    make_batch,
    make_model,
    quick_run,
    random_sessions,
    write_dataset,
)

ITEMS = 30
PREFIXES = AWKWARD_SESSIONS + random_sessions(20, seed=9, items=ITEMS) + [[ITEMS]] * 8


def training_sessions(seed):
    """They never click the last item."""
    return [s for s in random_sessions(60, seed, ITEMS - 1, longest=6) if len(s) > 1]


def scores_of(name, sessions, prefixes, **settings):
    return make_model(name, ITEMS, sessions, **settings).full_sort_predict(make_batch(prefixes))


def filled_by_popularity(scores, sessions):
    clicks = Counter(item for session in sessions for item in session)
    most = max(clicks.values())
    return [scores.get(item, clicks[item] / (most + 1) - 1) for item in range(ITEMS + 1)]


def test_pop_counts_every_click_once_and_spop_puts_the_session_first():
    sessions = [[3, 3, 3, 1], [4, 2, 2], [5, 4]]
    assert best_items(scores_of("Pop", sessions, [[9]]), 6).tolist() == [[3, 2, 4, 1, 5, 6]]
    listed = best_items(scores_of("SPop", sessions, [[9, 1, 9, 2]]), 6)
    assert listed.tolist() == [[9, 2, 1, 3, 4, 5]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("neighbours", "shrink", "alpha"), [(100, 20, 0.5), (3, 0, 1)])
def test_item_knn_follows_its_definition(seed, neighbours, shrink, alpha, monkeypatch):
    monkeypatch.setattr(item_knn, "ITEMS_AT_ONCE", 10)
    sessions = training_sessions(seed)
    n = Counter(item for session in sessions for item in session)
    c = Counter((i, j) for session in sessions for i in session for j in session if i != j)

    def after(i):
        similarities = {
            j: c[i, j] / ((n[i] + shrink) ** alpha * (n[j] + shrink) ** (1 - alpha))
            for j in sorted(n)
            if c[i, j]
        }
        best = sorted(similarities.items(), key=lambda pair: -pair[1])[:neighbours]
        return filled_by_popularity(dict(best), sessions)

    found = scores_of(
        "ItemKNN", sessions, PREFIXES, neighbours=neighbours, shrink=shrink, alpha=alpha
    )
    assert_close(found, torch.tensor([after(prefix[-1]) for prefix in PREFIXES]))


def plain_stan(prefix, sessions, neighbours, candidates):
    w = {item: math.exp((p - len(prefix)) / 2) for p, item in enumerate(prefix, 1)}
    similar = []
    for age, session in enumerate(reversed(sessions)):
        if shared := w.keys() & session:
            norms = math.hypot(*w.values()) * math.sqrt(len(set(session)))
            recency = math.exp(-age / len(sessions) / 0.7)
            similar.append((sum(w[item] for item in shared) / norms * recency, session))
    scores = Counter()
    for similarity, session in sorted(similar[:candidates], reverse=True)[:neighbours]:
        q = {item: position for position, item in enumerate(session)}
        anchor = max(q[item] for item in w.keys() & session)
        for item in q:
            scores[item] += similarity * math.exp(-abs(q[item] - anchor) / 3)
    return filled_by_popularity(scores, sessions)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("neighbours", "candidates"), [(500, 500), (4, 500), (3, 5), (9, 2)])
def test_stan_follows_its_definition(seed, neighbours, candidates, monkeypatch):
    monkeypatch.setattr(stan, "PREFIXES_AT_ONCE", 4)
    sessions = training_sessions(seed)
    settings = {"click_decay": 2, "session_decay": 0.7, "distance_decay": 3}
    settings |= {"neighbours": neighbours, "candidates": candidates}
    expected = [plain_stan(prefix, sessions, neighbours, candidates) for prefix in PREFIXES]
    assert_close(scores_of("STAN", sessions, PREFIXES, **settings), torch.tensor(expected))


@pytest.mark.parametrize("name", ["Pop", "SPop", "ItemKNN", "STAN"])
def test_it_has_no_recipe_and_ignores_the_settings_of_training(name, caplog):
    options = {"recipe": "paper", "epochs": 3, "softmax": "full", "embedding_size": 8}
    assert Plan.resolve(name, "demo", options) == Plan.resolve(name, "demo", {})
    assert Plan.resolve(name, "demo", options).settings["recipe"] == "none"
    assert not caplog.text


def test_validation_is_counted_only_in_the_final_model_and_the_test_set_never():
    splits = {
        "train": [["a", "a"]],
        "valid": [["b", "b", "b"]],
        "test": [["c", "c"], ["c", "b"]] * 9,
    }
    write_dataset("shop", **splits)
    validated, refitted = (quick_run("Pop", "shop", fit=fit) for fit in ("validate", "refit"))
    assert validated["valid"]["mrr@20"] == refitted["valid"]["mrr@20"] == 1 / 2
    assert validated["test"]["mrr@20"] == pytest.approx((1 / 3 + 1 / 2) / 2, abs=1e-6)
    assert refitted["test"]["mrr@20"] == pytest.approx((1 / 3 + 1) / 2, abs=1e-6)
    assert (refitted["recipe"], refitted["epochs"], refitted["train_loss"]) == ("none", 0, [])
