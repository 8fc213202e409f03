"""Opens a finished run folder, on the CPU and without its training data."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, Self

import safetensors.torch
import torch
from recbole.config import Config
from torch import Tensor

from dataset_atomic import InputError
from recbole_repeat.data.examples import Examples
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.models.base import ClickModel
from recbole_repeat.settings.kinds import user_path
from recbole_repeat.training.plan import Plan, model_class
from recbole_repeat.training.run_folder import (
    FORMAT,
    ITEMS,
    MODEL_FILES,
    POPULARITY,
    RESULT,
    WEIGHTS,
    RunFolder,
)


@dataclass(frozen=True)
class StoredRun:
    model: ClickModel  # ready to score
    item_ids: list[str]  # from index 1 on
    click_counts: Tensor  # [item_num] each index's clicks in training
    plan: Plan
    config: Config
    result: dict[str, Any]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        folder = RunFolder(user_path(path))
        check(folder)
        item_ids, plan = folder.read_json(ITEMS), read_plan(folder)
        config = IsolatedConfig(model_class(plan.model), plan.settings | {"use_gpu": False})
        catalogue = Examples.none(len(item_ids) + 1, config["MAX_ITEM_LIST_LENGTH"])
        with torch.random.fork_rng(devices=[]):  # the caller's random numbers stay as they were
            model = config.model_class(config, catalogue)
        try:
            model.load_state_dict(safetensors.torch.load((folder.path / WEIGHTS).read_bytes()))
        except RuntimeError:
            raise from_another_release(folder, f"its weights do not fit {plan.model}") from None
        click_counts = torch.tensor([0, *folder.read_json(POPULARITY)])
        return cls(model.eval(), item_ids, click_counts, plan, config, folder.read_json(RESULT))


def check(folder: RunFolder) -> None:
    """Refuse a folder that is not a run's, or is newer, incomplete or damaged."""
    path = folder.path
    if not path.exists():
        raise InputError(f"the run folder {path} does not exist")
    missing = [name for name in (FORMAT, *MODEL_FILES) if not (path / name).is_file()]
    if FORMAT in missing and WEIGHTS in missing:
        raise InputError(f"{path} is not a run folder: name the one that `train` printed")
    checksums = {} if FORMAT in missing else folder.read_format().get("crc32")
    if not folder.is_finished():
        raise InputError(
            f"{path} is incomplete: it has no {RESULT}; "
            "if its training was stopped, continue it with `train --resume --output`"
        )
    if missing:
        raise InputError(f"{path} is incomplete: it has no {' and no '.join(missing)}")
    if not isinstance(checksums, dict):
        raise folder.damaged(f"{FORMAT} has no checksums")
    if not isinstance(folder.read_json(RESULT), dict):
        raise folder.damaged(f"{RESULT} has no figures")
    for name in MODEL_FILES:
        if folder.checksum(name) != checksums.get(name):
            raise folder.damaged(f"{name} has changed since the run wrote it")


def read_plan(folder: RunFolder) -> Plan:
    """Settings that were added after the run take their defaults."""
    try:
        # Scoring logs nothing, so it does not need what training logged to.
        return Plan.resolve(None, None, folder.read_settings() | {"log_wandb": False})
    except InputError as error:
        raise from_another_release(folder, str(error)) from None


def from_another_release(folder: RunFolder, cause: str) -> InputError:
    return InputError(f"{folder.path} needs a newer or other release of recbole-repeat: {cause}")
