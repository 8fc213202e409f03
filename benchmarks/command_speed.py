"""Whole commands, and their loading and ranking, against unmodified RecBole's SRGNN.

    python benchmarks/command_speed.py [--dataset=diginetica]

A command is timed from start to exit, on converted data. SRGNN's epoch is worked out from its
speed over some seconds, before the commands and after them. Run it on an idle machine.
"""

import json
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from baseline_speed import time_recbole
from options import dataset_parser
from processes import run_python
from training_speed import WARM_UP_SECONDS, examples_a_second, start_baseline

from dataset_atomic import prepare

COMMANDS = ("--model=RNMSR --epochs=2", "--model=RNMSR", "--model=RepeatBlend")
SAMPLE_SECONDS = 8


def main() -> None:
    options = dataset_parser(__doc__).parse_args()
    folder = prepare(options.dataset, options.data_path).resolve()
    usual = [f"--dataset={folder.name}", f"--data_path={folder.parent}", "--show_progress=false"]

    spawn, runs = multiprocessing.get_context("spawn"), {}
    with (
        TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, spawn, os.chdir, (scratch,)) as recbole,
    ):
        loading, ranking = recbole.submit(time_recbole, folder).result()
        recbole.submit(start_baseline, folder, True).result()
        recbole.submit(examples_a_second, WARM_UP_SECONDS).result()
        rates = [recbole.submit(examples_a_second, SAMPLE_SECONDS).result()]
        for number, command in enumerate(COMMANDS):
            output = Path(scratch, str(number))
            done = run_python("run.py", *command.split(), *usual, f"--output={output}")
            runs[command] = done, json.loads((output / "result.json").read_bytes())
        rates.append(recbole.submit(examples_a_second, SAMPLE_SECONDS).result())

    epoch = runs[COMMANDS[0]][1]["train_examples"] / fmean(rates)
    print(f"RecBole loads in {loading:.1f} s, ranks in {ranking:.1f} s, an epoch in {epoch:.0f} s")
    for command, (done, result) in runs.items():
        seconds, test = result["seconds"], result["test"]
        print(f"\n{command}: {100 * test['hit@20']:.2f} / {100 * test['mrr@20']:.2f}")
        print(f"  whole    {done.seconds:6.1f} s  {done.seconds / epoch:5.2f} of an epoch")
        print(f"  loading  {seconds['load']:6.1f} s  {loading / seconds['load']:5.1f}x")
        print(f"  ranking  {seconds['evaluate']:6.1f} s  {ranking / seconds['evaluate']:5.1f}x")
        print(f"  memory   {done.peak_gb:6.2f} GB")


if __name__ == "__main__":
    main()
