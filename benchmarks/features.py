"""Times each feature through Python and the command line, on generated logs of several shapes.

    python benchmarks/features.py [--workloads short long ...] [--model=RNMSR]

Every step has a fresh process. Python's time is that of the call alone; the command line's runs
from start to exit. Training is one epoch, and tuning two trials of one. Run it on an idle machine.
"""

import argparse
import io
import json
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from processes import run_python

STEPS = ("convert", "load", "train", "evaluate", "recommend", "tune")
TRAINING = ("convert", "train")
HELD_OUT = 10_000  # clicks in the test set, and sessions in the file to recommend for


class Workload(NamedTuple):
    items: int
    clicks: int
    session_length: int
    steps: tuple[str, ...] = STEPS


WORKLOADS = {
    "short": Workload(1_000, 100_000, 3),
    "long": Workload(10_000, 100_000, 60),
    "43k-items": Workload(43_000, 1_300_000, 5, TRAINING),
    # Not tuned: every trial would rank a million items for a tenth of the sessions.
    "1m-items": Workload(1_000_000, 1_300_000, 5, STEPS[:-1]),
    "tenth": Workload(30_000, 750_000, 5, TRAINING),
    "yoochoose-size": Workload(30_000, 7_400_000, 5, TRAINING),
}


def write_inputs(folder: Path, workload: Workload) -> None:
    """Popular and rare items, with every item clicked and some clicks going back."""
    random, count = np.random.default_rng(0), workload.clicks
    items = (workload.items * random.random(count) ** 3).astype(int)
    [back] = np.nonzero(random.random(count) < 0.2)
    items[back] = items[back - 2]
    items[random.choice(count, workload.items, replace=False)] = np.arange(workload.items)
    lengths = 1 + random.geometric(1 / (workload.session_length - 1), count)
    sessions = np.searchsorted(lengths.cumsum(), np.arange(count), side="right")
    log = {"session_id": sessions, "item_id": items, "timestamp": 1_700_000_000 + np.arange(count)}
    pd.DataFrame(log).to_csv(folder / "clicks.csv", index=False)
    lines = (" ".join(map(str, random.choice(items, length))) for length in lengths[:HELD_OUT])
    (folder / "sessions.txt").write_text("\n".join(lines) + "\n")
    (folder / "grid.hyper").write_text("dropout_prob choice [0.1, 0.3]\n")


def settings(folder: Path, model: str) -> dict[str, Any]:
    usual = {"model": model, "dataset": "shop", "data_path": str(folder)}
    return usual | {"epochs": 1, "show_progress": False}


def command(step: str, folder: Path, model: str) -> list[str]:
    options = [f"--{key}={value}" for key, value in settings(folder, model).items()]
    log = [f"{folder}/clicks.csv", f"--test_days={HELD_OUT / 86400}", f"--data_path={folder}"]
    files = [f"--input={folder}/sessions.txt", f"--output={folder}/answers.jsonl"]
    return {
        "convert": ["log", *log, "--name=shop"],
        "train": [*options, "--fit=all", f"--output={folder}/run"],
        "evaluate": [f"{folder}/run"],
        "recommend": [f"{folder}/run", *files],
        "tune": [*options, f"--params_file={folder}/grid.hyper", f"--output={folder}/search"],
    }[step]


def time_call(step: str, folder: Path, model: str) -> float:
    from dataset_atomic import prepare, read_dataset
    from recbole_repeat import Recommender, objective_function, run
    from recbole_repeat.serving.evaluation import evaluate

    usual = settings(folder, model) | {"checkpoint_dir": str(folder / "saved")}
    sessions = map(str.split, (folder / "sessions.txt").read_text().splitlines())
    calls: dict[str, Callable[[], object]] = {
        "convert": lambda: prepare(f"{folder}/clicks.csv", folder),
        "load": lambda: read_dataset(folder / "shop"),
        "train": lambda: run(**usual, fit="all"),
        "evaluate": lambda: evaluate(Recommender.load(folder / "run")),
        "recommend": lambda: list(Recommender.load(folder / "run").recommend_many(sessions)),
        "tune": lambda: [objective_function(usual | {"dropout_prob": p}) for p in (0.1, 0.3)],
    }
    start = perf_counter()
    with redirect_stderr(io.StringIO()):  # a conversion's report
        calls[step]()
    return perf_counter() - start


def time_workload(name: str, folder: Path, model: str) -> None:
    workload = WORKLOADS[name]
    # In a child, since a process starts with its parent's peak memory as its own.
    run_python(__file__, "--workloads", name, "--call", "write", str(folder))
    print(f"\n{name}: {workload.items:,} items, {workload.clicks:,} clicks, ", end="")
    print(f"{workload.session_length} a session")
    print(f"  {'':<10}{'command s':>10}{'Python s':>10}{'peak GB':>9}")
    for step in workload.steps:
        cells, peak = ["", ""], 0.0
        if step != "load":
            done = run_python("-m", "recbole_repeat", step, *command(step, folder, model))
            cells[0], peak = f"{done.seconds:.1f}", done.peak_gb
        if workload.steps != TRAINING:
            done = run_python(__file__, f"--model={model}", "--call", step, str(folder))
            cells[1], peak = f"{float(done.output):.1f}", max(peak, done.peak_gb)
        print(f"  {step:<10}{cells[0]:>10}{cells[1]:>10}{peak:>9.2f}", flush=True)
    result = json.loads((folder / "run/result.json").read_bytes())
    examples, seconds = result["train_examples"], result["seconds"]
    print(f"  trained on {examples:,} examples at {examples / seconds['train']:,.0f} a second,")
    print(f"  ranked for {result['test']['examples'] / seconds['evaluate']:,.0f} a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--model", default="RNMSR")
    parser.add_argument("--call", nargs=2, help=argparse.SUPPRESS)  # in a child process
    options = parser.parse_args()
    if options.call:
        step, folder = options.call
        if step == "write":
            write_inputs(Path(folder), WORKLOADS[options.workloads[0]])
        else:
            print(time_call(step, Path(folder), options.model))
        return
    for name in options.workloads:
        with TemporaryDirectory() as folder:
            time_workload(name, Path(folder), options.model)


if __name__ == "__main__":
    main()
