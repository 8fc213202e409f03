import errno
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import recbole_repeat
from recbole_repeat import InputError
from recbole_repeat.training.trainer import SessionTrainer
from tests.interruption import SETTINGS, break_run
from tests.support import quick_run, write_routes, write_small_dataset

RUN_PY = Path(__file__).parents[1] / "run.py"


@pytest.fixture(autouse=True)
def _dataset():
    write_small_dataset()


def outcome(result):
    folder = Path(result["output"])
    figures = {key: value for key, value in result.items() if key not in ("output", "seconds")}
    files = sorted(path.name for path in folder.iterdir())
    return figures, files, (folder / "weights.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("fit", "step"),
    [("all", 2), ("all", 8), ("validate", 11), *(("refit", n) for n in (8, 13, 17))],
)
def test_after_ctrl_c_a_run_ends_as_an_unbroken_one(fit, step, monkeypatch):
    settings = {"fit": fit, "eval_step": 2}  # whichever epoch is best, a refit has two or more
    break_run(monkeypatch, SessionTrainer, "step", step, KeyboardInterrupt(), **settings)
    resumed = quick_run(output="run", resume=True, **SETTINGS | settings)
    assert outcome(resumed) == outcome(quick_run(**SETTINGS | settings))


@pytest.mark.parametrize("fit", ["all", "validate", "refit"])
@pytest.mark.parametrize("step", [4, 5, 8])  # in the rehearsal, just after it, and later
def test_repeatblend_resumes_in_either_of_its_trainings(fit, step, monkeypatch):
    write_routes()
    settings = {"model": "RepeatBlend", "dataset": "routes", "fit": fit, "epochs": 2}
    settings |= {"train_batch_size": 2048}  # two steps an epoch
    break_run(monkeypatch, SessionTrainer, "step", step, KeyboardInterrupt(), **settings)
    resumed = recbole_repeat.run(output="run", resume=True)
    assert outcome(resumed) == outcome(quick_run(**SETTINGS | settings))


@pytest.mark.parametrize("write", range(4, 11))  # two states, the model's four files, the result
def test_after_a_full_disk_a_run_ends_as_an_unbroken_one(write, monkeypatch):
    full = OSError(errno.ENOSPC, "No space left on device")
    break_run(monkeypatch, os, "fsync", write, full, fit="all", model="PEN4Rec")
    resumed = recbole_repeat.run(output="run", resume=True)
    assert outcome(resumed) == outcome(quick_run("PEN4Rec", fit="all", **SETTINGS))


def test_a_live_run_keeps_its_folder_and_a_killed_one_resumes(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    settings = {"epochs": 60, "embedding_size": 16, "fit": "all", "show_progress": False}
    settings["use_gpu"] = False
    options = [f"--{key}={value}" for key, value in settings.items()]
    command = [sys.executable, RUN_PY, "--model=RNMSR", "--dataset=small", "--output=run", *options]
    with subprocess.Popen(command) as process:
        try:
            while not Path("run/state.pt").exists():
                assert process.poll() is None
                time.sleep(0.005)
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(InputError, match="another run is writing"):
                recbole_repeat.run(output="run", resume=True)
        finally:
            process.kill()
    assert not Path("run/result.json").exists()
    assert outcome(recbole_repeat.run(output="run", resume=True)) == outcome(quick_run(**settings))


def test_resuming_refuses_other_settings_other_data_and_a_damaged_state(monkeypatch):
    break_run(monkeypatch, SessionTrainer, "step", 8, KeyboardInterrupt())
    with pytest.raises(InputError, match="pass --resume"):
        quick_run(output="run")
    with pytest.raises(InputError, match="began with epochs=4, not 5"):
        recbole_repeat.run(output="run", resume=True, epochs=5)
    with pytest.raises(InputError, match="began with RNMSR, not PEN4Rec"):
        recbole_repeat.run("PEN4Rec", output="run", resume=True)
    with pytest.raises(InputError, match="rnu holds no run to resume"):
        recbole_repeat.run(output="rnu", resume=True)
    with Path("dataset/small/small.train.inter").open("a") as file:
        file.write("more\t1\t2\n")
    with pytest.raises(InputError, match="small has changed"):
        recbole_repeat.run(output="run", resume=True)
    Path("run/state.pt").write_bytes(Path("run/state.pt").read_bytes()[:999])
    with pytest.raises(InputError, match="is damaged"):
        recbole_repeat.run(output="run", resume=True)


def test_resuming_a_finished_run_changes_nothing_and_another_folder_is_refused():
    first = quick_run(output="run")
    assert recbole_repeat.run(output="run", resume=True) == first
    with pytest.raises(InputError, match="dataset is not an empty folder"):
        quick_run(output="dataset", resume=True)
