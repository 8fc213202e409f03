"""`recbole-repeat export`."""

from recbole_repeat.cli.parsing import Parser
from recbole_repeat.settings.kinds import user_path


def main(argv: list[str]) -> None:
    parser = Parser(
        prog="recbole-repeat export",
        description="Write an RNMSR or PEN4Rec model as ONNX, with its list of item ids.",
    )
    parser.add_argument("run", type=user_path, metavar="RUN", help="a run folder")
    parser.add_argument("--output", type=user_path, required=True, help="such as model.onnx")
    parser.add_argument("--top", type=int, default=20, help="the length of its lists (default: 20)")
    options = parser.parse_args(argv)

    from recbole_repeat.serving.export import export

    ids_path = export(options.run, options.output, options.top)
    print(f"Wrote {options.output} and {ids_path}")
