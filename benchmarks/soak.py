"""Many requests over many loopback connections, bad ones among them, with every answer checked.

    python benchmarks/soak.py RUN [--requests=50000] [--connections=32] [--compile]

It starts its own server, and fails on a 5xx, a wrong answer, growth in memory or lack of time.
"""

import argparse
import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random
from time import perf_counter
from typing import Any, NamedTuple

import torch
from local_server import Server, percentiles, post, served

from recbole_repeat import Recommender
from recbole_repeat.serving.server import MAX_BODY_BYTES, MAX_ITEMS

DISTINCT_QUESTIONS = 2000
BAD_SHARE = 0.1
STAGES = 10  # the first one warms the server up
TOLERATED_GROWTH = 0.02
MALFORMED = [
    b"",
    b"[1, 2]",
    b"\xff\xfe",
    b'{"items": ["1"',
    b'{"items": "1"}',
    b'{"items": [NaN]}',
    b'{"items": ["\\ud800"]}',
    b'{"items": ["1"], "top": 0}',
    b'{"item": ["1"]}',
    b'{"items": ' + b"[" * 5000,
    json.dumps({"items": ["1"] * (MAX_ITEMS + 1)}).encode(),
]


class Case(NamedTuple):
    body: bytes
    status: int
    answer: Any = None


def good_case(recommender: Recommender, random: Random) -> Case:
    ids = recommender.run.item_ids
    few = [*random.choices(ids, k=5), "no such item"]
    question: dict[str, Any] = {
        "items": random.choices(few, k=min(int(random.expovariate(1 / 6)), 80)),
        "top": random.choice([5, 20, 20, 50]),
        "exclude_seen": random.random() < 0.2,
        "allowed": random.choices(ids, k=100) if random.random() < 0.1 else None,
    }
    return Case(json.dumps(question).encode(), 200, recommender.recommend(**question).as_answer())


def draw_cases(run: Path, count: int, compile: bool) -> list[Case]:
    torch.set_num_threads(1)  # as in the server, so that scores agree to the last digit
    recommender, random = Recommender.load(run, compile=compile), Random(0)
    good = [good_case(recommender, random) for _ in range(min(DISTINCT_QUESTIONS, count))]
    bad = [*(Case(body, 422) for body in MALFORMED), Case(b" " * (MAX_BODY_BYTES + 1), 413)]
    return [random.choice(bad if random.random() < BAD_SHARE else good) for _ in range(count)]


def send(server: Server, cases: list[Case], deadline: float) -> list[tuple[str, float]]:
    """Each case's outcome and seconds, over one connection."""
    outcomes = []
    with closing(server.connect()) as connection:
        for case in cases:
            if (start := perf_counter()) > deadline:
                break
            status, body = post(connection, case.body)
            seconds = perf_counter() - start
            outcomes.append((judge(case, status, body), seconds))
    return outcomes


def judge(case: Case, status: int, body: bytes) -> str:
    if status != case.status:
        return "5xx" if status >= 500 else "wrong"
    if status == 200:
        return "right" if json.loads(body) == case.answer else "wrong"
    return "refused" if json.loads(body)["detail"] else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--connections", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=300, help="give up after this long")
    parser.add_argument("--compile", action="store_true", help="as in the serve command")
    options = parser.parse_args()
    cases, width = draw_cases(options.run, options.requests, options.compile), options.connections

    outcomes, megabytes = [], []
    with served(options.run, options.compile) as server, ThreadPoolExecutor(width) as pool:
        start = perf_counter()
        for stage in range(STAGES):
            shares = (cases[stage::STAGES][number::width] for number in range(width))
            sending = [pool.submit(send, server, each, start + options.seconds) for each in shares]
            outcomes += [outcome for each in sending for outcome in each.result()]
            megabytes.append(server.process.memory_info().rss / 1e6)
        rate = len(outcomes) / (perf_counter() - start)

    counts, growth = Counter(kind for kind, _ in outcomes), megabytes[-1] / megabytes[0] - 1
    print(f"{len(outcomes):,} requests over {width} connections, {rate:,.0f} a second")
    print(", ".join(f"{kind} {counts[kind]:,}" for kind in ("right", "refused", "wrong", "5xx")))
    print(f"With time in the queue: {percentiles([seconds for _, seconds in outcomes])}")
    print(f"Server memory in MB: {' '.join(f'{size:.0f}' for size in megabytes)} ({growth:+.1%})")
    if counts["right"] + counts["refused"] < len(cases) or growth > TOLERATED_GROWTH:
        sys.exit("The soak failed")


if __name__ == "__main__":
    main()
