"""Which device and precision a run takes, and what it says when the device is full."""

import pytest
import torch

from recbole_repeat import InputError
from recbole_repeat.data.examples import Examples
from recbole_repeat.host.config import choose_device
from recbole_repeat.models.rnmsr import RNMSR
from recbole_repeat.serving.stored_run import StoredRun
from recbole_repeat.training import blending
from recbole_repeat.training.device import suits_mixed_precision
from tests.interruption import SETTINGS, break_run
from tests.support import make_model, quick_run, write_small_dataset


def test_gpu_id_counts_among_the_visible_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    choices = [(True, "0"), (True, "1"), (True, ""), (False, "1")]
    assert [str(choose_device(*choice)) for choice in choices] == ["cuda:0", "cuda:1", "cpu", "cpu"]
    with pytest.raises(InputError, match="gpu_id must be from 0 to 1"):
        choose_device(True, "2")


@pytest.mark.parametrize(
    ("name", "capability", "is_mixed"),
    [
        ("PEN4Rec", (8, 0), True),
        ("PEN4Rec", (7, 5), False),
        ("GRU4Rec", (8, 0), False),
        ("FEARec", (8, 0), False),
    ],
)
def test_a_gpu_mixes_precision_only_where_that_means_bfloat16(
    name, capability, is_mixed, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert suits_mixed_precision(make_model(name), torch.device("cuda")) == is_mixed


@pytest.mark.parametrize(
    ("model", "owner", "function", "advice"),
    [
        ("SRGNN", Examples, "num", "lower embedding_size"),
        ("RNMSR", RNMSR, "losses", "lower train_batch_size"),
        ("RNMSR", RNMSR, "log_probabilities", "set eval_batch_size below 1024"),
        ("RepeatBlend", blending, "gather_lessons", "lower candidates"),
    ],
)
def test_a_full_gpu_names_the_setting_to_lower(model, owner, function, advice, monkeypatch):
    write_small_dataset()
    full = torch.OutOfMemoryError("CUDA out of memory")
    error = break_run(monkeypatch, owner, function, 1, full, InputError, model=model, fit="all")
    assert f"the GPU ran out of memory: {advice}" in str(error)


def test_a_run_that_filled_the_gpu_in_scoring_resumes_with_smaller_batches(monkeypatch):
    write_small_dataset()
    full = torch.OutOfMemoryError("CUDA out of memory")
    break_run(monkeypatch, RNMSR, "log_probabilities", 1, full, InputError, fit="all")
    resumed = quick_run(output="run", resume=True, fit="all", eval_batch_size=7, **SETTINGS)
    assert StoredRun.load("run").plan.settings["eval_batch_size"] == 7
    assert resumed["test"] == quick_run(fit="all", **SETTINGS)["test"]
