"""How long training lasts, and the learning rate at each step."""

import math

from recbole_repeat.settings.groups import TrainingSettings


class Schedule:
    def __init__(self, settings: TrainingSettings, steps_per_epoch: int, epochs: int) -> None:
        self.settings = settings
        self.steps_per_epoch = steps_per_epoch
        self.steps = epochs * steps_per_epoch

    def learning_rate(self, epoch: int, batch: int) -> float:
        settings = self.settings
        if settings.schedule == "step":
            return settings.learning_rate * settings.decay_factor ** (
                epoch // settings.decay_epochs
            )
        if settings.schedule == "constant":
            return settings.learning_rate
        step = epoch * self.steps_per_epoch + batch
        warmup = int(settings.warmup_share * self.steps)
        rising, falling = (step + 1) / (warmup + 1), (self.steps - step) / (self.steps - warmup)
        return settings.learning_rate * min(rising, falling)


def planned_epochs(settings: TrainingSettings, steps_per_epoch: int) -> int:
    """A small log gets more epochs, since a few steps teach a model nothing."""
    return max(settings.epochs, math.ceil(settings.min_steps / steps_per_epoch))
