"""Runs Python in a fresh process, for its time and its peak memory."""

import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

CHECKOUT = Path(__file__).parents[1]


class Finished(NamedTuple):
    output: str
    seconds: float
    peak_gb: float


def run_python(*arguments: str) -> Finished:
    start = perf_counter()
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(output, perf_counter() - start, peak_bytes / 1e9)
