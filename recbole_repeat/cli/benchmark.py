"""`recbole-repeat benchmark`: train many models and write one report."""

from pathlib import Path

from recbole_repeat.cli.parsing import parse_settings


def main(argv: list[str]) -> None:
    from recbole_repeat.experiments.benchmark import Benchmark
    from recbole_repeat.experiments.study import Study

    options = parse_settings(argv)
    study = Study(name="benchmark").with_options(
        options.pop("dataset"), options.pop("models"), options.pop("seeds", None)
    )
    benchmark = Benchmark(study, Path(options.pop("output")), options)
    for outcome in benchmark.run():
        print(outcome.cell.row.name, outcome.measurement and outcome.measurement.figures)
        print(outcome.failure, flush=True)
