import asyncio
import json
import random

import httpx
import pytest

from recbole_repeat.cli import main
from recbole_repeat.serving import server
from tests.serving.stored import ITEMS, RUN, stored


def ask(method, path, model="RNMSR", **options):
    transport = httpx.ASGITransport(server.create_app(stored(model)))
    client = httpx.AsyncClient(transport=transport, base_url="http://app")
    return asyncio.run(client.request(method, path, **options))


@pytest.mark.parametrize(
    "question",
    [
        {"items": ["3", 17, "caf\u00e9"]},
        {"items": []},
        {"items": [3, 4, 3], "top": 2, "explain": True},
        {"items": [3], "exclude_seen": True, "allowed": [3, "8", "x"]},
        {
            "items": [3] * server.MAX_ITEMS,
            "top": server.MAX_TOP,
            "allowed": [8] * server.MAX_ALLOWED,
        },
    ],
)
def test_the_answer_is_that_of_python(question):
    response = ask("POST", "/recommend", json=question)
    assert response.headers["content-type"] == "application/json"
    assert response.json() == stored().recommend(**question).as_answer()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "Invalid JSON"),
        (b"\xff", "Invalid JSON"),
        (b'{"items": ["\\ud800"]}', "Invalid JSON"),
        (b'{"items": ' + b"[" * 5000, "Invalid JSON"),
        (b'["3"]', "Input should be an object"),
        (b"{}", "items must be a list"),
        (b'{"items": "3"}', "items must be a list"),
        (b'{"items": [NaN]}', "items must be a list"),
        (b'{"items": [true]}', "items must be a list"),
        (b'{"items": [' + b"3," * server.MAX_ITEMS + b"3]}", "up to 10,000 ids"),
        (b'{"items": [], "allowed": [null]}', "allowed must be a list of up to 100,000"),
        (b'{"items": [], "top": 1001}', "top must be a whole number from 1 to 1,000"),
        (b'{"items": [], "topk": 5}', "unknown key 'topk'; the keys are items, top"),
        (b'{"items": [], "explain": true}', "explain needs RNMSR or RepeatBlend"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_malformed_request_gets_its_reason(body, reason):
    response = ask("POST", "/recommend", "PEN4Rec", content=body)
    assert response.status_code == 422
    assert reason in response.json()["detail"]


def test_a_body_without_end_is_refused_at_the_limit():
    async def endless():
        while True:
            yield b" " * 100_000

    response = ask("POST", "/recommend", content=endless())
    assert response.status_code == 413
    assert "2,000,000 bytes" in response.json()["detail"]


def test_no_garbled_request_is_a_server_error():
    draw, statuses = random.Random(0), set()
    question = {"items": ["3", 17], "top": 12, "allowed": [4, "5"], "exclude_seen": False}
    for _ in range(150):
        body = bytearray(json.dumps(question).encode())
        body[draw.randrange(len(body))] = draw.choice(b'09e-."[]{}\\ \0\xff')
        statuses.add(ask("POST", "/recommend", content=bytes(body)).status_code)
    assert statuses == {200, 422}


def test_health_and_the_documents():
    assert ask("GET", "/health").json() == {"status": "ok", "model": "RNMSR", "items": ITEMS}
    assert ask("GET", "/docs").status_code == 200
    operation = ask("GET", "/openapi.json").json()["paths"]["/recommend"]["post"]
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    assert schema["properties"]["items"]["maxItems"] == server.MAX_ITEMS
    assert set(operation["responses"]) == {"200", "413", "422"}


def test_a_port_in_use_or_a_bad_option_gives_one_line(capsys):
    with server.listen("127.0.0.1", 0) as taken:
        faults = {
            f"--port={taken.getsockname()[1]}": "already in use",
            "--port=70000": "port must be 0-65535",
            "--threads=0": "threads must be",
            "--host=": "host must be an address",
        }
        for option, message in faults.items():
            assert main(["serve", RUN, option]) == 2
            [line] = capsys.readouterr().err.splitlines()
            assert message in line
