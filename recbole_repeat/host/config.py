"""RecBole's `Config`, built from settings that are already checked."""

from collections.abc import Mapping
from typing import Any

import torch
from recbole.config import Config

from dataset_atomic import InputError

# Cross-entropy models refuse RecBole's default negative sampling.
FIXED_SETTINGS: dict[str, Any] = {"train_neg_sample_args": None}


class IsolatedConfig(Config):
    """RecBole's own reads `sys.argv`, passes text to `eval` and sets `CUDA_VISIBLE_DEVICES`."""

    def __init__(self, model: type, settings: Mapping[str, Any]) -> None:
        # We read the data ourselves, so a dataset's name must not select RecBole's settings for it.
        super().__init__(model, "sessions", config_dict={**settings, **FIXED_SETTINGS})

    def _load_cmd_line(self) -> dict[str, Any]:
        return {}

    def _convert_config_dict(self, config_dict: dict[str, Any]) -> dict[str, Any]:
        return config_dict

    def _init_device(self) -> None:
        device = choose_device(self["use_gpu"], self["gpu_id"])
        self.final_config_dict.update(single_spec=True, local_rank=0, device=device)


def choose_device(use_gpu: bool, gpu_id: str) -> torch.device:
    if not (use_gpu and gpu_id and torch.cuda.is_available()):
        return torch.device("cpu")
    if int(gpu_id) >= (count := torch.cuda.device_count()):
        raise InputError(f"gpu_id must be from 0 to {count - 1} on this machine, not {gpu_id}")
    return torch.device("cuda", int(gpu_id))
