"""RecBole's trainer, with the recipes' schedules, weights and precision."""

import math
import sys
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.utils import init_seed
from torch import Tensor, nn
from torch.optim import Adam, Optimizer
from tqdm import tqdm

from recbole_repeat.data.loaders import TrainingLoader
from recbole_repeat.host.trainer import HostedTrainer
from recbole_repeat.models.base import ClickModel, SelfFittingModel
from recbole_repeat.settings.groups import TrainingSettings
from recbole_repeat.training.allocator import reuse_freed_memory
from recbole_repeat.training.collector import RankingCollector
from recbole_repeat.training.device import explaining_full_memory, suits_mixed_precision
from recbole_repeat.training.distributed import ALONE, Loss, Team
from recbole_repeat.training.optimizer import SparseAdamW, clip_gradients
from recbole_repeat.training.schedule import Schedule, planned_epochs

# What RecBole's `fit` remembers from one epoch to the next.
RECORD = ("cur_step", "best_valid_score", "best_valid_result", "train_loss_dict")


class SessionTrainer(HostedTrainer):
    def __init__(self, config: Config, model: nn.Module, team: Team = ALONE) -> None:
        super().__init__(config, model)
        reuse_freed_memory()
        self.team = team
        self.eval_collector = RankingCollector(config, team)
        wants_amp = not isinstance(model, SelfFittingModel) and self.settings.enable_amp
        self.enable_amp = wants_amp and suits_mixed_precision(model, self.device)

    @cached_property
    def settings(self) -> TrainingSettings:
        return TrainingSettings.pick(self.config)

    @cached_property
    def calculate_loss(self) -> Loss:
        return self.team.shared_loss(self.model, self.device)

    def build_optimizer(self) -> Optimizer:
        if isinstance(self.model, SelfFittingModel):
            return Adam([{"params": []}])  # RecBole's checkpoint wants one
        if self.learner not in ("adam", "adamw"):
            return super().build_optimizer()
        kind = Adam if self.learner == "adam" else SparseAdamW
        if kind is SparseAdamW and isinstance(self.model, ClickModel):
            self.model.use_sparse_gradients()
        options = {"lr": self.learning_rate, "weight_decay": self.weight_decay}
        return kind(self.model.parameters(), fused=True, **options)

    def fit(
        self,
        train_data: Any,
        valid_data: Any = None,
        verbose: bool = True,
        saved: bool = True,
        show_progress: bool = False,
        callback_fn: Callable[[int, float], None] | None = None,
        stop_after: int | None = None,
        before_epoch: Callable[[int], None] = lambda _: None,
    ) -> tuple[float, dict[str, float] | None]:
        """As RecBole's. `stop_after` ends the schedule early, after that many epochs."""
        if not isinstance(train_data, TrainingLoader):
            train_data = TrainingLoader.from_recbole(train_data, self.config)
        if isinstance(self.model, SelfFittingModel):
            return self.only_validate(train_data, valid_data, verbose, saved)
        epochs = planned_epochs(self.settings, len(train_data))
        self.schedule = Schedule(self.settings, len(train_data), epochs)
        self.epochs, self.before_epoch = stop_after or epochs, before_epoch
        self.eval_step = min(self.config["eval_step"], self.epochs)
        self.progress = tqdm(
            desc="Training",
            total=self.epochs * len(train_data),
            initial=self.start_epoch * len(train_data),
            unit="step",
            disable=not show_progress,
            mininterval=0.2 if sys.stderr.isatty() else 30,  # a log file wants few lines
            maxinterval=60,
        )
        with self.progress:
            return super().fit(train_data, valid_data, verbose, saved, False, callback_fn)

    def only_validate(
        self, train_data: TrainingLoader, valid_data: Any, verbose: bool, saved: bool
    ) -> tuple[float, dict[str, float] | None]:
        self.epochs = 0  # RecBole still notes the items' counts and writes its checkpoint
        super().fit(train_data, None, verbose, saved)
        self.best_valid_result = figures = self.evaluate(valid_data, load_best_model=False)
        return figures[self.valid_metric] if figures else self.best_valid_score, figures

    @explaining_full_memory("lower train_batch_size")
    def train_epoch(self, train_data: TrainingLoader, epoch: int) -> float:
        """Returns the mean loss."""
        self.before_epoch(epoch)
        # With a seed for each epoch, a resumed run needs no generator's state.
        seeds = np.random.SeedSequence([self.settings.seed, epoch]).generate_state(self.team.size)
        init_seed(int(seeds[self.team.rank]), self.config["reproducibility"])
        self.model.train()
        total = torch.zeros((), device=self.device)
        for number, (batch, recency) in enumerate(train_data.epoch(epoch)):
            for group in self.optimizer.param_groups:
                group["lr"] = self.schedule.learning_rate(epoch, number)
            total += self.step(batch, recency)
            self.progress.update()
        loss = sum(self.team.gather(total.item())) / len(train_data)
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"the training loss became {loss} in epoch {epoch + 1}; try a lower learning_rate"
            )
        self.progress.set_postfix(epoch=epoch + 1, loss=f"{loss:.3f}", refresh=False)
        return loss

    def step(self, batch: Interaction, recency: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        # It is on if RecBole's models were imported before the plugin was.
        with torch.autograd.set_detect_anomaly(False):
            loss = self.loss(batch, recency)
            loss.backward()
        if self.clip_grad_norm:
            clip_gradients(list(self.model.parameters()), **self.clip_grad_norm)
        self.optimizer.step()
        return loss.detach().reshape(())

    def loss(self, batch: Interaction, recency: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.enable_amp):
            return self.calculate_loss(batch, (self.settings.recency_weight * recency).exp())

    def evaluate(self, eval_data: Any, *arguments: Any, **options: Any) -> Any:
        """As RecBole's, with plain floats, which JSON and a saved state can hold."""
        with explaining_full_memory(f"set eval_batch_size below {eval_data and eval_data.step}"):
            figures = super().evaluate(eval_data, *arguments, **options)
        return figures and {name: float(value) for name, value in figures.items()}

    def state(self, epoch: int) -> dict[str, Any]:
        """What `restore` needs in order to go on from the start of an epoch."""
        record = {name: getattr(self, name) for name in RECORD} | {"start_epoch": epoch}
        parts = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        return {"record": record, **parts}

    def restore(self, state: dict[str, Any]) -> None:
        for name, value in state["record"].items():
            setattr(self, name, value)
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
