"""`recbole-repeat benchmark`: train many models and write one report."""

from typing import TYPE_CHECKING

from dataset_atomic import InputError
from recbole_repeat.cli.printing import print_table, run_command

if TYPE_CHECKING:
    from recbole_repeat.experiments.benchmark import Outcome
    from recbole_repeat.experiments.report.chapters import Chapter

HELP = """\
usage: recbole-repeat benchmark --dataset=D,E --models=A,B [--key=value ...]
       recbole-repeat benchmark --study=STUDY [--key=value ...]

Run every model on every dataset, and write tables and an HTML report.
Run again, it does only what is missing or changed.

  --dataset      one dataset or several
  --models       such as RNMSR,PEN4Rec,SRGNN,STAN
  --seeds        such as 1,2,3 (default: one run, with the default seed)
  --study        a YAML file, or the name of a shipped one; the options above win over it
  --output       the folder for the runs and the report (default: one under saved)
  --report_only  train nothing, and report the runs that are there

Any setting of `train`, such as --recipe or --epochs, goes to every model that has it.
docs/benchmarking.md describes study files and the report."""


def main(argv: list[str]) -> None:
    run_command(argv, HELP, run_benchmark)


def run_benchmark(options: dict[str, str]) -> None:
    from recbole_repeat.experiments.benchmark import Benchmark
    from recbole_repeat.experiments.report.writing import PAGE, write_report, write_results

    benchmark = Benchmark(options)
    total, failures = sum(map(len, benchmark.cells.values())), 0
    for number, outcome in enumerate(benchmark.run(), start=1):
        print(f"[{number}/{total}] {outcome.cell}: {describe(outcome)}", flush=True)
        failures += bool(outcome.failure)
        if outcome.measurement and not outcome.is_reused:
            write_results(benchmark)  # a long study has them as they come
    for chapter in write_report(benchmark):
        print_chapter(chapter)
    print("P@20 is RecBole's Hit@20, in percent. Brackets hold 95% intervals.")
    print(f"Report: {benchmark.output / PAGE}")
    if failures:
        raise InputError(f"{failures} of {total} runs failed; the same command tries them again")


def describe(outcome: "Outcome") -> str:
    if not outcome.measurement:
        return f"failed: {outcome.failure}" if outcome.failure else "not run"
    hit, mrr = (100 * outcome.measurement.figures[key] for key in ("hit@20", "mrr@20"))
    return f"P@20 {hit:.2f}, MRR@20 {mrr:.2f}" + " (done before)" * outcome.is_reused


def print_chapter(chapter: "Chapter") -> None:
    print(f"\n{chapter.dataset.name}: {chapter.description}")
    for section in chapter.sections:
        if section.table and section.is_comparison and chapter.measured:
            header = [f"{column.heading}\n{column.label}" for column in section.table.columns]
            print_table(header, [values for _, values in section.table.lines])
