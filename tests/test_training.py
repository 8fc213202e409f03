from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from recbole_repeat import InputError, run
from recbole_repeat.data.examples import Examples
from recbole_repeat.data.loaders import TrainingLoader
from recbole_repeat.models.pen4rec import PEN4Rec
from recbole_repeat.settings.groups import TrainingSettings
from recbole_repeat.training.optimizer import SparseAdamW
from recbole_repeat.training.schedule import Schedule, planned_epochs
from recbole_repeat.training.trainer import SessionTrainer
from tests.support import (
    make_batch,
    make_config,
    make_examples,
    make_model,
    quick_run,
    random_sessions,
    write_dataset,
    write_small_dataset,
)


def training_settings(**settings):
    return TrainingSettings.pick(make_config("RNMSR", **settings))


def examples_of(sessions):
    batch = make_batch(sessions, list(range(1, len(sessions) + 1)))
    return Examples.from_padded(*(batch[name] for name in batch), item_num=99)


def weights_of(result):
    return Path(result["output"], "weights.safetensors").read_bytes()


def test_the_papers_rate_falls_tenfold_every_three_epochs():
    schedule = Schedule(training_settings(recipe="paper"), steps_per_epoch=10, epochs=6)
    rates = [schedule.learning_rate(epoch, 9) for epoch in range(6)]
    assert rates == pytest.approx([1e-3] * 3 + [1e-4] * 3)


def test_the_tuned_rate_warms_up_for_a_share_of_the_steps_then_falls():
    schedule = Schedule(training_settings(learning_rate=1, warmup_share=0.2), 5, epochs=2)
    rates = [schedule.learning_rate(epoch, batch) for epoch in range(2) for batch in range(5)]
    assert rates == pytest.approx([1 / 3, 2 / 3, *(left / 8 for left in range(8, 0, -1))])


def test_a_small_log_gets_more_epochs_unless_the_user_gives_a_number():
    default = training_settings()
    assert planned_epochs(default, steps_per_epoch=10) * 10 == default.min_steps
    assert planned_epochs(default, steps_per_epoch=1400) == default.epochs
    assert planned_epochs(training_settings(epochs=2), steps_per_epoch=10) == 2


def test_an_epoch_has_each_example_once_with_its_latest_clicks_and_its_recency():
    sessions = random_sessions(50)
    config = make_config("RNMSR", train_batch_size=16)
    loader, orders = TrainingLoader(replace(examples_of(sessions), width=4), config), []
    for epoch in range(2):
        orders.append([])
        for batch, recency in loader.epoch(epoch):
            rows = batch["item_id"] - 1
            expected = make_batch([sessions[row][-4:] for row in rows], width=4)
            assert torch.equal(batch["item_id_list"], expected["item_id_list"])
            assert torch.equal(batch["item_length"], expected["item_length"])
            assert_close(recency, torch.linspace(-0.98, 0.98, 50)[rows])
            orders[-1] += rows.tolist()
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(50))
    assert orders[0] != orders[1]


def test_newer_examples_weigh_more():
    model, batch = make_model("RNMSR"), make_batch([[1, 2]], [3])
    trainer = SessionTrainer(make_config("RNMSR", recency_weight=0.7), model)
    oldest, newest = (trainer.loss(batch, torch.tensor([recency])) for recency in (-1.0, 1.0))
    assert_close(newest / oldest, torch.tensor(1.4).exp())


def test_sparse_rows_move_as_adamw_without_momentum_would_move_them():
    """With one coordinate a row, the only difference left is that decay is caught up late."""
    torch.manual_seed(0)
    sparse, dense = (torch.nn.Parameter(torch.ones(6, 1)) for _ in range(2))
    options = {"lr": 0.01, "weight_decay": 0.1, "betas": (0.0, 0.9)}
    optimizers = SparseAdamW([sparse], **options), torch.optim.AdamW([dense], **options)
    for step in range(30):
        is_used = (torch.rand(6, 1) < 0.3) | (step == 29)
        dense.grad = torch.randn(6, 1) * is_used
        sparse.grad = dense.grad.to_sparse(1)
        for optimizer in optimizers:
            optimizer.step()
    assert_close(sparse, dense)


