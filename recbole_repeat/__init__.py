"""Next-click prediction for anonymous sessions, as a RecBole plugin.

PyTorch and RecBole take seconds to import, so each function imports them when it is called.
"""

from typing import Any

from dataset_atomic import InputError

__all__ = ["InputError", "register", "run"]


def register() -> None:
    """Make our models known to RecBole's own entry points, such as `run_recbole`.

    Call it before importing `recbole.quick_start`, which may not import until it is repaired.
    """
    from recbole_repeat.host.registration import register_models
    from recbole_repeat.models import MODELS
    from recbole_repeat.training.trainer import SessionTrainer

    register_models(MODELS, SessionTrainer)


def run(model: str | None = None, dataset: str | None = None, **settings: Any) -> dict[str, Any]:
    """Train a model, score the test set and write a run folder.

    Takes the settings of the `train` command. Returns what `result.json` holds, and the run
    folder's path as `output`. Raises `InputError` for a fault in a setting or a file.
    """
    from recbole_repeat.training.pipeline import train_and_score
    from recbole_repeat.training.plan import Plan

    return train_and_score(Plan.resolve(model, dataset, settings))
