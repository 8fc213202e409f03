import json
import random
from pathlib import Path

import pytest
import torch

import recbole_repeat
from recbole_repeat import InputError, Recommender
from recbole_repeat.training.run_folder import FORMAT, MODEL_FILES, RESULT, RunFolder
from tests.serving.stored import FORMAT_1, copy_of_run, ids_of, predictions, scores_of, stored
from tests.support import quick_run, write_dataset

SCORES_AFTER_3_17_3 = {
    "RNMSR": {"3": -1.0629, "15": -1.5746, "17": -1.8874, "4": -2.6946},
    "PEN4Rec": {"7": -2.6695, "19": -2.6804, "4": -2.7411, "1": -2.8883},
}


def rewrite_settings(folder, change):
    """As a release with other settings would have written the folder."""
    run = RunFolder(folder)
    run.write_settings(change(run.read_settings()))
    checksums = {name: run.checksum(name) for name in MODEL_FILES}
    run.write_json(FORMAT, {"format_version": 1, "crc32": checksums})


@pytest.mark.parametrize("model", SCORES_AFTER_3_17_3)
def test_a_folder_of_format_1_gives_the_lists_that_it_always_gave(model):
    scores = scores_of(stored(model).recommend([3, 17, 3], 4))
    assert scores == pytest.approx(SCORES_AFTER_3_17_3[model], abs=2e-4)
    prefixes, lists = predictions(FORMAT_1 / model)
    assert [ids_of(stored(model).recommend(prefix)) for prefix in prefixes] == lists


def test_a_moved_folder_from_a_gpu_and_an_older_release_loads_and_is_left_alone():
    def change(settings):
        del settings["cosine_scale"], settings["variant"]
        return settings | {"gpu_id": "7", "data_path": "/gone", "log_wandb": True}

    folder = copy_of_run()
    rewrite_settings(folder, change)
    files, generator = sorted(Path().rglob("*")), torch.get_rng_state()
    assert Recommender.load(folder).recommend([3, 17]) == stored().recommend([3, 17])
    assert sorted(Path().rglob("*")) == files
    assert torch.equal(torch.get_rng_state(), generator)


@pytest.mark.parametrize("name", [FORMAT, *MODEL_FILES, RESULT])
def test_a_missing_or_cut_file_is_named(name):
    file = copy_of_run() / name
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    with pytest.raises(InputError, match=f"moved run is damaged: {name}"):
        Recommender.load(file.parent)
    file.unlink()
    with pytest.raises(InputError, match=f"moved run is incomplete: it has no {name}"):
        Recommender.load(file.parent)


@pytest.mark.parametrize("name", MODEL_FILES)
def test_one_flipped_bit_is_noticed(name):
    file, draw = copy_of_run() / name, random.Random(0)
    original = file.read_bytes()
    for _ in range(20):
        content = bytearray(original)
        content[draw.randrange(len(content))] ^= 1 << draw.randrange(8)
        file.write_bytes(content)
        with pytest.raises(InputError, match=f"damaged: {name} has changed"):
            Recommender.load(file.parent)


@pytest.mark.parametrize(
    "content", ["[]", "{}", '{"format_version": "1"}', '{"format_version": 1}']
)
def test_a_format_file_of_another_shape_is_damage(content):
    folder = copy_of_run()
    (folder / FORMAT).write_text(content)
    with pytest.raises(InputError, match=f"damaged: {FORMAT} has no"):
        Recommender.load(folder)


def test_a_result_of_another_shape_is_damage():
    folder = copy_of_run()
    (folder / RESULT).write_text("[]")
    with pytest.raises(InputError, match=f"damaged: {RESULT} has no"):
        Recommender.load(folder)


def test_a_newer_folder_is_neither_loaded_nor_resumed():
    folder = copy_of_run()
    (folder / FORMAT).write_text('{"format_version": 2}')
    (folder / RESULT).unlink()  # it may have other files
    with pytest.raises(InputError, match="format 2, which is newer"):
        Recommender.load(folder)
    with pytest.raises(InputError, match="format 2, which is newer"):
        recbole_repeat.run(output=folder, resume=True)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"towers": 2}, "setting 'towers'"),
        ({"model": "os.system"}, "unknown model"),
        ({"embedding_size": "print(8)"}, "embedding_size must be"),
        ({"embedding_size": 9}, "its weights do not fit"),
    ],
)
def test_settings_that_this_release_cannot_follow_are_refused(settings, cause):
    folder = copy_of_run()
    rewrite_settings(folder, lambda old: old | settings)
    with pytest.raises(InputError, match=f"newer or other release.*{cause}"):
        Recommender.load(folder)


def test_what_is_no_run_folder_is_called_so():
    with pytest.raises(InputError, match="absent does not exist"):
        Recommender.load("absent")
    for path in (FORMAT_1, FORMAT_1 / "RNMSR" / RESULT):
        with pytest.raises(InputError, match="is not a run folder"):
            Recommender.load(path)


@pytest.mark.parametrize(("fit", "counts"), [("all", [3, 2, 3, 0]), ("validate", [3, 2, 1, 0])])
def test_popularity_counts_each_click_that_the_model_learnt_from_once(fit, counts):
    write_dataset("few", train=["abab", "ca"], valid=["cc"], test=["dddd"])
    quick_run(dataset="few", epochs=1, fit=fit, output="run")
    assert json.loads(Path("run/items.json").read_bytes()) == list("abcd")
    assert json.loads(Path("run/popularity.json").read_bytes()) == counts
