"""`recbole-repeat convert`: turn a click log or a published dataset into atomic files."""

from pathlib import Path

from dataset_atomic.converting import convert
from dataset_atomic.sources.srgnn import srgnn
from recbole_repeat.cli.parsing import Parser


def main(argv: list[str]) -> None:
    parser = Parser(prog="recbole-repeat convert")
    parser.add_argument("format", choices=["srgnn"])
    parser.add_argument("source", type=Path)
    parser.add_argument("--name", required=True)
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    arguments = parser.parse_args(argv)
    print(convert(srgnn(arguments.source), arguments.name, arguments.data_path))
