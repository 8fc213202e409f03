import random
from collections import Counter

import numpy as np
import pytest

from dataset_atomic import InputError
from recbole_repeat.experiments.bootstrap import paired_intervals
from recbole_repeat.training.metrics import GROUPS, Rankings
from tests.support import quick_run, random_sessions, write_dataset


def rankings_of(prefixes, targets, lists, counts):
    arrays = lists, targets, np.concatenate(prefixes), [len(prefix) for prefix in prefixes]
    return Rankings(*map(np.array, arrays), counts)


@pytest.mark.parametrize("seed", range(5))
def test_ranks_and_groups_match_a_loop_over_the_examples(seed):
    draw, items = random.Random(seed), range(1, 31)
    prefixes = random_sessions(80, seed, items=30)
    targets, lists = draw.choices(items, k=80), [draw.sample(items, 5) for _ in prefixes]
    counts = Counter(draw.choices(range(1, 25), weights=range(1, 25), k=150))
    rankings = rankings_of(prefixes, targets, lists, counts)
    members = {name: group.members(rankings) for name, group in GROUPS.items()}

    for row, (prefix, target, best) in enumerate(zip(prefixes, targets, lists, strict=True)):
        assert rankings.ranks[row] == (best.index(target) + 1 if target in best else np.inf)
        ahead = sum(count for count in counts.values() if count > counts[target])
        assert {name for name in members if members[name][row]} == {
            "Repeat" if target in prefix else "New",
            "Short" if len(prefix) < 3 else "Medium" if len(prefix) < 6 else "Long",
            "Head" if ahead < 50 else "Torso" if ahead < 100 else "Tail",
        }
    repeats = sum(
        i in prefix for prefix, best in zip(prefixes, lists, strict=True) for i in best[:3]
    )
    assert rankings.repeat_share(3) == pytest.approx(repeats / 240)


def write_counted_dataset():
    """Pop ranks a, b, c. The test examples are b -> c, b c -> b and a -> b."""
    train = [["a", "a", "a", "a"], ["b", "b", "b"], ["c", "c"]]
    write_dataset("small", train=train, valid=[["b", "a"], ["a", "c"]], test=["bcb", "ab"])


def test_train_reports_the_metrics_of_a_case_worked_on_paper():
    write_counted_dataset()
    names = "RepeatHit,RepeatMRR,NewMRR,ShortMRR,LongHit,TorsoMRR,RepeatShare"
    test = quick_run("Pop", metrics=names, topk=1)["test"]
    expected = {
        "repeathit@1": 0,
        "repeatmrr@20": 1 / 2,
        "newmrr@20": (1 / 3 + 1 / 2) / 2,
        "shortmrr@20": (1 / 3 + 1 / 2 + 1 / 2) / 3,
        "torsomrr@20": (1 / 3 + 1 / 2 + 1 / 2) / 3,
        "repeatshare@1": 1 / 3,
        "repeatshare@20": 4 / 9,
    }
    assert {name: test[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert "longhit@20" not in test  # no example is long


def test_an_empty_group_cannot_choose_the_epoch():
    write_counted_dataset()
    with pytest.raises(InputError, match="no example counts for repeatmrr"):
        quick_run(valid_metric="RepeatMRR@20")


def test_the_bootstrap_draws_sessions_and_not_rows():
    gains = np.random.default_rng(1).normal(0.1, 1, 400)
    [[low, high]] = paired_intervals([gains], np.arange(400))
    assert (low + high) / 2 == pytest.approx(gains.mean(), abs=0.01)
    assert high - low == pytest.approx(2 * 1.96 * gains.std() / 20, rel=0.07)

    # Nine copies of each row within its session bring no more certainty.
    copied = paired_intervals([gains.repeat(9), -gains.repeat(9)], 7 * np.arange(400).repeat(9))
    np.testing.assert_allclose(copied, [[low, high], [-high, -low]])
