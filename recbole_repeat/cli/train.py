"""`recbole-repeat train`, which `run.py` also calls."""

from typing import Any

import recbole_repeat
from recbole_repeat.cli.printing import print_figures, run_command
from recbole_repeat.settings.properties import published

HELP = """\
usage: recbole-repeat train --model=MODEL --dataset=DATASET [--key=value ...]

Train a model, score it on the test set and write a run folder.

  --model             RepeatBlend, RNMSR, PEN4Rec, or a baseline such as SRGNN (docs/baselines.md)
  --dataset           demo, diginetica, yoochoose1_64, a folder under --data_path, or a click log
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


def main(argv: list[str]) -> None:
    run_command(argv, HELP, train)


def train(settings: dict[str, str]) -> None:
    from recbole_repeat.training.distributed import Team  # PyTorch takes seconds to import

    result = recbole_repeat.run(**settings)
    if Team.launched().leads:
        print_result(result)


def print_result(result: dict[str, Any]) -> None:
    dataset = result["dataset"] + (" (synthetic data)" if result["dataset"] == "demo" else "")
    model = result["model"] + (f" ({result['variant']})" if result["variant"] else "")
    training = f"{result['recipe']} recipe, seed {result['seed']}, epochs {result['epochs']}"
    if not result["epochs"]:  # the model fitted itself
        training = f"recipe: {result['recipe']}"
    print(f"{model} on {dataset}: {training}, {result['seconds']['total']:.0f} s")

    sources = {"Validation": result["valid"], "Test": result["test"]}
    if measured := {name: figures for name, figures in sources.items() if figures}:
        test_examples = (result["test"] or {}).get("examples")
        papers = published(result["dataset"], result["model"], result["variant"], test_examples)
        print_figures(measured | papers)
    print(f"Run folder: {result['output']}")
