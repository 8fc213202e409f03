import json
import math
from collections import defaultdict
from itertools import combinations
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch.testing import assert_close

from recbole_repeat import InputError, Recommender
from recbole_repeat.cli import main
from recbole_repeat.models import evidence
from recbole_repeat.models.evidence import Shortlist
from recbole_repeat.settings.properties import default_settings
from recbole_repeat.training import fitting
from recbole_repeat.training.blending import fair_sample
from tests.support import (
    AWKWARD_SESSIONS,
    ITEMS,
    make_batch,
    make_examples,
    make_model,
    quick_run,
    random_sessions,
    routes,
    stir_blender,
    write_dataset,
    write_routes,
    write_small_dataset,
)

TRAINING = [session for session in random_sessions(40, seed=3, longest=14) if len(session) > 1]
EVERY_ITEM = torch.arange(1, ITEMS + 1)


def blend(dataset="routes", **settings):
    return quick_run("RepeatBlend", dataset, **{"epochs": 1, "save_predictions": True} | settings)


def weights(result):
    return load_file(Path(result["output"], "weights.safetensors"))


def lists(result):
    return Path(result["output"], "predictions.tsv").read_text().splitlines()


def for_every_item(part, session):
    """What one part of the evidence says of each item. [ITEMS, columns]"""
    clicks = make_model("RNMSR").pack(make_batch([session]))
    columns = part(clicks, Shortlist(-EVERY_ITEM[None].float(), EVERY_ITEM[None]))
    return torch.stack(torch.broadcast_tensors(*columns), 2)[0]


def plain_pair_counts():
    counts = defaultdict(lambda: torch.zeros(8))
    for number, session in enumerate(TRAINING, start=1):
        recency = math.exp(-(1 - number / len(TRAINING)) / evidence.PAIR_SPAN)
        near = min(len(session), evidence.REACH) ** -0.5
        for (i, a), (j, b) in combinations(enumerate(session), 2):
            if j - i <= evidence.REACH:
                is_next, soon = j - i == 1, (j - i > 1) / (j - i)
                lately, near_lately = is_next * recency, near * recency
                counts[a, b] += torch.tensor([is_next, 0, soon, 0, near, lately, 0, near_lately])
                counts[b, a] += torch.tensor([0, is_next, 0, soon, near, 0, lately, near_lately])
    return counts


@pytest.mark.parametrize("session", [*AWKWARD_SESSIONS, list(range(1, 13))])
def test_covisits_agree_with_plain_loops(session):
    covisits, counts = make_model("RepeatBlend", sessions=TRAINING).covisits, plain_pair_counts()
    triples = [each[i : i + 3] for each in TRAINING for i in range(len(each) - 2)]

    def mean_share(items, weights, candidate):
        shares = torch.stack([counts[item, candidate] / covisits.totals[item] for item in items])
        return (weights / weights.sum()) @ shares

    latest = session[::-1][: evidence.REACH]
    fading = evidence.FADE ** torch.arange(len(latest))
    for item, found in enumerate(for_every_item(covisits, session), start=1):
        to_leaders = mean_share(range(1, 6), torch.exp(-torch.arange(5.0)), item)[4]
        opening = counts[tuple(session[-2:])][0]
        expected = [
            *counts[session[-1], item].log1p(),
            *(mean_share(latest, fading, item) + 0.001).log(),
            math.log(to_leaders + 0.001),
            math.log1p(triples.count([*session[-2:], item])),
            math.log1p(opening),
        ]
        assert_close(found, torch.tensor(expected), atol=0.01, rtol=0)  # stored in bfloat16


def test_an_items_history_counts_its_clicks_and_roles():
    history = make_model("RepeatBlend", sessions=[[1, 1, 2, 1], [2, 3]]).history
    first = for_every_item(lambda _, shortlist: history(shortlist), [5])[0]
    assert first[:2].expm1().tolist() == pytest.approx([3, 3 * math.exp(-0.5 / 0.2)])
    # Two repeats, one of them at once; it opens one session and closes one.
    assert (first[4:8] * (3 + evidence.PRIOR) - 0.5).tolist() == pytest.approx([2, 1, 1, 1])


def test_own_clicks_describe_the_candidate_within_the_session():
    four, nine = for_every_item(evidence.own_clicks, [4, 4, 7, 4, 9])[[3, 8]].tolist()
    shape = [math.log(5), 3 / 5]
    assert four == pytest.approx([math.log(4), 0.7 + 0.7**3 + 0.7**4, 1, 0, 1, *shape])
    assert nine == pytest.approx([math.log(2), 1, 0, 1, 0, *shape])


def test_only_the_candidates_change_and_they_keep_their_total():
    model = make_model("RepeatBlend", sessions=TRAINING, candidates=5)
    batch = make_batch(AWKWARD_SESSIONS)
    base, blended = model.full_sort_predict(batch), stir_blender(model).full_sort_predict(batch)
    assert torch.equal(base != blended, base >= base.topk(5).values[:, -1:])
    assert_close(blended.exp().sum(1), torch.ones(len(base)))


