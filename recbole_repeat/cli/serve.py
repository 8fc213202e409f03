"""`recbole-repeat serve`: answer requests for recommendations over HTTP."""

from recbole_repeat.cli.parsing import Parser
from recbole_repeat.serving.extras import require_extra


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="recbole-repeat serve",
        description="Answer POST /recommend. docs/serving.md describes the requests.",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    add("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    add("--port", type=int, default=8000, help="default: 8000; 0 takes any free one")
    add("--threads", type=int, default=1, help="cores to use for each request (default: 1)")
    add("--compile", action="store_true", help="start later and answer sooner, by ONNX Runtime")
    options = parser.parse_args(argv)
    if not 1 <= options.threads <= 256:
        parser.error(f"threads must be a whole number from 1 to 256, not {options.threads}")
    if not options.host:  # which a socket would take for every address
        parser.error("host must be an address, such as 127.0.0.1")

    require_extra("serve", "fastapi", "uvicorn")
    from recbole_repeat.serving import server

    recommender = server.load(options.run, options.threads, options.compile)
    with server.listen(options.host, options.port) as listener:
        url = server.address(listener)
        print(f"Serving {recommender.run.plan.model} at {url}, with docs at {url}/docs", flush=True)
        server.serve(recommender, listener)
