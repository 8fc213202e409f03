"""The time to load, fit and score with each counting baseline, against unmodified RecBole.

    python benchmarks/baseline_speed.py [--dataset=diginetica]

RecBole only loads the same examples and scores an untrained SRGNN once. Imports are left out on
both sides. Run it on an idle machine.
"""

import contextlib
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter
from typing import Any

from options import dataset_parser
from unmodified_recbole import cut_prefixes, import_recbole, load_srgnn

from dataset_atomic import prepare

BASELINES = ("Pop", "SPop", "ItemKNN", "STAN")


def time_recbole(folder: Path) -> tuple[float, float]:
    """Seconds to load, and to score."""
    import_recbole()
    cut = cut_prefixes(folder)
    start = perf_counter()
    trainer, _, test = load_srgnn(cut, eval_batch_size=512)
    loaded = perf_counter()
    trainer.evaluate(test, load_best_model=False)
    return loaded - start, perf_counter() - loaded


def time_ours(folder: Path) -> dict[str, tuple[float, dict[str, Any]]]:
    """Each model's seconds for a whole run, from atomic files to run folder, and its figures."""
    from recbole_repeat.training.pipeline import train_and_score
    from recbole_repeat.training.plan import Plan

    runs = {}
    for model in BASELINES:
        start = perf_counter()
        plan = Plan.resolve(model, folder.name, {"data_path": folder.parent, "fit": "all"})
        figures = train_and_score(plan)["test"]
        runs[model] = (perf_counter() - start, figures)
    return runs


def main() -> None:
    options = dataset_parser(__doc__).parse_args()
    folder = prepare(options.dataset, options.data_path).resolve()

    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.chdir(scratch),
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh_process,
    ):
        loading, scoring = fresh_process.submit(time_recbole, folder).result()
        runs = fresh_process.submit(time_ours, folder).result()

    print(f"{options.dataset}: RecBole loads in {loading:.1f} s and scores in {scoring:.1f} s")
    print(f"{'':<10}{'seconds':>9}{'faster by':>11}{'P@20':>8}{'MRR@20':>8}")
    for model, (seconds, figures) in runs.items():
        accuracy = "".join(f"{100 * figures[metric]:>8.2f}" for metric in ("hit@20", "mrr@20"))
        print(f"{model:<10}{seconds:>9.1f}{(loading + scoring) / seconds:>10.1f}x{accuracy}")


if __name__ == "__main__":
    main()
