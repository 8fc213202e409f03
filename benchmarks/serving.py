"""Speed, memory and correctness of recommending, against unmodified RecBole's SRGNN.

    python benchmarks/serving.py RUN PART... [--data_path=dataset] [--share=0.1]

    speed   one session and many, through Python, beside SRGNN
    http    one session, through the server
    lists   whether every test prefix gets the list that was scored, in bulk
    alone   the same, asked one prefix at a time
    memory  the peak of the recommend command, on files of two sizes

The sessions are the test prefixes of the run's dataset. Ours is timed from ids to ids. SRGNN is
timed from ready tensors to its top k, at its default batch size and at a faster one; it is
untrained, which makes no difference to its speed. Run it on an idle machine.
"""

import argparse
import json
import os
import tempfile
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from contextlib import chdir, closing
from functools import partial
from itertools import cycle, islice, pairwise
from pathlib import Path
from statistics import median
from time import perf_counter, sleep
from typing import Any

import psutil
import torch
from local_server import COMMAND, percentiles, post, served
from recbole.data.interaction import Interaction
from unmodified_recbole import cut_prefixes, load_srgnn

from dataset_atomic import Dataset, prepare, read_dataset
from recbole_repeat import Recommender
from recbole_repeat.training.pipeline import score
from recbole_repeat.training.trainer import SessionTrainer

TOP, ROUNDS = 20, 3
SINGLES, BULK, FILE_SESSIONS = 1000, 4096, (100_000, 1_000_000)
BASELINE_BATCHES = (4096, 128)
PARTS = ["speed", "http", "lists", "alone", "memory"]
Sessions = list[list[str]]


def durations(call: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    seconds = []
    for each in inputs:
        start = perf_counter()
        call(each)
        seconds.append(perf_counter() - start)
    return seconds


def compare_speed(
    ours: dict[str, Recommender], sessions: Sessions, folder: Path, share: float
) -> None:
    trainer, _, test = load_srgnn(cut_prefixes(folder))
    model, table = trainer.model.eval(), test.dataset.inter_feat
    singles, bulk = (min(int(count * share), len(sessions)) for count in (SINGLES, BULK))

    @torch.no_grad()
    def srgnn(batch: Interaction) -> None:
        model.full_sort_predict(batch).topk(TOP)

    def batches(count: int, size: int) -> list[Interaction]:
        return [table[start : min(start + size, count)] for start in range(0, count, size)]

    times: dict[str, list[float]] = defaultdict(list)
    rates: dict[str, list[float]] = defaultdict(list)
    for _ in range(ROUNDS):
        times["SRGNN"] += durations(srgnn, batches(singles, 1))
        for size in BASELINE_BATCHES:
            rates[f"SRGNN, batch {size}"].append(bulk / sum(durations(srgnn, batches(bulk, size))))
        for name, recommender in ours.items():
            times[name] += durations(recommender.recommend, sessions[:singles])
            answers = recommender.recommend_many(sessions[:bulk], TOP)
            rates[name].append(bulk / sum(durations(partial(deque, maxlen=0), [answers])))

    for name, seconds in times.items():
        ratio = median(times["SRGNN"]) / median(seconds)
        print(f"One session, {name:<20}{percentiles(seconds)}  {ratio:.1f}x")
    baselines = {size: median(rates[f"SRGNN, batch {size}"]) for size in BASELINE_BATCHES}
    for name, measured in rates.items():
        rate = median(measured)
        ratios = ", ".join(f"{rate / base:.1f}x batch {size}" for size, base in baselines.items())
        print(f"Bulk, {name:<27}{rate:,.0f} sessions a second  {ratios}")


def time_http(run: Path, sessions: Sessions, compile: bool) -> None:
    with served(run, compile) as server, closing(server.connect()) as connection:

        def ask(items: list[str]) -> None:
            status, body = post(connection, json.dumps({"items": items}).encode())
            assert status == 200, body

        ask(sessions[0])  # waits for the server to start
        name = "HTTP, compiled" if compile else "HTTP"
        print(f"One session, {name:<20}{percentiles(durations(ask, sessions))}")


def measure_memory(run: Path, sessions: Sessions, count: int) -> None:
    with Path("sessions.txt").open("w", encoding="utf-8") as file:
        file.writelines("\t".join(items) + "\n" for items in islice(cycle(sessions), count))
    options = ["--input=sessions.txt", "--separator=tab", f"--output={os.devnull}"]
    start, peak = perf_counter(), 0
    with psutil.Popen([*COMMAND, "recommend", run, *options]) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            sleep(0.02)
    assert process.returncode == 0
    print(f"File of {count:,} sessions: {perf_counter() - start:.0f} s, peak {peak / 1e6:.0f} MB")


def check_lists(
    ours: dict[str, Recommender], dataset: Dataset, sessions: Sessions, alone: bool
) -> None:
    """A session alone is summed in another order than a batch, which can swap near-ties."""
    recommender = ours["Python"]
    trainer = SessionTrainer(recommender.run.config, recommender.run.model)
    score(trainer, dataset)
    lists = trainer.eval_collector.lists[: len(sessions), :TOP].tolist()
    expected = [[dataset.item_ids[index - 1] for index in row] for row in lists]
    for name, way in ours.items():
        answers = map(way.recommend, sessions) if alone else way.recommend_many(sessions)
        name += ", alone" if alone else ", in bulk"
        gaps = [
            widest_gap(recommender, session, wanted, given)
            for session, wanted, answer in zip(sessions, expected, answers, strict=True)
            if (given := [each["item"] for each in answer]) != wanted
        ]
        swaps = f"; the rest swap scores at most {max(gaps):.0e} apart" if gaps else ""
        print(f"{name}: {len(sessions) - len(gaps):,} of {len(sessions):,} lists as scored{swaps}")


def widest_gap(
    recommender: Recommender, session: list[str], wanted: list[str], given: list[str]
) -> float:
    answer = recommender.recommend(session, len(recommender.index))
    scores = {each["item"]: each["score"] for each in answer}
    return max(abs(scores[one] - scores[other]) for one, other in zip(wanted, given, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("run", type=lambda text: Path(text).resolve())
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--share", type=float, default=1, help="of every count, for a quick look")
    options = parser.parse_args()
    recommender = Recommender.load(options.run)
    ours = {"Python": recommender}
    if {"speed", "lists", "alone"} & set(options.parts):
        ours["Python, compiled"] = Recommender(recommender.run, compile=True)
    plan, share = recommender.run.plan, options.share
    folder = prepare(plan.dataset, options.data_path, plan.log_options).resolve()
    dataset = read_dataset(folder)
    assert dataset.item_ids == recommender.run.item_ids, "the dataset has changed since the run"
    clicks = [dataset.item_ids[index - 1] for index in dataset.test.clicks.tolist()]
    sessions = [clicks[start:end] for start, end in pairwise(dataset.test.offsets)]

    print(f"{plan.model} on {dataset.name}, threads: {torch.get_num_threads()}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # RecBole writes logs there
        if "speed" in options.parts:
            compare_speed(ours, sessions, folder, share)
        if "http" in options.parts:
            for compile in (False, True):
                time_http(options.run, sessions[: int(ROUNDS * SINGLES * share)], compile)
        for part in sorted({"lists", "alone"} & set(options.parts)):
            check_lists(ours, dataset, sessions[: int(len(sessions) * share)], part == "alone")
        if "memory" in options.parts:
            for count in FILE_SESSIONS:
                measure_memory(options.run, sessions, int(count * share))


if __name__ == "__main__":
    main()
