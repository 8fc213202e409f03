"""Trains the final model in the way that `fit` names, from the start or from a saved state."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from recbole.config import Config
from recbole.utils import init_seed
from torch import Tensor

from dataset_atomic import Dataset, InputError, Split
from recbole_repeat.data.examples import Examples
from recbole_repeat.data.loaders import EvaluationLoader, TrainingLoader
from recbole_repeat.models.repeat_blend import RepeatBlend
from recbole_repeat.training.blending import fit_blender
from recbole_repeat.training.distributed import ALONE, Team
from recbole_repeat.training.trainer import SessionTrainer


@dataclass
class Progress:
    """All that a run has worked out so far, in tensors and plain values."""

    trainer: dict[str, Any] | None = None  # the state of the training that is under way
    valid_history: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int | None = None
    best_weights: dict[str, Any] | None = None
    # These two are set when validation is over.
    valid: dict[str, float] | None = None
    scheduled_epochs: int | None = None
    blender: dict[str, Tensor] | None = None  # RepeatBlend's, once its rehearsal is over


@dataclass
class Fitting:
    config: Config
    progress: Progress = field(default_factory=Progress)
    save: Callable[[Progress], None] = lambda _: None
    team: Team = ALONE

    def run(self, dataset: Dataset) -> tuple[SessionTrainer, dict[str, Any]]:
        """The trainer with the final model, and what `result.json` says of its training."""
        config, train, valid = self.config, dataset.train, dataset.valid

        def examples(*splits: Split) -> Examples:
            return examples_of(dataset, list(splits), config)

        has_valid, is_final = len(valid.targets) > 0, config["fit"] != "validate"
        if not (has_valid or is_final):
            raise InputError(f"{dataset.name} has no validation examples: use --fit=all")
        if config.model_class is RepeatBlend and self.progress.blender is None:
            self.rehearse(examples(train), examples(valid) if has_valid and is_final else None)
        progress = self.progress
        if config["fit"] != "all" and has_valid and progress.valid is None:
            trainer, loader = self.start(config, examples(train))
            self.fit_with_validation(trainer, loader, examples(valid))
        if is_final:
            if progress.scheduled_epochs:
                # The refit replays the schedule that validation scored, up to its best epoch.
                config = deepcopy(config)
                config["epochs"], config["min_steps"] = progress.scheduled_epochs, 0
            trainer, loader = self.start(config, examples(train, valid))
            self.fit(trainer, loader, stop_after=progress.best_epoch)
        return trainer, {
            "epochs": progress.best_epoch or trainer.epochs,
            "train_examples": len(loader.dataset),
            "train_loss": list(trainer.train_loss_dict.values()),
            "valid": progress.valid,
            "valid_history": progress.valid_history,
            **({"blended": bool(progress.blender["is_fitted"])} if progress.blender else {}),
        }

    def rehearse(self, train: Examples, valid: Examples | None) -> None:
        """Train RepeatBlend's base without the newest sessions, and fit its blender on those.

        They are `valid`, and then this is also the first half of a refit, or else part of `train`.
        """
        older, newest = train.hold_out() if valid is None else (train, valid)
        trainer, loader = self.start(self.config, older)
        if self.config["fit"] != "all" and len(newest) and self.config["eval_step"] > 0:
            self.fit_with_validation(trainer, loader, newest)
        else:
            self.fit(trainer, loader)
        if valid is None:
            self.progress = Progress()
        arguments = trainer.model, newest, self.config, trainer.enable_amp
        self.progress.blender = self.team.lead(fit_blender, *arguments)

    def start(self, config: Config, examples: Examples) -> tuple[SessionTrainer, TrainingLoader]:
        init_seed(config["seed"], config["reproducibility"])
        model = config.model_class(config, examples).to(config["device"])
        if self.progress.blender:
            model.blender.load_state_dict(self.progress.blender)
        return SessionTrainer(config, model, self.team), TrainingLoader(examples, config)

    def fit(self, trainer: SessionTrainer, loader: TrainingLoader, **options: Any) -> None:
        def save(epoch: int) -> None:
            self.progress.trainer = trainer.state(epoch) if epoch else None
            if epoch or self.progress.valid or self.progress.blender:
                self.save(self.progress)

        if self.progress.trainer:
            trainer.restore(self.progress.trainer)
        quiet = {"verbose": False, "saved": False, "show_progress": self.config["show_progress"]}
        trainer.fit(loader, before_epoch=save, **quiet, **options)
        self.progress.trainer = None

    def fit_with_validation(
        self, trainer: SessionTrainer, loader: TrainingLoader, examples: Examples
    ) -> None:
        """Leaves the model with the weights of its best epoch."""
        progress = self.progress

        def record(epoch: int, value: float) -> None:
            progress.valid_history.append({"epoch": epoch + 1, trainer.valid_metric: value})
            if trainer.cur_step == 0:  # RecBole's count of scorings since the best one
                progress.best_epoch = epoch + 1
                progress.best_weights = deepcopy(trainer.model.state_dict())

        valid_data = EvaluationLoader(examples, self.config, self.team.share)
        self.fit(trainer, loader, valid_data=valid_data, callback_fn=record)
        if progress.best_weights:  # a model that fits itself has no epochs
            trainer.model.load_state_dict(progress.best_weights)
        progress.best_weights, progress.scheduled_epochs = None, trainer.epochs
        progress.valid = trainer.best_valid_result | {"examples": len(examples)}


class SelfContainedTrainer(SessionTrainer):
    """For RecBole's entry points, which call `fit` once and know of no rehearsal."""

    def fit(self, train_data: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(self.model, RepeatBlend):
            fitting = Fitting(self.config)
            fitting.rehearse(TrainingLoader.from_recbole(train_data, self.config).dataset, None)
            self.model.blender.load_state_dict(fitting.progress.blender or {})
        return super().fit(train_data, *arguments, **options)


def examples_of(dataset: Dataset, splits: list[Split], config: Config) -> Examples:
    item_num, width = len(dataset.item_ids) + 1, config["MAX_ITEM_LIST_LENGTH"]
    return Examples.from_splits(splits, item_num, width, config["device"])
