"""Training examples a second, against unmodified RecBole's SRGNN on the same data.

    python benchmarks/training_speed.py [--dataset=diginetica]

Run it on an idle machine. Each contender has a process of its own, and the rounds alternate, so
that a change in the machine's speed reaches all of them alike.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

from options import dataset_parser
from unmodified_recbole import BATCH_SIZE, cut_prefixes, load_srgnn

from dataset_atomic import prepare, read_dataset

BASELINE = "RecBole's SRGNN"
UNCHECKED = "RecBole's SRGNN, anomaly detection off"
WARM_UP_SECONDS = 3
# Diginetica has a batch and a sample of its own. These are the defaults on other data.
ELSEWHERE = {"train_batch_size": BATCH_SIZE, "sample_size": 4096}
CONTENDERS: dict[str, tuple[str, dict[str, Any]]] = {
    "RNMSR": ("RNMSR", {}),
    "RNMSR --softmax=full": ("RNMSR", {"softmax": "full"}),
    "RNMSR, batch 512, 4,096 draws": ("RNMSR", ELSEWHERE),
    "PEN4Rec": ("PEN4Rec", {}),
    "PEN4Rec, batch 512, 4,096 draws": ("PEN4Rec", ELSEWHERE),
}

_train_a_little: Callable[[], int]  # set in each worker; returns how many examples it used


def start_ours(folder: Path, model: str, options: dict[str, Any]) -> None:
    global _train_a_little
    from recbole_repeat.host.config import IsolatedConfig
    from recbole_repeat.training.fitting import Fitting, examples_of
    from recbole_repeat.training.plan import Plan, model_class

    dataset = read_dataset(folder)
    plan = Plan.resolve(model, dataset.name, options)
    config = IsolatedConfig(model_class(model), plan.settings)
    examples = examples_of(dataset, [dataset.train, dataset.valid], config)
    trainer, loader = Fitting(config).start(config, examples)
    batches = (batch for epoch in count() for batch in loader.epoch(epoch))

    def train_a_little() -> int:
        batch, recency = next(batches)
        trainer.step(batch, recency)
        return len(batch)

    _train_a_little = train_a_little


def start_baseline(folder: Path, anomaly_detection: bool) -> None:
    global _train_a_little
    import torch

    trainer, loader, _ = load_srgnn(cut_prefixes(folder))
    if not anomaly_detection:  # importing RecBole's sequential models turns it on
        torch.autograd.set_detect_anomaly(False)
    batches = (batch for _ in count() for batch in loader)

    def train_a_little() -> int:
        few = list(islice(batches, 2))
        trainer._train_epoch(few, 0)
        return sum(map(len, few))

    _train_a_little = train_a_little


def examples_a_second(seconds: float) -> float:
    import torch

    start, examples = perf_counter(), 0
    while perf_counter() - start < seconds:
        examples += _train_a_little()
    if torch.cuda.is_initialized():  # its last steps may still be queued
        torch.cuda.synchronize()
    return examples / (perf_counter() - start)


def measure(
    starts: dict[str, tuple[Any, ...]], rounds: int, seconds: float
) -> dict[str, list[float]]:
    """Each contender's examples a second in each round, given the call that starts it."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as scratch:  # RecBole writes to the working folder
        workers = {name: ProcessPoolExecutor(1, spawn, os.chdir, (scratch,)) for name in starts}
        for name, worker in workers.items():
            worker.submit(*starts[name]).result()
            worker.submit(examples_a_second, WARM_UP_SECONDS).result()
        rates: dict[str, list[float]] = {name: [] for name in workers}
        for _ in range(rounds):
            for name, worker in workers.items():
                rates[name].append(worker.submit(examples_a_second, seconds).result())
        for worker in workers.values():
            worker.shutdown()
    return rates


def main() -> None:
    parser = dataset_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="for each contender, each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder = prepare(options.dataset, options.data_path).resolve()

    starts: dict[str, tuple[Any, ...]] = {
        BASELINE: (start_baseline, folder, True),
        UNCHECKED: (start_baseline, folder, False),
    }
    starts |= {name: (start_ours, folder, *entry) for name, entry in CONTENDERS.items()}
    rates = measure(starts, options.rounds, options.seconds)

    print(f"{options.dataset}: median training examples a second of {options.rounds} rounds")
    print("The ratios are to the first row and to the second.")
    for name, measured in rates.items():
        rate = median(measured)
        ratios = "".join(f"{rate / median(rates[row]):>7.1f}x" for row in (BASELINE, UNCHECKED))
        print(f"{name:<40}{rate:>9,.0f}{ratios}   ({min(measured):,.0f} to {max(measured):,.0f})")


if __name__ == "__main__":
    main()
