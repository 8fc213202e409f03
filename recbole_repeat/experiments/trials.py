"""One point of a search: a run that learns from the training set and is scored on validation."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from recbole_repeat.experiments.store import RunStore, failure_text
from recbole_repeat.host import inventory
from recbole_repeat.training.plan import Plan
from recbole_repeat.training.run_folder import RESULT, RunFolder

ON_VALIDATION = {"fit": "validate", "score_test": False, "save_predictions": False}
DIVERGED = "diverged.json"  # in place of a result, so that the trial is not tried again


@dataclass(frozen=True)
class Trial:
    plan: Plan
    folder: RunFolder
    status: str  # done, diverged or failed
    result: dict[str, Any] = field(default_factory=dict)
    error: str = ""

    @property
    def metric(self) -> str:
        return self.plan.settings["valid_metric"].lower()

    @property
    def bigger_is_better(self) -> bool:
        return not inventory.ranking_metrics()[self.metric.partition("@")[0]].smaller

    @property
    def figures(self) -> dict[str, float]:
        return {k: v for k, v in self.result.get("valid", {}).items() if k != "examples"}

    @property
    def score(self) -> float:
        """With no figures it is the worst, though finite, as hyperopt needs."""
        return self.figures.get(self.metric, 0.0 if self.bigger_is_better else sys.float_info.max)

    def for_recbole(self) -> dict[str, Any]:
        return {
            "model": self.plan.model,
            "best_valid_score": self.score,
            "valid_score_bigger": self.bigger_is_better,
            "best_valid_result": self.figures,
            "test_result": {},
        }


def trial_plan(options: Mapping[str, Any], point: Mapping[str, Any]) -> Plan:
    # Steps of 0.1 come to 0.30000000000000004.
    rounded = {key: float(f"{v:.12g}") if isinstance(v, float) else v for key, v in point.items()}
    return Plan.resolve(None, None, {**options, **rounded, **ON_VALIDATION})


def run_trial(plan: Plan, store: RunStore, folder: RunFolder) -> Trial:
    if (folder.path / DIVERGED).exists():
        return Trial(plan, folder, "diverged", error=folder.read_json(DIVERGED)["error"])
    try:
        if not folder.is_finished():
            store.finish(plan, folder)
    except FloatingPointError as error:
        folder.path.mkdir(exist_ok=True)
        folder.write_settings(plan.as_settings())
        folder.write_json(DIVERGED, {"error": failure_text(error)})
        return Trial(plan, folder, "diverged", error=failure_text(error))
    return Trial(plan, folder, "done", folder.read_json(RESULT))
