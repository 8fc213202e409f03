"""Starts `recbole-repeat serve` on a free loopback port, and talks to it."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

COMMAND = [sys.executable, "-m", "recbole_repeat"]
LOOPBACK = "127.0.0.1"


class Server(NamedTuple):
    process: psutil.Process
    port: int

    def connect(self) -> HTTPConnection:
        return HTTPConnection(LOOPBACK, self.port, timeout=30)


@contextmanager
def served(run: Path, compile: bool) -> Iterator[Server]:
    command = [*COMMAND, "serve", str(run), f"--host={LOOPBACK}", "--port=0"]
    command += ["--compile"] if compile else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            if not (port := re.search(r":(\d+),", process.stdout.readline())):
                sys.exit("the server did not start")
            yield Server(psutil.Process(process.pid), int(port[1]))
        finally:
            process.terminate()


def post(connection: HTTPConnection, body: bytes) -> tuple[int, bytes]:
    connection.request("POST", "/recommend", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, response.read()


def percentiles(seconds: list[float]) -> str:
    return "  ".join(f"p{p} {1000 * np.percentile(seconds, p):.2f} ms" for p in (50, 90, 99))
