"""These need a GPU. `make gpu` runs them, and then the benchmark."""

import os
import subprocess
import sys
from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

import recbole_repeat
from recbole_repeat import InputError
from recbole_repeat.models import OUR_MODELS
from recbole_repeat.serving.evaluation import evaluate
from recbole_repeat.training.plan import ALL_MODELS
from recbole_repeat.training.trainer import SessionTrainer
from tests.devices.helpers import each_softmax, loss_and_gradients, make_trainer, mixed_batch
from tests.interruption import SETTINGS, break_run
from tests.support import (
    make_model,
    quick_run,
    random_sessions,
    small_settings,
    stir_blender,
    write_routes,
    write_small_dataset,
)

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

GPU = "cuda"
TOLERANCE = {"atol": 1e-3, "rtol": 1e-3}  # in float32
WAYS = [(name, recipe) for name, kind in ALL_MODELS.items() for recipe in kind.recipes]


@pytest.fixture(autouse=True)
def _without_tensorfloat():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def without_chance(model):
    """In evaluation mode, but for the recurrent layers, which cuDNN differentiates in no other."""
    for module in model.eval().modules():
        if isinstance(module, torch.nn.RNNBase):
            module.train()
    return model


@pytest.mark.parametrize(("name", "recipe"), WAYS)
def test_every_model_trains_and_its_run_scores_alike_on_the_cpu(name, recipe):
    write_small_dataset()
    settings = small_settings(name) | {"recipe": recipe, "sample_size": 4}
    result = quick_run(name, use_gpu=True, **settings)
    assert result["device"].startswith(GPU)
    on_cpu = evaluate(recbole_repeat.Recommender.load(result["output"]))
    one_example = 1 / result["test"]["examples"]  # a near tie may fall the other way
    assert on_cpu["test"]["mrr@20"] == pytest.approx(result["test"]["mrr@20"], abs=one_example)


@pytest.mark.parametrize(("name", "recipe"), WAYS)
def test_scores_loss_and_gradients_are_the_cpus(name, recipe):
    settings = small_settings(name) | {"recipe": recipe, "sessions": random_sessions(30, seed=1)}
    on_cpu, on_gpu = (make_model(name, use_gpu=use_gpu, **settings) for use_gpu in (False, True))
    if name == "RepeatBlend":
        stir_blender(on_cpu)
    on_gpu.to(GPU).load_state_dict(deepcopy(on_cpu.state_dict()))
    batch = mixed_batch()
    with torch.no_grad():
        scores = on_gpu.full_sort_predict(batch.to(GPU)).cpu()
        assert_close(scores, on_cpu.full_sort_predict(batch), **TOLERANCE)
    if recipe in ("tuned", "paper") and name != "BERT4Rec":  # which masks clicks at random
        found = loss_and_gradients(without_chance(on_gpu), batch.to(GPU))
        assert_close(found, loss_and_gradients(on_cpu, batch), **TOLERANCE)


@each_softmax
@pytest.mark.parametrize("name", OUR_MODELS)
def test_a_step_never_waits_for_the_gpu(name, settings):
    trainer = make_trainer(name, 1000, **settings, use_gpu=True, enable_amp=True, dropout_prob=0.25)
    batch, recency = mixed_batch().to(GPU), torch.zeros(1, device=GPU)
    trainer.step(batch, recency)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = trainer.step(batch, recency)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()


@pytest.mark.parametrize("name", OUR_MODELS)
def test_it_learns_as_well_as_on_the_cpu(name):
    write_routes()
    settings = {"epochs": 6, "train_batch_size": 64, "sample_size": 16, "fit": "all"}
    cpu, gpu = (quick_run(name, "routes", use_gpu=use, **settings) for use in (False, True))
    assert gpu["test"]["mrr@20"] == pytest.approx(cpu["test"]["mrr@20"], abs=0.05)


@pytest.mark.parametrize(("begun", "ended"), [(True, True), (True, False), (False, True)])
def test_a_run_resumes_on_either_device(begun, ended, monkeypatch):
    write_small_dataset()
    settings = {"fit": "all", "softmax": "full", "dropout_prob": 0, "enable_amp": False}
    interrupt = KeyboardInterrupt()
    break_run(monkeypatch, SessionTrainer, "step", 8, interrupt, use_gpu=begun, **settings)
    resumed = recbole_repeat.run(output="run", resume=True, use_gpu=ended)
    assert resumed["device"].startswith(GPU) == ended
    unbroken = quick_run(**SETTINGS | settings)
    assert resumed["train_loss"] == pytest.approx(unbroken["train_loss"], rel=0.01)


def test_a_run_from_the_gpu_recommends_where_none_is_visible():
    write_small_dataset()
    quick_run(use_gpu=True, output="run")
    script = "import recbole_repeat as r; print(len(r.Recommender.load('run').recommend(['1'], 5)))"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=hidden).strip() == b"5"


def test_a_batch_too_large_for_the_gpu_names_its_setting():
    write_routes()
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 2**28
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(InputError, match="lower train_batch_size"):
            quick_run(dataset="routes", use_gpu=True, train_batch_size=4096, embedding_size=512)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
