"""Answers requests over HTTP. `docs/serving.md` describes them."""

import socket
from typing import Any

import torch
import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect

from dataset_atomic import InputError
from recbole_repeat.serving.answers import Answer
from recbole_repeat.serving.recommender import Recommender

MAX_BODY_BYTES = 2_000_000
MAX_ITEMS = 10_000
MAX_ALLOWED = 100_000
MAX_TOP = 1_000


class Question(BaseModel):
    """A session, and what to recommend for it."""

    model_config = ConfigDict(
        extra="forbid", strict=True, json_schema_extra={"examples": [{"items": ["12", "7"]}]}
    )

    items: list[str | int] = Field(
        max_length=MAX_ITEMS,
        fail_fast=True,
        description=f"a list of up to {MAX_ITEMS:,} ids, as text or whole numbers, oldest first",
    )
    top: int = Field(20, ge=1, le=MAX_TOP, description=f"a whole number from 1 to {MAX_TOP:,}")
    exclude_seen: bool = Field(False, description="true, to leave out the session's own, or false")
    allowed: list[str | int] | None = Field(
        None,
        max_length=MAX_ALLOWED,
        fail_fast=True,
        description=f"a list of up to {MAX_ALLOWED:,} ids to choose among, or null for all",
    )
    explain: bool = Field(False, description="true, for RNMSR's view of repeats, or false")


class Refusal(BaseModel):
    detail: str


def create_app(recommender: Recommender) -> FastAPI:
    app = FastAPI(title="recbole-repeat", version="1", redoc_url=None)
    body = {
        "required": True,
        "content": {"application/json": {"schema": Question.model_json_schema()}},
    }
    refusals: dict[int | str, dict[str, Any]] = {
        413: {"model": Refusal, "description": f"The body is over {MAX_BODY_BYTES:,} bytes"},
        422: {"model": Refusal, "description": "The body is malformed, or beyond a limit"},
    }

    # Scoring holds the event loop: it is briefer than a handover to a thread, and bounds memory.
    @app.post(
        "/recommend", response_model=Answer, responses=refusals, openapi_extra={"requestBody": body}
    )
    async def recommend(request: Request) -> Response:
        """The best next items for one session."""
        try:
            answer = recommender.recommend(**vars(parse(await read_body(request))))
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        return Response(to_json(answer.as_answer()), media_type="application/json")

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        """Answers once the model is loaded."""
        run = recommender.run
        return {"status": "ok", "model": run.plan.model, "items": len(run.item_ids)}

    return app


async def read_body(request: Request) -> bytearray:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                raise HTTPException(413, f"the body is over the limit of {MAX_BODY_BYTES:,} bytes")
    except ClientDisconnect:
        raise HTTPException(400, "the body was cut short") from None
    return body


def parse(body: bytearray) -> Question:
    """FastAPI's own refusal echoes the input, and so fails on a NaN or on broken Unicode."""
    try:
        return Question.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
    if not fault["loc"]:
        raise InputError(f'{fault["msg"]}; send JSON such as {{"items": ["12", "7"]}}')
    key, fields = str(fault["loc"][0]), Question.model_fields
    if key not in fields:
        raise InputError(f"unknown key {key[:50]!r}; the keys are {', '.join(fields)}")
    raise InputError(f"{key} must be {fields[key].description}")


def load(run: str, threads: int, compile: bool) -> Recommender:
    torch.set_num_threads(threads)
    return Recommender.load(run, compile=compile)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host!r}, port {port}: {error}") from None
    # asyncio sets this only on its own sockets. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(recommender: Recommender, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM."""
    config = uvicorn.Config(
        create_app(recommender), log_level="warning", access_log=False, timeout_graceful_shutdown=5
    )
    uvicorn.Server(config).run([listener])
