"""Writes docs/results.md, its plots and the README's table from docs/results.csv.

    python benchmarks/publish.py [--runs=saved/studies]

With --runs, it first brings that folder's finished runs into docs/results.csv, and their paired
intervals into docs/intervals.csv. Rows that the folder lacks stay as they are.
"""

import argparse
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from recbole_repeat.experiments.benchmark import Benchmark, Outcome
from recbole_repeat.experiments.cells import Cell, plan_cells
from recbole_repeat.experiments.measurement import HEADLINES, Measurement
from recbole_repeat.experiments.report import plots
from recbole_repeat.experiments.report.records import RUN_COLUMNS, run_record
from recbole_repeat.experiments.report.tables import accuracy_table, percent
from recbole_repeat.experiments.spreadsheet import as_csv
from recbole_repeat.experiments.study import Study
from recbole_repeat.experiments.summary import Difference, Summary, summarise
from recbole_repeat.training.run_folder import RunFolder

ROOT = Path(__file__).resolve().parents[1]
RESULTS, INTERVALS = ROOT / "docs/results.csv", ROOT / "docs/intervals.csv"
STUDIES = ("main", "repeatblend", "logs", "paper", "ablations", "sweeps", "lastfm")
ROW = ("study", "dataset", "name")
HEADLINE_TABLE = re.compile(r"(?<=<!-- results -->\n).*?(?=<!-- end -->)", re.DOTALL)

Record = dict[str, Any]


def collect(runs: Path) -> None:
    seeds = Counter(tuple(run[part] for part in ROW) for run in read(RESULTS))
    results: list[Record] = []
    intervals: list[Record] = []
    for study in STUDIES:
        benchmark = Benchmark({"study": study, "output": runs, "report_only": True})
        results += [run_record(benchmark, each) for each in benchmark.run() if each.measurement]
        for name, dataset in benchmark.datasets.items():
            # An interval from some of a row's seeds would not be that of the published means.
            whole = [s for s in summarise(dataset) if len(s.runs) >= seeds[study, name, s.row.name]]
            intervals += [{"study": study, "dataset": name} | each for each in compared(whole)]
    merge(RESULTS, results, (*ROW, "seed"), RUN_COLUMNS)
    merge(INTERVALS, intervals, (*ROW, "metric"))


def compared(summaries: list[Summary]) -> Iterator[Record]:
    """The differences between these rows."""
    names = {summary.row.name for summary in summaries}
    for summary in summaries:
        for metric, difference in summary.differences.items():
            if difference.reference in names:
                yield {"name": summary.row.name, "metric": metric, **difference._asdict()}


def merge(path: Path, new: list[Record], key: tuple[str, ...], first: Iterable[str] = ()) -> None:
    records = {tuple(str(each[part]) for part in key): each for each in [*read(path), *new]}
    path.write_bytes(as_csv([as_numbers(records[each]) for each in sorted(records)], first))


def as_numbers(record: Record) -> Record:
    """As text, a negative figure would be guarded as a formula."""
    figures = record.keys() & Difference._fields[1:]
    return record | {key: round(float(record[key]), 6) for key in figures}


def read(path: Path) -> list[Record]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


@cache
def recorded(study: str) -> dict[str, list[Summary]]:
    """Each dataset's rows as the study plans them, with what the two files hold of them."""
    runs = {(*(each[part] for part in ROW), each["seed"]): each for each in read(RESULTS)}
    differences: dict[tuple[str, ...], dict[str, Difference]] = {}
    for each in map(as_numbers, read(INTERVALS)):
        row = differences.setdefault(tuple(each[part] for part in ROW), {})
        row[each["metric"]] = Difference(*(each[part] for part in Difference._fields))

    def outcome(cell: Cell) -> Outcome:
        run = runs.get((study, cell.plan.dataset, cell.row.name, str(cell.plan.settings["seed"])))
        return Outcome(cell, measurement(run) if run else None)

    return {
        dataset: [
            Summary(row, [*map(outcome, own)], differences.get((study, dataset, row.name), {}))
            for row, own in groupby(cells, lambda cell: cell.row)
        ]
        for dataset, cells in plan_cells(Study.read(study), {}).items()
    }


def measurement(run: Record) -> Measurement:
    result = run | {"seconds": {"train": float(run["train_seconds"])}}
    result["test"] = {"examples": int(run["test_examples"])}
    figures = {key: float(run[key]) for key in HEADLINES}
    return Measurement(RunFolder(Path(run["run"])), result, np.empty(0), figures)


def rows(study: str, dataset: str, family: str = "") -> list[Summary]:
    """The rows that are no variant of another, or else one row and its variants."""
    summaries = recorded(study)[dataset]
    if not family:
        return [summary for summary in summaries if not summary.row.parent]
    [parent] = (Summary(s.row, s.outcomes) for s in summaries if s.row.name == family)
    return [parent, *(summary for summary in summaries if summary.row.parent == family)]


def table(summaries: list[Summary]) -> str:
    if not any(summary.runs for summary in summaries):
        return "Not run."
    content = accuracy_table(summaries)
    rule = ["---" if column.is_text else "--:" for column in content.columns]
    body = [[f"**{v}**" if v.style == "best" else v for v in values] for _, values in content.lines]
    lines: list[list[Any]] = [content.columns, rule, *body]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def headline(model: str, dataset: str) -> str:
    """Two cells of a table: our figures, and those in the model's own paper."""
    [summary] = (each for each in rows("main", dataset) if each.row.name == model)
    measured = [summary.mean(key) for key in HEADLINES if summary.runs]
    printed = summary.published.get(f"{model} paper", {}).values()
    return " | ".join(" / ".join(map(percent, figures)) for figures in (measured, printed))


def pages() -> Iterator[tuple[Path, str]]:
    """Each generated file, with what it should hold."""
    drawn: dict[str, str] = {}

    def plot(name: str, kind: str, summaries: list[Summary], *arguments: Any) -> str:
        if len(measured := [summary for summary in summaries if summary.runs]) < 2:
            return "Not run."
        drawn[name] = getattr(plots, kind)(measured, *arguments)
        return f"![{name.replace('-', ' ').capitalize()}](plots/{name}.svg)"

    loader = FileSystemLoader(ROOT / "benchmarks/templates")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True)
    templates.globals |= {"rows": rows, "table": table, "plot": plot, "headline": headline}
    yield ROOT / "docs/results.md", templates.get_template("results.md.jinja").render() + "\n"
    readme, summary = ROOT / "README.md", templates.get_template("readme.md.jinja").render()
    yield readme, HEADLINE_TABLE.sub(lambda _: summary, readme.read_text(encoding="utf-8"))
    for name, svg in drawn.items():
        yield ROOT / f"docs/plots/{name}.svg", svg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, help="the --output of `recbole-repeat benchmark`")
    if runs := parser.parse_args().runs:
        collect(runs)
    for path, text in pages():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
