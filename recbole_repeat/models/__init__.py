"""The models written here. Listing one gives it a name in `train` and in the contract tests.

Under RecBole's own entry points, a name that RecBole has stays RecBole's.
"""

from recbole_repeat.models.base import ClickModel
from recbole_repeat.models.baselines.bpr import BPR
from recbole_repeat.models.baselines.csrm import CSRM
from recbole_repeat.models.baselines.fpmc import FPMC
from recbole_repeat.models.baselines.gce_gnn import GCEGNN
from recbole_repeat.models.baselines.item_knn import ItemKNN
from recbole_repeat.models.baselines.popularity import Pop, SPop
from recbole_repeat.models.baselines.stan import STAN
from recbole_repeat.models.pen4rec import PEN4Rec
from recbole_repeat.models.repeat_blend import RepeatBlend
from recbole_repeat.models.rnmsr import RNMSR

OUR_MODELS = ("RNMSR", "PEN4Rec", "RepeatBlend")  # every other model is a baseline
MODELS: dict[str, type[ClickModel]] = {
    model.__name__: model
    for model in [RNMSR, PEN4Rec, RepeatBlend, Pop, SPop, ItemKNN, STAN, BPR, FPMC, CSRM, GCEGNN]
}
