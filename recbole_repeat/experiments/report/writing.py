"""Fills the templates and writes the report's files."""

import re
from base64 import b64encode
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from recbole_repeat.experiments.benchmark import Benchmark
from recbole_repeat.experiments.bootstrap import RESAMPLES
from recbole_repeat.experiments.report.chapters import Chapter
from recbole_repeat.experiments.report.records import results_csv, run_record, summary_record
from recbole_repeat.experiments.report.tables import MINUS, duration, percent
from recbole_repeat.experiments.spreadsheet import as_csv
from recbole_repeat.experiments.store import file_name
from recbole_repeat.training.run_folder import RunFolder

PAGE = "report.html"
METHOD = (
    "P@20 is the share of test examples whose target is among the best 20 items: RecBole's Hit@20.",
    "A figure is the mean over a row's seeds, and ± is their standard deviation.",
    "Brackets hold the 95% interval of a difference, from a paired bootstrap that draws whole test "
    f"sessions {RESAMPLES:,} times. It covers the luck of the test set, and not that of the seeds.",
    "Unless the study names a reference, it is the baseline with the highest test figure, for each "
    "metric apart.",
    "Published figures are P@20 / MRR@20 as printed, with each paper's own training.",
    "The benchmark tunes nothing: each model has its defaults, apart from the settings listed with "
    "its runs. A model whose recipe is none only counts, and own is its authors' procedure.",
    "Training time includes validation, where a run has it, and leaves out scoring the test set.",
)
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    # After the end of a line, LaTeX would take [ and * as options.
    | {"[": "{[}", "]": "{]}", "*": "{*}", MINUS: "$-$"}
)


def write_results(benchmark: Benchmark) -> None:
    RunFolder(benchmark.output).write("results.csv", results_csv(benchmark))


def write_report(benchmark: Benchmark) -> list[Chapter]:
    folder = RunFolder(benchmark.output)
    chapters = [Chapter(dataset) for dataset in benchmark.datasets.values()]
    summaries = [summary_record(c.dataset.name, s) for c in chapters for s in c.summaries]
    folder.write("summary.csv", as_csv(summaries))
    write_results(benchmark)

    plot_files: dict[str, str] = {}
    for chapter in chapters:
        for section in filter(lambda section: section.plot, chapter.sections):
            name = file_name(f"{len(plot_files) + 1} {chapter.dataset.name} {section.title}")
            plot_files.setdefault(section.plot, f"plots/{name.lower()}.svg")
    (folder.path / "plots").mkdir(exist_ok=True)
    for earlier in folder.path.glob("plots/[0-9]*-*.svg"):
        earlier.unlink()
    for plot, name in plot_files.items():
        folder.write(name, plot.encode())

    outcomes = [outcome for chapter in chapters for outcome in chapter.dataset.outcomes]
    runs = [outcome.measurement for outcome in outcomes if outcome.measurement]
    versions = (f"{name} {v}" for run in runs for name, v in run.result["versions"].items() if v)
    content = {
        "title": benchmark.study.title or benchmark.study.name.capitalize(),
        "description": benchmark.study.description,
        "chapters": chapters,
        "failures": [outcome for outcome in outcomes if outcome.failure],
        "runs": [run_record(benchmark, outcome) for outcome in outcomes if outcome.measurement],
        "method": METHOD,
        "versions": ", ".join(dict.fromkeys(versions)),
        "plot_files": plot_files,
    }
    for name, escape in {PAGE: None, "report.md": as_markdown, "tables.tex": as_latex}.items():
        folder.write(name, render(name, escape, content).encode())
    return chapters


def render(name: str, escape: Callable[[Any], str] | None, content: dict[str, Any]) -> str:
    """Every value that a template prints is escaped for its format."""
    templates = Environment(
        loader=PackageLoader("recbole_repeat.experiments.report"),
        autoescape=escape is None,
        finalize=escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"percent": percent, "duration": duration, "data_url": data_url}
    return templates.get_template(f"{name}.jinja").render(content)


def data_url(svg: str) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


def as_markdown(value: Any) -> str:
    """Brackets make a link only with `(` after them, and `_` inside a word is no emphasis."""
    special = r"[\\`*<>|&$~#]|(?<=\])[(:]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(str(value).split()))


def as_latex(value: Any) -> str:
    return " ".join(str(value).split()).translate(LATEX)
