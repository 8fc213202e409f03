"""Our models. Listing one here gives it a name in `train`, in RecBole and in the contract tests."""

from recbole_repeat.models.base import SessionModel
from recbole_repeat.models.pen4rec import PEN4Rec
from recbole_repeat.models.rnmsr import RNMSR

OUR_MODELS = ("RNMSR", "PEN4Rec")  # every other model is a baseline
MODELS: dict[str, type[SessionModel]] = {model.__name__: model for model in [RNMSR, PEN4Rec]}
