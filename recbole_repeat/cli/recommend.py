"""`recbole-repeat recommend`: the best next items for a session, or for a file of them."""

import json
import sys
from argparse import Namespace
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from dataset_atomic.options import OPTIONS, parse_options
from dataset_atomic.sources.lines import open_sessions
from recbole_repeat.cli.parsing import Parser
from recbole_repeat.serving.answers import Recommendations
from recbole_repeat.settings.kinds import user_path

if TYPE_CHECKING:
    from recbole_repeat import Recommender

TEXT_OPTIONS = ("separator", "encoding")


def main(argv: list[str]) -> None:
    options = _parse(argv)
    text = parse_options({key: getattr(options, key) for key in TEXT_OPTIONS})
    from recbole_repeat import Recommender
    from recbole_repeat.serving.bulk import read_ids

    recommender = Recommender.load(options.run)
    asked = {key: getattr(options, key) for key in ("top", "exclude_seen", "explain")}
    if options.allowed:
        asked["allowed"] = allowed = read_ids(options.allowed, text.get("encoding", "utf-8"))
        if unknown := allowed - recommender.index.keys():
            _note(
                f"ids in {options.allowed} that the model does not know: {_some(sorted(unknown))}"
            )
    if options.input:
        _answer_file(recommender, options, text, asked)
    else:
        _print_answer(recommender.recommend(options.items, **asked), options)


def _parse(argv: list[str]) -> Namespace:
    parser = Parser(
        prog="recbole-repeat recommend",
        description="Give the best next items for a session, or for a file of them.",
    )
    add = parser.add_argument
    add("run", metavar="RUN", help="a run folder")
    add("items", metavar="ITEM", nargs="*", default=[], help="the session's clicks, oldest first")
    add("--top", type=int, default=20, help="how many items to give (default: 20)")
    add("--json", action="store_true", help="print a list of item, score and repeat")
    add("--exclude_seen", action="store_true", help="leave out the session's own items")
    add("--allowed", type=user_path, metavar="FILE", help="keep to these ids, one a line")
    add("--explain", action="store_true", help="add RNMSR's probability of a repeat, and pattern")
    add("--input", type=user_path, metavar="FILE", help="answer a file of sessions, one a line")
    add("--output", type=user_path, metavar="FILE", help="write its answers here, as JSON Lines")
    for option in TEXT_OPTIONS:
        add(f"--{option}", help=OPTIONS[option].help)
    options = parser.parse_intermixed_args(argv)
    if bool(options.items) == bool(options.input):
        parser.error("give either a session's items or --input, a file of sessions")
    if options.output and not options.input:
        parser.error("--output needs --input, a file of sessions")
    return options


def _answer_file(
    recommender: "Recommender", options: Namespace, text: dict[str, Any], asked: dict[str, Any]
) -> None:
    from recbole_repeat.serving.bulk import open_output, write_answers

    _, lines = open_sessions(options.input, text)
    inputs = filter(None, [options.input, options.allowed])
    output = (
        open_output(options.output, inputs) if options.output else nullcontext(sys.stdout.buffer)
    )
    with output as file:
        tally = write_answers(lines, partial(recommender.recommend_many, **asked), file)
    _note(
        f"sessions answered: {tally.sessions:,}; with unknown items: {tally.with_unknown_items:,}; "
        f"given the popular items: {tally.popular:,}"
    )


def _print_answer(answer: Recommendations, options: Namespace) -> None:
    if answer.unknown:
        _note(f"skipped ids that the model does not know: {_some(answer.unknown)}")
    if answer.popular:
        _note("no item is known, so these are the popular ones, with their clicks in training")
    if options.json:
        mark = {"popular": True} if answer.popular else {}
        content = answer.as_answer() if options.explain else [{**each, **mark} for each in answer]
        print(json.dumps(content, indent=2))
        return
    # An id from a log may hold control characters, which a terminal would obey.
    ids = [each["item"] if each["item"].isprintable() else repr(each["item"]) for each in answer]
    width = max(map(len, ["item", *ids]))
    print(f"{'item':<{width}}  {'clicks' if answer.popular else 'score':>10}  repeat")
    for id, each in zip(ids, answer, strict=True):
        print(f"{id:<{width}}  {each['score']:>10.6g}  {'yes' if each['repeat'] else 'no'}")
    if answer.pattern:
        print(
            f"\nPattern {answer.pattern}; probability of a repeat {answer.repeat_probability:.3f}"
        )


def _some(ids: list[str]) -> str:
    return ", ".join(map(repr, ids[:10])) + (f" and {len(ids) - 10:,} more" if ids[10:] else "")


def _note(text: str) -> None:
    print(f"note: {text}", file=sys.stderr)
