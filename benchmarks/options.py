"""The options that the speed benchmarks share."""

from argparse import ArgumentParser
from pathlib import Path


def dataset_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("--dataset", default="diginetica")
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    return parser
