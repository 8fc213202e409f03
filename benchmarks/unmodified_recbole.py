"""RecBole's SRGNN as its users get it, which the benchmarks time ours against.

The dataset, loaders, model and trainer are RecBole's own, with only the repairs that let it load.
RecBole writes logs to the working folder, so call these from a scratch one.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import recbole_repeat

BATCH_SIZE = 512
PREFIX_LENGTH = 20  # RecBole pads every prefix to the longest, so whole ones would handicap it
SPLITS = ["train", "valid", "test"]


def cut_prefixes(folder: Path) -> Path:
    """Copy a dataset's atomic files into the working folder, with each prefix's latest clicks."""
    copy = Path(tempfile.mkdtemp(dir=Path.cwd()), "cut")
    copy.mkdir()
    for split in SPLITS:
        with (
            (folder / f"{folder.name}.{split}.inter").open(encoding="utf-8") as whole,
            (copy / f"cut.{split}.inter").open("w", encoding="utf-8") as cut,
        ):
            for line in whole:
                session, prefix, target = line.split("\t")
                cut.write("\t".join([session, " ".join(prefix.split()[-PREFIX_LENGTH:]), target]))
    return copy


def import_recbole() -> None:
    """Call this before starting a clock, to leave imports out of the time."""
    recbole_repeat.register()
    sys.argv = sys.argv[:1]  # Config would read the benchmark's options


def load_srgnn(folder: Path, **settings: Any) -> tuple[Any, Any, Any]:
    """A trainer with an untrained `model`, the training loader and the test loader."""
    import_recbole()
    import torch
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation
    from recbole.model.sequential_recommender import SRGNN
    from recbole.trainer import Trainer

    torch.autograd.set_detect_anomaly(True)  # as importing its models leaves it, without us
    usual = {
        "data_path": str(folder.parent),
        "benchmark_filename": SPLITS,
        "USER_ID_FIELD": "session_id",
        "load_col": None,
        "alias_of_item_id": ["item_id_list"],
        "train_neg_sample_args": None,
        "gpu_id": os.environ.get("CUDA_VISIBLE_DEVICES", "0"),  # which RecBole overwrites with it
        "embedding_size": 100,
        "train_batch_size": BATCH_SIZE,
        "metrics": ["Hit", "MRR"],
        "topk": [20],
        "valid_metric": "MRR@20",
    }
    config = Config(SRGNN, folder.name, config_dict=usual | settings)
    train, _, test = data_preparation(config, create_dataset(config))
    return Trainer(config, SRGNN(config, train.dataset).to(config["device"])), train, test
