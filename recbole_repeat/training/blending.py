"""Fits RepeatBlend's blender on examples that its base model and its counts have not seen.

Shapes: R examples have K candidates each, and a candidate has F pieces of evidence.
"""

import math
from copy import deepcopy
from dataclasses import dataclass

import torch
from recbole.config import Config
from torch import Tensor
from torch.nn import functional as F

from recbole_repeat.data.examples import Examples
from recbole_repeat.data.loaders import EvaluationLoader
from recbole_repeat.models.repeat_blend import Blender, RepeatBlend

MOST_EXAMPLES = 80_000  # bounds the time and the memory, however large the log
FEWEST_EXAMPLES, TRIAL_EXAMPLES = 200, 8000
PASSES, BATCH, RATE, WARMUP_STEPS = 5, 64, 0.005, 20


@dataclass(frozen=True)
class Lessons:
    """The examples whose target is among the candidates, oldest first."""

    evidence: Tensor  # [R, K, F]
    log_probabilities: Tensor  # [R, K] the base's
    answers: Tensor  # [R] which candidate was clicked

    def logits(self, rows: Tensor, blender: Blender) -> Tensor:
        return self.log_probabilities[rows] + blender(self.evidence.index_select(0, rows).float())

    def outcomes(self, rows: Tensor, blender: Blender) -> tuple[Tensor, Tensor]:
        """Each target's log-probability among the candidates, and its rank from 1."""
        blended = torch.cat([self.logits(part, blender) for part in rows.split(BATCH)])
        blended = blended.log_softmax(1)
        own = blended.gather(1, self.answers[rows, None])
        return own[:, 0], (blended >= own).sum(1)


def fit_blender(
    model: RepeatBlend, unseen: Examples, config: Config, enable_amp: bool
) -> dict[str, Tensor]:
    """The blender's state. It is left unfitted unless a trial shows that it helps."""
    blender = model.blender
    if len(unseen):
        lessons = gather_lessons(model, unseen, config)
        rows = torch.arange(len(lessons.answers), device=lessons.answers.device)
        if len(rows) >= FEWEST_EXAMPLES:
            older, newer = rows[-TRIAL_EXAMPLES:].chunk(2)
            trial = taught(blender, lessons, older, enable_amp)
            if is_better(lessons.outcomes(newer, trial), lessons.outcomes(newer, blender)):
                blender = taught(blender, lessons, rows, enable_amp)
    return {name: value.cpu() for name, value in blender.state_dict().items()}


def is_better(outcomes: tuple[Tensor, Tensor], others: tuple[Tensor, Tensor]) -> bool:
    """Whether the loss is lower by over two standard errors, and the reciprocal ranks higher."""
    gains = outcomes[0] - others[0]
    is_clear = gains.mean() > 2 * gains.std() / math.sqrt(len(gains))
    return bool(is_clear and (1 / outcomes[1]).mean() > (1 / others[1]).mean())


@torch.no_grad()
def gather_lessons(model: RepeatBlend, unseen: Examples, config: Config) -> Lessons:
    count, device = min(len(unseen), MOST_EXAMPLES), unseen.targets.device
    unseen = unseen.select(torch.arange(count, device=device) * len(unseen) // count)
    # Filled in place, since joining the batches would hold the evidence twice.
    shape = (count, model.candidates)
    evidence = torch.empty(*shape, len(model.blender.mean), dtype=torch.half, device=device)
    own, answers = torch.empty(shape, device=device), unseen.targets.new_empty(count)
    end = 0
    for batch, _, _, targets in EvaluationLoader(unseen, config):
        clicks = model.eval().pack(batch)
        _, shortlist = model.shortlist(clicks)
        rows, found = (shortlist.items == targets[:, None]).nonzero(as_tuple=True)
        here = slice(end, end := end + len(rows))
        evidence[here] = model.evidence(clicks, shortlist).index_select(0, rows)
        own[here], answers[here] = shortlist.log_probabilities[rows].clamp(min=-80), found
    return Lessons(evidence[:end], own[:end], answers[:end])


def taught(blank: Blender, lessons: Lessons, rows: Tensor, enable_amp: bool) -> Blender:
    """A copy of the blender that has learnt from these rows."""
    blender = deepcopy(blank).requires_grad_()
    sample = lessons.evidence[rows[:: len(rows) // 1000 + 1]].flatten(0, 1).float()
    blender.mean, blender.spread = sample.mean(0), sample.std(0) + 0.01
    optimizer = torch.optim.AdamW(blender.parameters(), RATE, fused=True)
    draw = torch.Generator().manual_seed(0)
    orders = [rows[torch.randperm(len(rows), generator=draw)] for _ in range(PASSES)]
    batches = torch.cat(orders).split(BATCH)
    for step, batch in enumerate(batches):
        optimizer.param_groups[0]["lr"] = RATE * min(
            (step + 1) / WARMUP_STEPS, 1 - step / len(batches)
        )
        optimizer.zero_grad()
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=enable_amp):
            loss = F.cross_entropy(lessons.logits(batch, blender), lessons.answers[batch])
        loss.backward()
        optimizer.step()
    blender.is_fitted.fill_(True)
    return blender.requires_grad_(False)
