"""Training on a GPU: against unmodified RecBole's SRGNN, by the epoch, and as a whole command.

    python benchmarks/gpu.py [--dataset=diginetica]

An epoch is worked out from the speed over some seconds, after a warm-up.
"""

import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
from options import dataset_parser
from processes import CHECKOUT, run_python
from training_speed import BASELINE, UNCHECKED, measure, start_baseline, start_ours
from unmodified_recbole import BATCH_SIZE

from dataset_atomic import prepare

CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "RNMSR --softmax=full": ("RNMSR", {"softmax": "full"}),
    "RNMSR": ("RNMSR", {}),
    "PEN4Rec": ("PEN4Rec", {}),
}
ROUNDS, SECONDS = 3, 3


def main() -> None:
    options = dataset_parser(__doc__).parse_args()
    folder = prepare(options.dataset, options.data_path).resolve()
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else "No GPU: this is the CPU")

    with TemporaryDirectory() as scratch:
        data = [f"--dataset={folder.name}", f"--data_path={folder.parent}"]
        done = run_python("run.py", "--model=RNMSR", *data, f"--output={scratch}")
        result = json.loads(Path(scratch, "result.json").read_bytes())
    print(f"The default RNMSR command: {done.seconds:.1f} s, {accuracy(result['test'])}")
    published = pd.read_csv(CHECKOUT / "docs/results.csv")
    same_run = "study == 'main' and model == 'RNMSR' and dataset == @folder.name and seed == 2020"
    for _, row in published.query(same_run).iterrows():
        print(f"The same in docs/results.csv, on the {row['device']}: {accuracy(row)}")

    starts: dict[str, tuple[Any, ...]] = {
        BASELINE: (start_baseline, folder, True),
        UNCHECKED: (start_baseline, folder, False),
    }
    for name, (model, settings) in CONTENDERS.items():
        starts[name] = (start_ours, folder, model, settings | {"train_batch_size": BATCH_SIZE})
    rates = {name: median(each) for name, each in measure(starts, ROUNDS, SECONDS).items()}
    print(f"\nAt batch {BATCH_SIZE}: examples a second, against the first row, and an epoch")
    for name, rate in rates.items():
        epoch = result["train_examples"] / rate
        print(f"{name:<40}{rate:>10,.0f}{rate / rates[BASELINE]:>7.1f}x{epoch:>8.1f} s")


def accuracy(figures: Any) -> str:
    return f"P@20 {100 * figures['hit@20']:.2f}, MRR@20 {100 * figures['mrr@20']:.2f}"


if __name__ == "__main__":
    main()
