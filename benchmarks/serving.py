"""Speed, memory and correctness of recommending, against unmodified RecBole's SRGNN.

    python benchmarks/serving.py RUN [--data_path=dataset] [--share=0.1]

The sessions are the test prefixes of the run's dataset. Ours is timed from ids to ids. SRGNN is
timed from ready tensors to its top k, at the better of two batch sizes; it is untrained, which
makes no difference to its speed. Run it on an idle machine.
"""

import argparse
import json
import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import chdir, closing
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
SINGLES, BULK, FILE_SESSIONS = 1000, 5000, (100_000, 1_000_000)
BASELINE_BATCHES = (128, 1024)
Sessions = list[list[str]]


def durations(call: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    seconds = []
    for each in inputs:
        start = perf_counter()
        call(each)
        seconds.append(perf_counter() - start)
    return seconds


def compare_speed(recommender: Recommender, sessions: Sessions, folder: Path, share: float) -> None:
    trainer, _, test = load_srgnn(cut_prefixes(folder))
    model, table = trainer.model.eval(), test.dataset.inter_feat
    singles, bulk = (min(int(count * share), len(sessions)) for count in (SINGLES, BULK))

    @torch.no_grad()
    def srgnn(batch: Interaction) -> None:
        model.full_sort_predict(batch).topk(TOP)

    def batches(count: int, size: int) -> list[Interaction]:
        return [table[start : min(start + size, count)] for start in range(0, count, size)]

    def ours_in_bulk(many: Sessions) -> None:
        deque(recommender.recommend_many(many, TOP), maxlen=0)

    ours, theirs, our_rates, their_rates = [], [], [], []
    for _ in range(ROUNDS):
        ours += durations(recommender.recommend, sessions[:singles])
        theirs += durations(srgnn, batches(singles, 1))
        our_rates.append(bulk / sum(durations(ours_in_bulk, [sessions[:bulk]])))
        seconds = min(sum(durations(srgnn, batches(bulk, size))) for size in BASELINE_BATCHES)
        their_rates.append(bulk / seconds)

    print(f"One session, RecBole's SRGNN  {percentiles(theirs)}")
    print(
        f"One session, Python           {percentiles(ours)}  {median(theirs) / median(ours):.1f}x"
    )
    our_rate, their_rate = median(our_rates), median(their_rates)
    print(f"Bulk, RecBole's SRGNN         {their_rate:,.0f} sessions a second")
    print(f"Bulk, Python                  {our_rate:,.0f} a second  {our_rate / their_rate:.1f}x")


def time_http(run: Path, sessions: Sessions) -> None:
    with served(run) as server, closing(server.connect()) as connection:

        def ask(items: list[str]) -> None:
            status, body = post(connection, json.dumps({"items": items}).encode())
            assert status == 200, body

        ask(sessions[0])  # waits for the server to start
        print(f"One session, HTTP             {percentiles(durations(ask, sessions))}")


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


def check_lists(recommender: Recommender, dataset: Dataset, sessions: Sessions) -> None:
    """A session alone is summed in another order than a batch, which can swap near-ties."""
    trainer = SessionTrainer(recommender.run.config, recommender.run.model)
    score(trainer, dataset)
    lists = trainer.eval_collector.lists[: len(sessions), :TOP].tolist()
    expected = [[dataset.item_ids[index - 1] for index in row] for row in lists]
    ways = {
        "recommend_many": recommender.recommend_many(sessions, TOP),
        "recommend": map(recommender.recommend, sessions),
    }
    for name, answers in ways.items():
        gaps = [
            widest_gap(recommender, session, wanted)
            for session, wanted, answer in zip(sessions, expected, answers, strict=True)
            if [each["item"] for each in answer] != wanted
        ]
        swaps = f"; the rest swap scores at most {max(gaps):.0e} apart" if gaps else ""
        print(f"{name}: {len(sessions) - len(gaps):,} of {len(sessions):,} lists as scored{swaps}")


def widest_gap(recommender: Recommender, session: list[str], wanted: list[str]) -> float:
    answer = recommender.recommend(session, len(recommender.index))
    scores = {each["item"]: each["score"] for each in answer}
    return max(abs(scores[id] - each["score"]) for id, each in zip(wanted, answer, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=lambda text: Path(text).resolve())
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--share", type=float, default=1, help="of every count, for a quick look")
    options = parser.parse_args()
    recommender = Recommender.load(options.run)
    plan, share = recommender.run.plan, options.share
    folder = prepare(plan.dataset, options.data_path, plan.log_options).resolve()
    dataset = read_dataset(folder)
    assert dataset.item_ids == recommender.run.item_ids, "the dataset has changed since the run"
    clicks = [dataset.item_ids[index - 1] for index in dataset.test.clicks.tolist()]
    sessions = [clicks[start:end] for start, end in pairwise(dataset.test.offsets)]

    print(f"{plan.model} on {dataset.name}, threads: {torch.get_num_threads()}")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):  # RecBole writes logs there
        compare_speed(recommender, sessions, folder, share)
        time_http(options.run, sessions[: int(ROUNDS * SINGLES * share)])
        check_lists(recommender, dataset, sessions[: int(len(sessions) * share)])
        for count in FILE_SESSIONS:
            measure_memory(options.run, sessions, int(count * share))


if __name__ == "__main__":
    main()
