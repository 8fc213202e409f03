"""Our models under RecBole's own entry points, and each repair that they need."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.trainer import Trainer
from recbole.utils import get_model, get_trainer

import recbole_repeat
from recbole_repeat.models import MODELS, OUR_MODELS
from recbole_repeat.training.trainer import SessionTrainer
from tests.support import make_batch, make_config, make_model

CLICKS = "user_id:token\titem_id:token\ttimestamp:float\n"
CLICK_COLUMNS = {"load_col": {"inter": ["user_id", "item_id", "timestamp"]}}
QUICK = {"epochs": 1, "embedding_size": 8, "MAX_ITEM_LIST_LENGTH": 3, "show_progress": False}


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    # RecBole's Config reads the first and overwrites the second.
    monkeypatch.setattr(sys, "argv", ["script"])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    recbole_repeat.register()


def write(name, text):
    Path("dataset/shop").mkdir(parents=True, exist_ok=True)
    Path("dataset/shop", name).write_text(text)


def write_cycles(users=90):
    clicks = [f"u{user}\ti{(user + n) % 30}\t{n}\n" for user in range(users) for n in range(8)]
    write("shop.inter", CLICKS + "".join(clicks))


def load(model, **settings):
    return create_dataset(Config(model, "shop", config_dict=settings))


def test_run_recbole_trains_rnmsr_on_ml_100k():
    from recbole.quick_start import run_recbole

    result = run_recbole(model="RNMSR", dataset="ml-100k", config_dict=QUICK | {"cosine_scale": 6})
    assert result["test_result"]["hit@20"] > 3 * 20 / 1682  # three times chance


@pytest.mark.parametrize("name", [*OUR_MODELS, "CSRM", "GCEGNN", "SPop", "STAN"])
def test_recbole_finds_each_model_with_its_trainer_and_defaults(name):
    config = Config(name, "diginetica", config_dict={"recipe": "paper"})
    assert get_model(name) is MODELS[name]
    assert issubclass(get_trainer(config["MODEL_TYPE"], name), SessionTrainer)
    assert (config["train_batch_size"], config["score"], config["topk"]) == (100, "dot", [20])


@pytest.mark.parametrize("name", ["Pop", "ItemKNN", "BPR", "FPMC", "SRGNN", "STAMP"])
def test_recboles_own_models_keep_their_classes_trainers_and_defaults(name):
    config = Config(name, "shop", config_dict={"train_neg_sample_args": None})
    assert config.model_class.__module__.startswith("recbole.model.")
    assert get_trainer(config["MODEL_TYPE"], name).__module__.startswith("recbole.trainer.")
    assert (config["epochs"], config["recipe"]) == (300, None)


@pytest.mark.parametrize("mode", ["full", "uni10"])
def test_a_checkpoint_of_run_recbole_loads_again(mode):
    from recbole.quick_start import load_data_and_model, run_recbole

    write_cycles()
    settings = QUICK | CLICK_COLUMNS | {"epochs": 30, "learning_rate": 0.05}
    settings["eval_args"] = {"split": {"LS": "valid_and_test"}, "order": "TO", "mode": mode}
    result = run_recbole("RNMSR", "shop", config_dict=settings)
    assert result["test_result"]["mrr@20"] > 0.8

    [checkpoint] = Path("saved").glob("*.pth")
    config, model, _, _, _, test = load_data_and_model(checkpoint)
    again = SessionTrainer(config, model).evaluate(test, load_best_model=False)
    assert again["mrr@20"] == pytest.approx(result["test_result"]["mrr@20"], abs=0.1)


@pytest.mark.parametrize("eval_step", [0, 1])
def test_run_recbole_fits_the_blender_of_repeatblend(eval_step):
    from recbole.quick_start import load_data_and_model, run_recbole

    write_cycles(users=600)
    settings = QUICK | CLICK_COLUMNS | {"eval_step": eval_step}
    result = run_recbole("RepeatBlend", "shop", config_dict=settings)
    assert result["test_result"]["mrr@20"] > 0.25  # one epoch leaves the base at chance, 0.12
    assert load_data_and_model(next(Path("saved").glob("*.pth")))[1].blender.is_fitted


@pytest.mark.parametrize("name", ["GCEGNN", "STAN"])
def test_run_recbole_gives_whole_sessions_to_baselines_that_need_them(name):
    from recbole.quick_start import run_recbole

    write_cycles()
    settings = QUICK | CLICK_COLUMNS | {"epochs": 20, "learning_rate": 0.05}
    result = run_recbole(name, "shop", config_dict=settings)
    assert result["best_valid_score"] > 0.2
    assert result["test_result"]["mrr@20"] > 0.2  # chance is 0.12


@pytest.mark.parametrize("name", OUR_MODELS)
def test_recboles_plain_trainer_and_loaders_train_our_models(name):
    write_cycles()
    settings = QUICK | CLICK_COLUMNS | {"epochs": 20, "learning_rate": 0.05, "sample_size": 8}
    config = Config(name, "shop", config_dict=settings | {"enable_amp": False})
    train, valid, _ = data_preparation(config, create_dataset(config))
    torch.manual_seed(0)
    best, _ = Trainer(config, MODELS[name](config, train.dataset)).fit(train, valid, saved=False)
    assert best > 0.5


def test_clicks_a_second_apart_keep_their_order_and_na_is_an_id():
    items = ["NA", "null", "b", "c"]
    clicks = [f"u\t{item}\t{1_700_000_000 + second}\n" for second, item in enumerate(items)]
    write("shop.inter", CLICKS + "".join(reversed(clicks)))
    dataset = load("RNMSR", **CLICK_COLUMNS)
    _, _, test = dataset.build()
    last = test.inter_feat[0]
    assert list(dataset.id2token("item_id", [*last["item_id_list"][:3], last["item_id"]])) == items


def test_recbole_reads_sequences_and_fills_gaps_under_pandas_3():
    write("shop.inter", CLICKS + "u\ta\t1\nu\tb\t2\nu\tc\t3\n")
    write("shop.item", "item_id:token\ttags:token_seq\tprice:float\na\tx y\t1\nb\t\t3\nc\ty\t\n")
    items = load("BPR", load_col=None).item_feat
    assert [list(tags) for tags in items["tags"]] == [[], [1, 2], [], [2]]
    assert items["price"].tolist() == [2, 1, 3, 2]


def test_recbole_measures_ready_made_prefixes_under_pandas_3():
    for split in ("train", "valid", "test"):
        header = "user_id:token\titem_id_list:token_seq\titem_id:token\n"
        write(f"shop.{split}.inter", header + "1\ta\tb\n1\ta b\tc\n")
    splits = {"benchmark_filename": ["train", "valid", "test"], "load_col": None}
    dataset = load("RNMSR", alias_of_item_id=["item_id_list"], **splits)
    assert dataset.inter_feat["item_length"].tolist() == [1, 2] * 3


def test_the_repairs_leave_the_libraries_as_they_were():
    Config("RNMSR", "shop")
    assert not hasattr(np, "float")
    assert torch.load.__module__ == "torch.serialization"
    assert "ray" not in sys.modules or sys.modules["ray"].__spec__ is not None


def test_importing_recboles_models_through_us_leaves_anomaly_detection_off():
    code = "import torch, recbole_repeat.host.networks; print(torch.is_anomaly_enabled())"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
    assert output.strip() == b"False"


def test_our_config_ignores_the_command_line_runs_no_text_and_sets_no_variable(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["script", "--epochs=99"])
    config = make_config("RNMSR", epochs=2, wandb_project="1_64")
    assert (config["epochs"], config["wandb_project"]) == (2, "1_64")
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"


def test_a_training_step_runs_without_recboles_anomaly_detection():
    model, seen = make_model("RNMSR"), []
    model.register_forward_hook(lambda *_: seen.append(torch.is_anomaly_enabled()))
    with torch.autograd.set_detect_anomaly(True):
        SessionTrainer(make_config("RNMSR"), model).step(make_batch([[1]]), torch.zeros(1))
    assert seen == [False]