@pytest.mark.parametrize("fit", ["all", "refit", "validate"])
def test_it_beats_its_base_whose_weights_are_those_of_rnmsr(fit):
    write_routes()
    base, blended = quick_run("RNMSR", "routes", epochs=1, fit=fit), blend(fit=fit)
    assert blended["test"]["mrr@20"] > base["test"]["mrr@20"] + 0.2
    assert blended["train_examples"] == base["train_examples"]
    assert_close(
        {key: weights(blended)[key] for key in weights(base)}, weights(base), rtol=0, atol=0
    )


@pytest.mark.parametrize(
    "splits",
    [
        {"train": random_sessions(60), "valid": random_sessions(10, seed=1)},
        {"train": [[1, 2, 3]]},  # nothing can be held out
        {"train": routes(120, 0), "valid": [*routes(12, 1), [1, 2, 3] * 90]},  # mostly a robot
        {"train": random_sessions(600), "valid": random_sessions(90, seed=1)},  # nothing to learn
    ],
)
def test_where_the_blender_cannot_show_a_gain_the_lists_are_those_of_the_base(splits):
    write_dataset("small", **splits, test=random_sessions(10, seed=2))
    settings = {"epochs": 8, "learning_rate": 0.05, "save_predictions": True}
    result = blend("small", **settings)
    assert not result["blended"]
    assert lists(result) == lists(quick_run("RNMSR", **settings))


@pytest.mark.parametrize("fit", ["all", "refit", "validate"])
def test_the_blender_learns_on_sessions_that_neither_base_nor_counts_have_seen(fit, monkeypatch):
    older = routes(540, 0)
    write_routes(train=older + [[90, 91]] * 60, valid=[[92, 93]] * 70, test=[[94, 95]])
    calls, fit_blender = [], fitting.fit_blender
    monkeypatch.setattr(fitting, "fit_blender", lambda *a: calls.append(a) or fit_blender(*a))
    final = weights(blend(fit=fit))
    [(model, unseen, *_)] = calls
    [target] = unseen.targets.unique()
    assert len(unseen) == (60 if fit == "validate" else 70)
    assert model.head.target_counts[target] == model.history.table[target, 0] == 0
    assert not model.covisits.pairs(unseen.clicks[:1].long(), target).any()
    # Both are then brought up to date.
    assert final["head.target_counts"][target] == len(unseen)
    assert final["history.table"][target, 0].expm1() == pytest.approx(len(unseen))


def test_test_sessions_change_no_fitted_value_and_no_other_sessions_lists():
    test = routes(30, 2)
    write_routes("first", test=test)
    write_routes("one_changed", test=[[3, 3, 9, 1, 3, 9], *test[1:]])
    write_routes("all_changed", test=routes(50, 3))
    first, one_changed, all_changed = map(blend, ["first", "one_changed", "all_changed"])
    assert first["blended"]
    assert_close(weights(all_changed), weights(first), rtol=0, atol=0)
    assert lists(one_changed)[1:6] != lists(first)[1:6]
    assert lists(one_changed)[6:] == lists(first)[6:]


def test_with_fit_validate_the_validation_sessions_change_no_fitted_value():
    write_routes("other", valid=routes(70, 5))
    write_routes()
    one, other = (weights(blend(name, fit="validate")) for name in ("routes", "other"))
    assert_close(one, other, rtol=0, atol=0)


def test_one_session_gives_the_blender_a_twentieth_of_the_examples_at_most():
    sample = fair_sample(make_examples([*routes(100, 0), [1, 2, 3] * 167], items=40))
    assert sample.sessions.bincount().tolist() == [5] * 100 + [50]


@pytest.mark.parametrize("dataset", ["diginetica", "yoochoose1_64", "yoochoose1_4", "any"])
def test_its_defaults_are_those_of_rnmsr(dataset):
    own, base = (default_settings(model, dataset, {}) for model in ("RepeatBlend", "RNMSR"))
    assert own == base | {"candidates": 150}


def test_holding_out_takes_whole_sessions_from_the_end():
    sessions = [session for session in random_sessions(80) if len(session) > 1][:59]
    older, newest = make_examples(sessions).hold_out()
    for part, expected in (older, sessions[:54]), (newest, sessions[54:]):
        clicks = part.whole_sessions()
        assert [each.tolist() for each in clicks.items.split(clicks.lengths.tolist())] == expected


def test_a_stored_run_recommends_what_it_scored_and_refuses_onnx(capsys):
    write_routes()
    result = blend()
    prefix, _, top = (part.split() for part in lists(result)[-1].split("\t"))
    assert main(["recommend", result["output"], *prefix, "--json"]) == 0
    assert [each["item"] for each in json.loads(capsys.readouterr().out)] == top
    with pytest.raises(InputError, match="compile needs RNMSR or PEN4Rec, and this is RepeatBlend"):
        Recommender.load(result["output"], compile=True)


def test_it_can_be_tuned_and_benchmarked():
    write_small_dataset()
    Path("space.hyper").write_text("candidates choice [5, 10]\n")
    quick = ["--dataset=small", "--epochs=1", "--embedding_size=8", "--show_progress=false"]
    tune = ["tune", "--model=RepeatBlend", "--params_file=space.hyper", "--output=search"]
    assert main([*tune, *quick]) == 0
    assert "candidates: " in Path("search/best.yaml").read_text()
    assert main(["benchmark", "--models=RepeatBlend", "--output=report", *quick]) == 0
    assert "RepeatBlend" in Path("report/results.csv").read_text()
