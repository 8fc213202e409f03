"""Two processes on loopback, in two launches. This file is also what the first launch runs."""

import atexit
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import chdir
from itertools import count
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import recbole_repeat
from recbole_repeat import InputError
from recbole_repeat.cli import main
from recbole_repeat.models.base import SelfFittingModel
from recbole_repeat.training.distributed import ALONE, NEEDS_WHOLE_BATCH, Team
from recbole_repeat.training.plan import ALL_MODELS
from recbole_repeat.training.trainer import SessionTrainer
from tests.support import (
    make_batch,
    make_config,
    make_model,
    quick_run,
    random_sessions,
    write_dataset,
    write_routes,
    write_small_dataset,
)

ROOT = Path(__file__).parents[1]
MODELS = [
    (name, recipe)
    for name, kind in ALL_MODELS.items()
    if not issubclass(kind, SelfFittingModel) and name not in NEEDS_WHOLE_BATCH
    for recipe in kind.recipes
]
WITHOUT_CHANCE = {"softmax": "full", "dropout_prob": 0, "enable_amp": False, "use_gpu": False}
SCORED = WITHOUT_CHANCE | {"save_predictions": True, "metrics": "GAUC,ItemCoverage", "topk": 5}
RUNS = {
    "stopped": SCORED | {"epochs": 20, "stopping_step": 1, "learning_rate": 0.03},
    "uneven": SCORED | {"fit": "all", "train_batch_size": 99, "eval_batch_size": 9},
    "one_row": SCORED | {"dataset": "one_row"},
    "blended": SCORED | {"model": "RepeatBlend", "dataset": "routes", "train_batch_size": 2048},
}
SAMPLED = {"epochs": 4, "fit": "all", "train_batch_size": 128, "sample_size": 4, "use_gpu": False}
REFUSED = {
    "Pop": ({"model": "Pop"}, "run Pop without torchrun: it has no training steps"),
    "CSRM": ({"model": "CSRM"}, "run CSRM without torchrun: its memory"),
    "taken": ({"output": "uneven"}, "uneven is not an empty folder"),
    "data": ({"dataset": "unequal"}, "processes 0 and 1 must have the same copy of unequal"),
}


def write_datasets(seed=0):
    write_small_dataset(items=30)
    write_small_dataset("unequal", test_seed=seed)
    write_routes()
    write_dataset("one_row", train=random_sessions(20, items=30), valid=[[1, 2]], test=[[2, 3]])


def step(team, name, rows, scale=1, **settings):
    """The gradients on some rows of one batch. Dropout is off."""
    sessions, settings = random_sessions(7), settings | {"enable_amp": False}
    np.random.seed(0)  # SINE draws its weights from NumPy
    model = make_model(name, sessions=sessions, **settings)
    if "sample_size" in settings:
        model.head.train()
    trainer = SessionTrainer(make_config(name, **settings), model, team)
    batch = make_batch(sessions, [3, 1, 4, 1, 5, 9, 2])
    loss = trainer.loss(batch[rows], torch.linspace(-1, 1, 7)[rows])
    (scale * loss).backward()
    return {key: each.grad for key, each in model.named_parameters() if each.grad is not None}


def dense_gradients(team):
    cases = [(*model, 7) for model in MODELS] + [("RNMSR", "tuned", 1)]
    return {
        (name, recipe, rows, key): gradient.to_dense()
        for name, recipe, rows in cases
        for key, gradient in step(team, name, slice(rows), recipe=recipe).items()
    }


def refusal(**settings):
    with pytest.raises(InputError) as caught:
        quick_run(**settings)
    return str(caught.value)


def name_threads():
    print("threads at exit:", [path.read_text() for path in Path("/proc/self/task").glob("*/comm")])


def work():
    """Each process has a folder of its own, as on two machines. At the end the second dies."""
    atexit.register(name_threads)  # first, so that it runs last
    team = Team.launched()
    with team.connected():
        seen = {
            "dense": dense_gradients(team),
            "sparse": step(team, "FPMC", slice(7), sample_size=4),
        }
    os.chdir(f"machine{team.rank}")
    seen |= {name: quick_run(output=name, **settings) for name, settings in RUNS.items()}
    seen |= {name: refusal(**settings) for name, (settings, _) in REFUSED.items()}
    seen["options"] = refusal(seed=team.rank)
    seen["unbroken"] = quick_run(output="unbroken", **SAMPLED)
    torch.save(seen, f"../seen{team.rank}.pt")

    steps, healthy = count(1), SessionTrainer.step

    def dying(*arguments):
        if next(steps) == 8 and not team.leads:
            os.kill(os.getpid(), signal.SIGKILL)
        return healthy(*arguments)

    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as on another machine, nothing else stops it
    with mock.patch.object(SessionTrainer, "step", dying):
        sys.exit(main(["train", "--config_files=unbroken/settings.yaml", "--output=broken"]))


def torchrun(folder, *arguments):
    loopback = socket.if_nameindex()[0][1]
    assert loopback.startswith("lo")
    variables = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": loopback, "PYTHONPATH": str(ROOT)}
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *meeting]
    options = {"capture_output": True, "text": True, "timeout": 200}
    return subprocess.run([*command, *arguments], cwd=folder, env=os.environ | variables, **options)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distributed")
    for rank in range(2):
        (folder / f"machine{rank}").mkdir()
        with chdir(folder / f"machine{rank}"):
            write_datasets(rank)
    return folder


