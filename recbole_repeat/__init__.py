"""Next-click prediction for anonymous sessions, as a RecBole plugin.

PyTorch and RecBole take seconds to import, so they are imported when first needed.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dataset_atomic import InputError

if TYPE_CHECKING:
    from recbole_repeat.experiments.tuning import objective_function
    from recbole_repeat.serving.recommender import Recommender

__all__ = ["InputError", "Recommender", "objective_function", "register", "run"]
_HOMES = {"Recommender": "serving.recommender", "objective_function": "experiments.tuning"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def register() -> None:
    """Make our models known to RecBole's own entry points, such as `run_recbole`.

    Call it before importing `recbole.quick_start`, which may not import until it is repaired.
    """
    from recbole_repeat.host.registration import register_models
    from recbole_repeat.models import MODELS
    from recbole_repeat.training.fitting import SelfContainedTrainer

    register_models(MODELS, SelfContainedTrainer)


def run(model: str | None = None, dataset: str | None = None, **settings: Any) -> dict[str, Any]:
    """Train a model, score the test set and write a run folder.

    Takes the settings of the `train` command. Returns what `result.json` holds, and the run
    folder's path as `output`. Raises `InputError` for a fault in a setting or a file.
    """
    from recbole_repeat.training.pipeline import plan_and_train

    return plan_and_train(model, dataset, settings)
