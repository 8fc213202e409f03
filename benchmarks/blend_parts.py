"""What each kind of evidence adds to RepeatBlend, on the validation set alone.

    python benchmarks/blend_parts.py [--dataset=diginetica]

One base model learns from the training set. For each choice of evidence, a blender learns from
the older half of the validation examples and scores the newer, and another does the reverse.
"""

import argparse
from dataclasses import replace

import torch

from recbole_repeat.data.examples import Examples
from recbole_repeat.host.config import IsolatedConfig
from recbole_repeat.models.repeat_blend import Blender, RepeatBlend
from recbole_repeat.training.blending import Lessons, fair_sample, gather_lessons, taught
from recbole_repeat.training.fitting import Fitting, examples_of
from recbole_repeat.training.pipeline import load_dataset
from recbole_repeat.training.plan import Plan


def blended_ranks(lessons: Lessons, is_used: list[bool], enable_amp: bool) -> torch.Tensor:
    lessons = replace(lessons, evidence=lessons.evidence[:, :, is_used])
    torch.manual_seed(0)
    blank = Blender(sum(is_used)).to(lessons.answers.device)
    older, newer = lessons.rows.chunk(2)
    ranks = [
        lessons.outcomes(scored, taught(blank, lessons, learnt, enable_amp))[1]
        for learnt, scored in ((older, newer), (newer, older))
    ]
    return torch.cat(ranks)


def report(label: str, ranks: torch.Tensor, valid: Examples) -> None:
    hits, count = ranks[ranks <= 20], len(valid)
    print(f"{label:<24}{100 * len(hits) / count:7.2f}{100 * (1 / hits).sum() / count:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="diginetica")
    plan = Plan.resolve("RepeatBlend", parser.parse_args().dataset, {})
    config, dataset = IsolatedConfig(RepeatBlend, plan.settings), load_dataset(plan)
    trainer, loader = Fitting(config).start(config, examples_of(dataset, [dataset.train], config))
    Fitting(config).fit(trainer, loader)
    valid = fair_sample(examples_of(dataset, [dataset.valid], config))
    lessons, kinds = gather_lessons(trainer.model, valid, config), trainer.model.evidence_kinds()

    print(f"{plan.dataset:<24}   P@20  MRR@20")
    report("RNMSR alone", lessons.answers + 1, valid)
    names = list(dict.fromkeys(kinds))
    choices = {f"+ {name}": names[:end] for end, name in enumerate(names, start=1)}
    choices |= {f"all but {name}": [n for n in names if n != name] for name in names[1:-1]}
    for label, chosen in choices.items():
        is_used = [kind in chosen for kind in kinds]
        report(label, blended_ranks(lessons, is_used, trainer.enable_amp), valid)


if __name__ == "__main__":
    main()