@pytest.fixture(scope="module")
def job(site):
    return torchrun(site, "-m", __name__)


@pytest.fixture(scope="module")
def seen(site, job):
    assert (site / "seen1.pt").exists(), job.stderr
    return [torch.load(site / f"seen{rank}.pt") for rank in range(2)]


def test_gradients_equal_those_of_one_process_on_the_joined_batch(seen):
    """Seven rows part into three and four, and one row leaves a process with none."""
    assert_close(seen[0]["dense"], dense_gradients(ALONE), rtol=1e-4, atol=1e-5)
    assert_close(seen[0]["dense"], seen[1]["dense"], rtol=0, atol=0)


def test_a_sampled_gradient_stays_sparse_and_adds_up_each_process_s_own_softmax(seen):
    first = step(ALONE, "FPMC", slice(3), 3 / 7, sample_size=4)
    second = step(ALONE, "FPMC", slice(3, 7), 4 / 7, sample_size=4)
    for process in seen:
        assert process["sparse"].keys() == first.keys()
        for key, gradient in process["sparse"].items():
            assert gradient.is_sparse
            assert_close(gradient.to_dense(), (first[key] + second[key]).to_dense())


@pytest.mark.parametrize("name", RUNS)
def test_a_run_gives_the_figures_and_predictions_of_one_process(name, site, seen):
    write_datasets()
    alone, together = quick_run(output=name, **RUNS[name]), seen[0][name]
    assert together == seen[1][name]
    assert (alone["processes"], together["processes"]) == (1, 2)
    assert together["train_loss"] == pytest.approx(alone["train_loss"], rel=1e-4)
    for key in ("epochs", "train_examples", "valid_history", "valid", "test"):
        assert together[key] == alone[key]
    predictions = Path(name, "predictions.tsv")
    assert (site / "machine0" / predictions).read_text() == predictions.read_text()


def test_the_runs_reach_the_cases_that_they_are_named_for(seen):
    stopped, uneven, one_row, blended = (seen[0][name] for name in RUNS)
    assert len(stopped["valid_history"]) == stopped["epochs"] + 2 < 20
    assert uneven["test"]["examples"] > 9
    assert uneven["test"]["examples"] % 18
    assert one_row["test"]["examples"] == 1
    assert blended["test"]["mrr@20"] > 2 * blended["valid"]["mrr@20"]


def test_only_the_first_process_writes(site, seen):
    assert [path.name for path in (site / "machine1").iterdir()] == ["dataset"]
    assert {path.name for path in site.iterdir() if path.is_dir()} == {"machine0", "machine1"}
    assert (site / "machine0/uneven/result.json").exists()


def test_every_process_hears_why_a_run_is_refused(seen):
    for process in seen:
        assert process["options"] == "processes 0 and 1 must have the same options"
        for name, (_, message) in REFUSED.items():
            assert process[name].startswith(message)


def test_a_dead_worker_ends_the_job_and_resume_ends_it_as_an_unbroken_one(site, job, seen):
    assert job.returncode
    assert "error: process 0 lost contact with another" in job.stderr
    broken, unbroken = site / "machine0/broken", site / "machine0/unbroken"
    assert torch.load(broken / "state.pt")["progress"]["trainer"]["record"]["start_epoch"] == 2

    write_datasets()
    alone = recbole_repeat.run(output=shutil.copytree(broken, "copy"), resume=True)
    assert alone["train_loss"][:2] == seen[0]["unbroken"]["train_loss"][:2]
    assert len(alone["train_loss"]) == 4

    resumed = torchrun(broken.parent, ROOT / "run.py", "--output=broken", "--resume")
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.count("Run folder: broken") == 1
    assert "unused parameters" not in resumed.stderr
    assert json.loads((broken / "result.json").read_text())["test"] == seen[0]["unbroken"]["test"]
    weights = [(folder / "weights.safetensors").read_bytes() for folder in (broken, unbroken)]
    assert weights[0] == weights[1]


def test_no_thread_of_gloo_outlives_python(job):
    assert "gloo" not in job.stdout.split("threads at exit:")[1]


def test_shares_hold_everything_once_in_order_and_differ_by_one_at_most():
    for size in range(1, 7):
        for rows in range(15):
            shares = [Team(size, rank).share(range(rows)) for rank in range(size)]
            assert [row for share in shares for row in share] == list(range(rows))
            assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_each_process_of_a_machine_takes_the_next_gpu():
    team = Team(size=8, rank=6, local_rank=2)
    assert [team.own_settings({"gpu_id": first})["gpu_id"] for first in ("1", "")] == ["3", ""]


def test_other_commands_refuse_torchrun(monkeypatch, capsys):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "any")
    assert main(["tune", "--model=RNMSR"]) == 2
    assert capsys.readouterr().err.startswith("error: run tune without torchrun")


def test_recbole_s_own_way_to_distribute_is_refused():
    config = make_config("RNMSR")
    config["single_spec"] = False
    with pytest.raises(InputError, match="nproc cannot train RNMSR"):
        SessionTrainer(config, make_model("RNMSR"))


if __name__ == "__main__":
    work()