@pytest.mark.parametrize("sample_size", [4, 4096])
@pytest.mark.parametrize("learner", ["adam", "AdamW", "sgd", "adagrad", "rmsprop"])
def test_each_of_recboles_learners_lowers_the_loss_under_clipping(learner, sample_size):
    write_small_dataset()
    settings = {"clip_grad_norm": "{'max_norm': 5}", "dropout_prob": 0, "train_batch_size": 32}
    result = quick_run(learner=learner, sample_size=sample_size, epochs=4, fit="all", **settings)
    assert result["train_loss"][-1] < result["train_loss"][0]


def test_validate_keeps_the_best_epoch_and_refit_also_learns_from_validation():
    write_small_dataset()
    long_run = {"epochs": 30, "stopping_step": 2, "learning_rate": 0.05}
    validated, refitted = (quick_run(fit=fit, **long_run) for fit in ("validate", "refit"))
    history = [entry["mrr@20"] for entry in validated["valid_history"]]
    assert len(history) == validated["epochs"] + 3 < 30
    assert validated["valid"]["mrr@20"] == max(history) == history[validated["epochs"] - 1]
    assert refitted["valid"] == validated["valid"]
    assert len(refitted["train_loss"]) == refitted["epochs"] == validated["epochs"]
    everything = validated["train_examples"] + validated["valid"]["examples"]
    assert refitted["train_examples"] == quick_run(fit="all")["train_examples"] == everything


def test_eval_step_counts_in_the_stretched_schedule():
    write_small_dataset()
    result = run("RNMSR", "small", min_steps=20, eval_step=10, fit="validate")
    assert [entry["epoch"] for entry in result["valid_history"]] == [10, 20]


def test_the_model_of_a_validate_run_is_that_of_its_best_epoch():
    held_out = random_sessions(10, seed=1)
    write_dataset("same", train=random_sessions(60), valid=held_out, test=held_out)
    result = quick_run(dataset="same", fit="validate", epochs=12, learning_rate=0.05)
    assert result["epochs"] < 12
    assert result["test"] == result["valid"]


def test_the_test_set_changes_no_weight():
    write_small_dataset("one", test_seed=2)
    write_small_dataset("other", test_seed=3)
    one, other = quick_run(dataset="one"), quick_run(dataset="other")
    assert weights_of(one) == weights_of(other)
    assert one["test"] != other["test"]


def test_one_training_session_trains_but_cannot_validate():
    write_dataset("tiny", train=[["a", "b", "a"]], test=[["a", "b"]])
    assert quick_run(dataset="tiny")["test"]["hit@20"] == 1
    with pytest.raises(InputError, match="no validation examples"):
        quick_run(dataset="tiny", fit="validate")


def test_a_loss_that_diverges_stops_the_run():
    write_small_dataset()
    with pytest.raises(FloatingPointError, match="lower learning_rate"):
        quick_run(recipe="paper", learner="sgd", learning_rate=1e30, fit="all")


@pytest.mark.parametrize("seed", range(5))
def test_whole_sessions_come_back_from_rows_in_any_order(seed):
    sessions = [session for session in random_sessions(30, seed) if len(session) > 1]
    examples = make_examples(sessions)
    rows = torch.randperm(len(examples), generator=torch.Generator().manual_seed(seed))
    numbers = examples.sessions[rows]
    shuffled = Examples.from_padded(*examples.padded(rows), examples.targets[rows], 13, numbers)
    by_last_row = reversed(dict.fromkeys(reversed(numbers.tolist())))
    whole = shuffled.whole_sessions()
    found = [part.tolist() for part in whole.items.split(whole.lengths.tolist())]
    assert found == [sessions[number] for number in by_last_row]


def test_a_model_whose_loss_only_looks_items_up_trains_with_adam(monkeypatch):
    def distances(model, clicks, targets):
        return (model.encode(clicks) - model.embed(targets)).square().sum(1)

    monkeypatch.setattr(PEN4Rec, "losses", distances)
    write_small_dataset()
    first, *_, latest = quick_run("PEN4Rec", recipe="paper", fit="all")["train_loss"]
    assert latest < first
