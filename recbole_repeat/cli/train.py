"""`recbole-repeat train`, which `run.py` also calls."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

import recbole_repeat
from recbole_repeat.cli.parsing import parse_settings, wants_help
from recbole_repeat.settings.properties import published

HELP = """\
usage: recbole-repeat train --model=MODEL --dataset=DATASET [--key=value ...]

Train a model, score it on the test set and write a run folder.

  --model             RNMSR, PEN4Rec, or a baseline such as SRGNN or STAN (docs/baselines.md)
  --dataset           demo, diginetica, yoochoose1_64, or a folder under --data_path
  --recipe            tuned (the default) or paper
  --fit               validate, all or refit: what the final model learns from
  --softmax           sampled or full: how training scores the catalogue
  --epochs, --seed    as in RecBole
  --metrics, --topk   further RecBole metrics and list lengths, such as NDCG and 5,10
  --config_files      YAML files of settings; options win over them
  --data_path         where atomic files are kept (default: dataset)
  --output            the run folder (default: a new one under saved)
  --resume            continue the unfinished run in --output
  --save_predictions  also write the best 20 items for each test example

docs/settings.md lists every setting. docs/distributed.md shows how to train with torchrun."""

LABELS = {"hit@20": "P@20 (%)", "mrr@20": "MRR@20 (%)"}


def main(argv: list[str]) -> None:
    if wants_help(argv):
        print(HELP)
        return
    settings = parse_settings(argv)
    from recbole_repeat.training.distributed import Team  # PyTorch takes seconds to import

    result = recbole_repeat.run(**settings)
    if Team.launched().leads:
        print_result(result)


def print_result(result: dict[str, Any]) -> None:
    sources = {"Validation": result["valid"], "Test": result["test"]}
    columns = {name: figures for name, figures in sources.items() if figures}
    table = Table("", box=box.SIMPLE_HEAD)
    metrics = list(next(iter(columns.values()), ()))
    test_examples = (result["test"] or {}).get("examples")
    columns |= published(result["dataset"], result["model"], result["variant"], test_examples)
    for name in columns:
        table.add_column(name, justify="right")
    for metric in metrics:
        cells = (format_figure(metric, figures.get(metric)) for figures in columns.values())
        table.add_row(LABELS.get(metric, metric), *cells)

    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    dataset = result["dataset"] + (" (synthetic data)" if result["dataset"] == "demo" else "")
    model = result["model"] + (f" ({result['variant']})" if result["variant"] else "")
    training = f"{result['recipe']} recipe, seed {result['seed']}, epochs {result['epochs']}"
    if not result["epochs"]:  # the model fitted itself
        training = f"recipe: {result['recipe']}"
    console.print(f"{model} on {dataset}: {training}, {result['seconds']['total']:.0f} s")
    if metrics:
        console.print(table)
        console.print("P@20 is RecBole's Hit@20, with the whole catalogue ranked.")
    console.print(f"Run folder: {result['output']}")


def format_figure(metric: str, value: float | None) -> str:
    if value is None:
        return ""
    if metric == "examples":
        return f"{value:,}"
    return f"{100 * value:.2f}" if metric in LABELS else f"{value:.4f}"
