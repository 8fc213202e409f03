"""Fits RepeatBlend's blender on examples that its base model and its counts have not seen.

Shapes: R examples have K candidates each, and a candidate has F pieces of evidence.
"""

import logging
import math
from copy import deepcopy
from dataclasses import dataclass

import torch
from recbole.config import Config
from torch import Tensor
from torch.nn import functional as F

from recbole_repeat.data.examples import Examples
from recbole_repeat.data.loaders import EvaluationLoader
from recbole_repeat.data.ragged import best_of_each
from recbole_repeat.models.repeat_blend import Blender, RepeatBlend
from recbole_repeat.models.segments import group_sum
from recbole_repeat.training.device import explaining_full_memory

MOST_EXAMPLES = 80_000  # bounds the time and the memory, however large the log
LARGEST_SHARE, ALWAYS_ALLOWED = 0.05, 20  # of the examples, from one session: it may be a robot's
FEWEST_EXAMPLES, FEWEST_SESSIONS, TRIAL_EXAMPLES = 200, 40, 8000
PASSES, BATCH, RATE, WARMUP_STEPS = 5, 64, 0.005, 20

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lessons:
    """The examples whose target is among the candidates, oldest first."""

    evidence: Tensor  # [R, K, F]
    log_probabilities: Tensor  # [R, K] the base's
    answers: Tensor  # [R] which candidate was clicked
    sessions: Tensor  # [R]

    @property
    def rows(self) -> Tensor:
        return torch.arange(len(self.answers), device=self.answers.device)

    def logits(self, rows: Tensor, blender: Blender) -> Tensor:
        return self.log_probabilities[rows] + blender(self.evidence.index_select(0, rows).float())

    def outcomes(self, rows: Tensor, blender: Blender) -> tuple[Tensor, Tensor]:
        """Each target's log-probability among the candidates, and its rank from 1."""
        blended = torch.cat([self.logits(part, blender) for part in rows.split(BATCH)])
        blended = blended.log_softmax(1)
        own = blended.gather(1, self.answers[rows, None])
        return own[:, 0], (blended >= own).sum(1)


@explaining_full_memory("lower candidates or eval_batch_size")
def fit_blender(
    model: RepeatBlend, unseen: Examples, config: Config, enable_amp: bool
) -> dict[str, Tensor]:
    """The blender's state. It is left unfitted unless a trial shows that it helps."""
    blender = model.blender
    if len(unseen):
        lessons = gather_lessons(model, fair_sample(unseen), config)
        if passes_trial(blender, lessons, enable_amp):
            blender = taught(blender, lessons, lessons.rows, enable_amp)
    if not blender.is_fitted:
        logger.warning("note: the blender shows no gain on this data, so RepeatBlend is RNMSR here")
    return {name: value.cpu() for name, value in blender.state_dict().items()}


def passes_trial(blank: Blender, lessons: Lessons, enable_amp: bool) -> bool:
    """Whether what half of the latest sessions teach is of clear use on the other half."""
    rows = lessons.rows[-TRIAL_EXAMPLES:]
    ids, session = lessons.sessions[rows].unique(return_inverse=True)
    if len(rows) < FEWEST_EXAMPLES or len(ids) < FEWEST_SESSIONS:
        return False
    is_scored = session >= len(ids) // 2
    trial = taught(blank, lessons, rows[~is_scored], enable_amp)
    (fits, ranks), (base_fits, base_ranks) = (
        lessons.outcomes(rows[is_scored], blender) for blender in (trial, blank)
    )
    # One session's examples are not independent, so the standard error is that of the sessions.
    gains = group_sum(fits - base_fits, session[is_scored], len(ids))[len(ids) // 2 :]
    is_clear = gains.mean() > 2 * gains.std() / math.sqrt(len(gains))
    return bool(is_clear and (1 / ranks).mean() > (1 / base_ranks).mean())


def fair_sample(unseen: Examples) -> Examples:
    """Examples spread evenly over all, with the latest alone of any very long session."""
    rows = torch.arange(len(unseen), device=unseen.targets.device)
    allowed = max(int(LARGEST_SHARE * len(unseen)), ALWAYS_ALLOWED)
    rows = best_of_each(unseen.session_numbers().to(rows), rows, allowed)[0].sort().values
    count = min(len(rows), MOST_EXAMPLES)
    return unseen.select(rows[torch.arange(count).to(rows) * len(rows) // count])


@torch.no_grad()
def gather_lessons(model: RepeatBlend, unseen: Examples, config: Config) -> Lessons:
    count, device = len(unseen), unseen.targets.device
    # Filled in place, since joining the batches would hold the evidence twice.
    shape = (count, model.candidates)
    evidence = torch.empty(*shape, len(model.blender.mean), dtype=torch.half, device=device)
    own, answers = torch.empty(shape, device=device), unseen.targets.new_empty(count)
    end, is_lesson = 0, []
    for batch, _, _, targets in EvaluationLoader(unseen, config):
        clicks = model.eval().pack(batch)
        _, shortlist = model.shortlist(clicks)
        is_target = shortlist.items == targets[:, None]
        rows, found = is_target.nonzero(as_tuple=True)
        here = slice(end, end := end + len(rows))
        evidence[here] = model.evidence(clicks, shortlist).index_select(0, rows)
        own[here], answers[here] = shortlist.log_probabilities[rows].clamp(min=-80), found
        is_lesson.append(is_target.any(1))
    return Lessons(evidence[:end], own[:end], answers[:end], unseen.sessions[torch.cat(is_lesson)])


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
