"""Runs the code of `docs/guide.md`, block by block."""

import json
import re
import shlex
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Thread

import pytest
import uvicorn

from recbole_repeat.cli import main

GUIDE = (Path(__file__).parents[2] / "docs" / "guide.md").read_text(encoding="utf-8")


@contextmanager
def serving(arguments, monkeypatch):
    """The serve command, in a thread and on a free port. Gives its host and port."""
    servers, make_server = [], uvicorn.Server
    monkeypatch.setattr(
        uvicorn, "Server", lambda config: servers.append(make_server(config)) or servers[0]
    )
    thread = Thread(target=main, args=[[*arguments, "--port=0"]], daemon=True)
    thread.start()
    while not (servers and servers[0].started):
        assert thread.is_alive()
        time.sleep(0.01)
    try:
        yield servers[0].servers[0].sockets[0].getsockname()
    finally:
        servers[0].should_exit = True
        thread.join()


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_guide_leads_from_a_log_to_an_http_answer(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    names, replies = {}, []
    with ExitStack() as stack:
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", GUIDE, re.DOTALL):
            if language == "python":
                exec(code, names)
                continue
            for line in code.replace("\\\n", "").splitlines():
                program, *arguments = shlex.split(line)
                if arguments[0] == "serve":
                    host, port = stack.enter_context(serving(arguments, monkeypatch))
                    assert host == "127.0.0.1"
                elif program == "recbole-repeat":
                    assert main(arguments) == 0
                else:
                    command = line.replace(":8000/", f":{port}/") if program == "curl" else line
                    assert ":8000" not in command
                    replies.append(subprocess.check_output(command, shell=True))

    health, answer = map(json.loads, replies[-2:])
    assert health == {"status": "ok", "model": "RNMSR", "items": 50}
    # The log's visitors mostly go on to the next product, and otherwise go back.
    assert [each["item"] for each in answer["recommendations"]] == ["sku-9", "sku-7"]
    assert answer["recommendations"] == names["answer"]
    assert answer["unknown"] == ["sku-new"]
    assert len(Path("answers.jsonl").read_text().splitlines()) == 2
