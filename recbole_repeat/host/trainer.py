"""The private side of RecBole's trainer."""

import sys
from contextlib import nullcontext
from typing import Any
from unittest import mock

from recbole.config import Config
from recbole.trainer import Trainer
from torch import nn
from torch.optim import Optimizer

from dataset_atomic import InputError
from recbole_repeat.host.config import IsolatedConfig


class _NoTensorboard:
    def add_scalar(self, *_: Any) -> None: ...

    def add_hparams(self, *_: Any) -> None: ...


class HostedTrainer(Trainer):
    """Gives public names to the hooks that our trainer fills."""

    def __init__(self, config: Config, model: nn.Module) -> None:
        if not config["single_spec"]:
            raise InputError(f"RecBole's nproc cannot train {config['model']}: use torchrun run.py")
        # Our own runs write to their run folder only. RecBole makes two more, and in a way that
        # fails when two processes start at once.
        no_folders = mock.patch.multiple(
            sys.modules[Trainer.__module__],
            get_tensorboard=lambda _: _NoTensorboard(),
            ensure_dir=lambda _: None,
        )
        with no_folders if isinstance(config, IsolatedConfig) else nullcontext():
            super().__init__(config, model)

    def build_optimizer(self) -> Optimizer:
        return super()._build_optimizer()

    def train_epoch(self, train_data: Any, epoch: int) -> float:
        raise NotImplementedError

    def _build_optimizer(self) -> Optimizer:
        return self.build_optimizer()

    def _train_epoch(self, train_data: Any, epoch_idx: int, show_progress: bool = False) -> float:
        return self.train_epoch(train_data, epoch_idx)
