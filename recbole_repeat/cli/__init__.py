"""The `recbole-repeat` command. Each subcommand is a module here that parses and prints."""

import os
import sys
from importlib import import_module

from dataset_atomic import InputError, unknown_name

COMMANDS = {
    "train": "train a model and score it on the test set",
    "convert": "turn a click log or a benchmark's files into atomic files",
    "benchmark": "train many models and write one report",
    "tune": "search for a model's best settings on the validation set",
    "evaluate": "score a saved model",
    "recommend": "give the best next items for a session, or for a file of them",
    "export": "write a saved model as ONNX",
    "serve": "answer requests for recommendations over HTTP",
}


def main(argv: list[str] | None = None) -> int:
    """Run one subcommand and return the exit code."""
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if command in ("-h", "--help"):
        print("usage: recbole-repeat COMMAND [--help] ...\n")
        for name, job in COMMANDS.items():
            print(f"  {name:<11}{job}")
        return 0
    try:
        if command not in COMMANDS:
            raise unknown_name("command", command, COMMANDS)
        if command != "train" and "TORCHELASTIC_RUN_ID" in os.environ:
            raise InputError(f"run {command} without torchrun: only train can be distributed")
        import_module(f"{__name__}.{command}").main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes on exit
        return 141
    except (InputError, OSError, FloatingPointError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0
