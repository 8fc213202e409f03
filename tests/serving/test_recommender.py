import math
import random
from collections import Counter
from itertools import chain, islice, repeat

import numpy as np
import pytest
import torch

from recbole_repeat import InputError, Recommender
from recbole_repeat.training.plan import ALL_MODELS
from tests.serving.stored import ITEMS, RUN, ids_of, predictions, scores_of, stored
from tests.support import quick_run, random_sessions, write_dataset, write_small_dataset


# The CPR models need a larger catalogue.
@pytest.mark.parametrize("model", [name for name in ALL_MODELS if not name.endswith("CPR")])
def test_every_test_prefix_gets_the_list_that_the_evaluator_scored(model):
    write_small_dataset(items=ITEMS)
    quick_run(
        model, output="run", fit="all", epochs=1, MAX_ITEM_LIST_LENGTH=6, save_predictions=True
    )
    recommender, (prefixes, lists) = Recommender.load("run"), predictions("run")
    assert list(map(ids_of, recommender.recommend_many(prefixes))) == lists
    # Alone, a session's scores are rounded otherwise, which may swap two that all but tie.
    for prefix, in_batch in zip(prefixes[:8], recommender.recommend_many(prefixes), strict=False):
        alone = scores_of(recommender.recommend(prefix, ITEMS))
        expected = scores_of(in_batch)
        assert {id: alone[id] for id in expected} == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert ids_of(recommender.recommend(["unknown"])) == ids_of(stored().recommend([]))


def test_scores_are_log_probabilities_of_the_whole_catalogue_without_padding():
    answer = stored().recommend([3, 17, 3], top=1000)
    assert sorted(map(int, ids_of(answer))) == list(range(1, ITEMS + 1))
    assert sum(math.exp(each["score"]) for each in answer) == pytest.approx(1)
    assert {each["item"] for each in answer if each["repeat"]} == {"3", "17"}


def test_ids_are_text_and_come_back_as_given():
    ids = ["007", "7", "NA", "[PAD]", "0", "red shoe"]
    session = [id.replace(" ", "%20") for id in ids]
    write_dataset("ids", train=[session] * 3, test=[session])
    answer = Recommender.load(quick_run(dataset="ids")["output"]).recommend([7, "red shoe"])
    assert {each["item"]: each["repeat"] for each in answer} == {
        id: id in ("7", "red shoe") for id in ids
    }


def test_unknown_items_are_skipped_and_reported():
    answer = stored().recommend(["x", np.int64(3), "03", "17", "x", 0])
    assert answer == stored().recommend(["3", "17"])
    assert (answer.unknown, answer.popular) == (["x", "03", "0"], False)


def test_a_session_with_no_known_item_gets_the_most_clicked():
    sessions = random_sessions(60, 0, ITEMS) + random_sessions(10, 1, ITEMS)
    clicks = Counter(chain.from_iterable(each for each in sessions if len(each) > 1))
    expected = sorted(clicks.items(), key=lambda pair: (-pair[1], pair[0]))[:20]
    empty, known, unknown = stored().recommend_many([[], [3], ["x"]])
    assert [(int(each["item"]), each["score"]) for each in empty] == expected
    assert unknown == empty
    assert [answer.popular for answer in (empty, known, unknown)] == [True, False, True]
    assert ids_of(known) == ids_of(stored().recommend([3]))


def test_a_click_too_old_for_the_model_still_counts_as_seen():
    session = [9, *[3] * 5000]
    answer = stored().recommend(session, ITEMS)
    assert ids_of(answer) == ids_of(stored().recommend([3] * 8, ITEMS))
    assert {each["item"] for each in answer if each["repeat"]} == {"3", "9"}
    assert "9" not in ids_of(stored().recommend(session, ITEMS, exclude_seen=True))


@pytest.mark.parametrize("seed", range(20))
def test_a_filtered_list_is_the_whole_list_with_items_struck_out(seed):
    draw, everything = random.Random(seed), list(range(1, ITEMS + 1))
    sessions = [[], everything, *random_sessions(5, seed, ITEMS + 3)]
    allowed = draw.choice([None, [], ["x"], draw.choices([*everything, "x"], k=12)])
    top, exclude_seen = draw.randint(1, ITEMS + 5), draw.random() < 0.6
    kept_ids = set(map(str, everything if allowed is None else allowed))

    def is_kept(each):
        return each["item"] in kept_ids and not (exclude_seen and each["repeat"])

    answers = stored().recommend_many(sessions, top, exclude_seen=exclude_seen, allowed=allowed)
    for answer, whole in zip(answers, stored().recommend_many(sessions, ITEMS), strict=True):
        assert answer == list(filter(is_kept, whole))[:top]


def test_rnmsr_explains_its_view_of_repeats():
    sessions = [["x"], [5, "x", 6, 7, 5, 7], [1, 2, 3, 4, 4, 9, 3]]
    popular, *answers = stored().recommend_many(sessions, ITEMS, explain=True)
    assert (popular.pattern, popular.repeat_probability) == (None, None)
    assert [answer.pattern for answer in answers] == ["ABCAC", "ABCCDB"]
    for answer in answers:
        on_repeats = sum(math.exp(each["score"]) for each in answer if each["repeat"])
        assert answer.repeat_probability == pytest.approx(on_repeats, rel=1e-5)


def test_a_compiled_model_gives_the_same_answers():
    compiled = Recommender.load(RUN, compile=True)
    sessions = [[], ["x"], [3] * 20, *random_sessions(20, 0, ITEMS + 3)]
    for options in ({}, {"top": 3, "explain": True}, {"top": 99}, {"exclude_seen": True}):
        expected = list(stored().recommend_many(sessions, **options))
        alone = [compiled.recommend(session, **options) for session in sessions]
        for answers in (alone, compiled.recommend_many(sessions, **options)):
            for answer, wanted in zip(answers, expected, strict=True):
                assert (ids_of(answer), answer.popular) == (ids_of(wanted), wanted.popular)
                assert scores_of(answer) == pytest.approx(scores_of(wanted), abs=1e-4)
    assert ids_of(compiled.recommend([3], allowed=[8])) == ["8"]


def test_only_our_two_models_compile():
    write_small_dataset()
    with pytest.raises(InputError, match="compile needs RNMSR or PEN4Rec, and this is Pop"):
        Recommender.load(quick_run("Pop")["output"], compile=True)


def test_many_sessions_are_read_only_as_they_are_needed():
    answers = stored().recommend_many(repeat([3, 17]), top=1)
    assert len(list(islice(answers, 1500))) == 1500
    assert list(stored().recommend_many([])) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": "17"}, "a session must be a list of item ids, not '17'"),
        ({"items": 17}, "a session must be a list"),
        ({"allowed": "17"}, "allowed must be a list"),
        ({"top": 0}, "top must be a whole number from 1, not 0"),
        ({"top": 2.5}, "top must be a whole number"),
        ({"explain": True}, "explain needs RNMSR or RepeatBlend, and this is PEN4Rec"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        stored("PEN4Rec").recommend(**{"items": [3], **arguments})


@pytest.mark.parametrize("ids", [[3.0], torch.tensor([3]), [[3]], [b"3"], [None]])
def test_what_is_no_id_is_refused_and_not_taken_for_an_unknown_one(ids):
    for question in ({"items": ids}, {"items": [3], "allowed": ids}):
        with pytest.raises(InputError, match="an item id must be text or a whole number"):
            stored().recommend(**question)
