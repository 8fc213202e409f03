"""`recbole-repeat convert`: turn a click log or a benchmark's files into atomic files."""

from collections.abc import Callable, Sequence

from dataset_atomic.converting import Source, convert
from dataset_atomic.options import LOG_OPTIONS, OPTIONS
from dataset_atomic.sources.lines import SESSIONS_OPTIONS, sessions
from dataset_atomic.sources.log import log
from dataset_atomic.sources.raw import diginetica, lastfm, yoochoose
from dataset_atomic.sources.srgnn import srgnn
from recbole_repeat.cli.parsing import Parser
from recbole_repeat.settings.kinds import user_path


def main(argv: list[str]) -> None:
    arguments = vars(_parser().parse_args(argv))
    name, data_path = arguments.pop("name"), arguments.pop("data_path")
    source: Source = arguments.pop("open_source")(**arguments)
    print(convert(source, name, data_path))
    print(f"\nWritten to {data_path / name}")


def _parser() -> Parser:
    parser = Parser(prog="recbole-repeat convert", description="Write a dataset's atomic files.")
    formats = parser.add_subparsers(metavar="FORMAT", required=True)

    def add(open_source: Callable[..., Source], help: str, options: Sequence[str] = ()) -> Parser:
        format = formats.add_parser(open_source.__name__, help=help, allow_abbrev=False)
        format.set_defaults(open_source=open_source)
        format.add_argument("path", metavar="SOURCE", type=user_path, help=help)
        format.add_argument("--name", required=True, help="what to call the dataset")
        format.add_argument(
            "--data_path", type=user_path, default="dataset", help="where datasets are kept"
        )
        for option in options:
            format.add_argument(f"--{option}", help=OPTIONS[option].help)
        return format

    add(log, "a table of events: CSV or TSV, also gzipped, or Parquet", LOG_OPTIONS)
    add(sessions, "a text file with one session a line, oldest first", SESSIONS_OPTIONS)
    add(diginetica, "Diginetica's train-item-views.csv")
    add(yoochoose, "Yoochoose's yoochoose-clicks.dat").add_argument(
        "--fraction", type=int, choices=(4, 64), default=64, help="keep the latest 1/4 or 1/64"
    )
    add(lastfm, "Last.fm-1K's listening history")
    add(srgnn, "a folder of pickles, as SR-GNN's preprocessing writes them")
    return parser
