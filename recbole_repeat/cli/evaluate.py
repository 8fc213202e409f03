"""`recbole-repeat evaluate`: score a saved model."""

import json
from typing import Any

import recbole_repeat
from dataset_atomic.options import LOG_OPTIONS, OPTIONS
from recbole_repeat.cli.parsing import Parser
from recbole_repeat.cli.printing import print_figures
from recbole_repeat.settings.kinds import user_path


def main(argv: list[str]) -> None:
    options = vars(_parser().parse_args(argv))
    from recbole_repeat.serving.evaluation import evaluate

    recommender = recbole_repeat.Recommender.load(options["run"])
    log_options = {key: options[key] for key in LOG_OPTIONS if options[key] is not None}
    result = evaluate(recommender, options["dataset"], options["data_path"], log_options)
    if options["json"]:
        print(json.dumps(result, indent=2))
    else:
        _print_result(result)


def _parser() -> Parser:
    parser = Parser(
        prog="recbole-repeat evaluate",
        description="Score a saved model on a dataset's test examples.",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    add("--dataset", help="a name, a folder of atomic files or a log (default: the run's own)")
    add("--data_path", type=user_path, help="where datasets are kept (default: as in the run)")
    add("--json", action="store_true", help="print the figures as JSON")
    for_logs = parser.add_argument_group("where the dataset is a log")
    for option in LOG_OPTIONS:
        for_logs.add_argument(f"--{option}", help=OPTIONS[option].help)
    return parser


def _print_result(result: dict[str, Any]) -> None:
    print(f"{result['model']} on {result['dataset']}")
    print_figures({"Test": result["test"]})
    if count := result["unknown_targets"]:
        print(f"Targets that the model does not know, counted as misses: {count:,}")
    if count := result["unknown_prefixes"]:
        print(f"Prefixes with no known item, given the popular items: {count:,}")
