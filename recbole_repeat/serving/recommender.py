"""A trained model that takes and returns the user's own ids."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Integral
from os import PathLike
from typing import Self

import numpy as np
import torch
from recbole.data.interaction import Interaction
from torch import Tensor

from dataset_atomic import InputError
from recbole_repeat.data.examples import Examples
from recbole_repeat.data.loaders import EvaluationLoader, field_names
from recbole_repeat.data.patterns import repeat_patterns
from recbole_repeat.models.rnmsr import RNMSR
from recbole_repeat.serving.answers import Recommendations
from recbole_repeat.serving.compiled import COMPILED_TOP, CompiledModel
from recbole_repeat.serving.stored_run import StoredRun
from recbole_repeat.settings.kinds import bad_value
from recbole_repeat.training.ranking import best_items

Ids = Iterable[str | int]  # a number stands for its digits
Ranked = tuple[list[list[int]], list[list[float]]]  # each session's best items, and their scores
LOWEST_SCORE = -1e30  # JSON has no minus infinity
PATTERN_LETTERS = str.maketrans("123456", "ABCDEF")


@dataclass(frozen=True)
class Options:
    top: int
    exclude_seen: bool
    candidates: Tensor | None  # the padding id and the allowed items, in rising order
    explain: bool

    @property
    def has_filter(self) -> bool:
        return self.exclude_seen or self.candidates is not None


class Recommender:
    """Keeps nothing from one call to the next, so threads can share one."""

    def __init__(self, run: StoredRun, compile: bool = False) -> None:
        self.run = run
        self._compiled = CompiledModel(run) if compile else None
        self.index = {item: index for index, item in enumerate(run.item_ids, start=1)}
        self._ids = ["", *run.item_ids]
        self._fields = field_names(run.config)[:2]
        self._width = run.config["MAX_ITEM_LIST_LENGTH"]
        catalogue = Examples.none(len(self._ids), self._width)
        self._batch_size = EvaluationLoader(catalogue, run.config).step

    @classmethod
    def load(cls, run: str | PathLike[str], *, compile: bool = False) -> Self:
        """Open a run folder, on the CPU. It needs no training data, and runs no code from it.

        `compile` takes some seconds, after which RNMSR or PEN4Rec answers one session much sooner.
        """
        return cls(StoredRun.load(run), compile)

    def recommend(
        self,
        items: Ids,
        top: int = 20,
        *,
        exclude_seen: bool = False,
        allowed: Ids | None = None,
        explain: bool = False,
    ) -> Recommendations:
        """The best next items for a session's clicks, which are given oldest first.

        `exclude_seen` leaves out the session's own items, and `allowed` all but those it lists.
        `explain` adds RNMSR's probability of a repeat, and the session's pattern.
        """
        return self._answer([items], self._options(top, exclude_seen, allowed, explain))[0]

    def recommend_many(
        self,
        sessions: Iterable[Ids],
        top: int = 20,
        *,
        exclude_seen: bool = False,
        allowed: Ids | None = None,
        explain: bool = False,
    ) -> Iterator[Recommendations]:
        """As `recommend`, for each session in turn. Only one batch is in memory at a time."""
        options, remaining = self._options(top, exclude_seen, allowed, explain), iter(sessions)
        batches = iter(lambda: list(islice(remaining, self._batch_size)), [])
        return chain.from_iterable(self._answer(batch, options) for batch in batches)

    @torch.inference_mode()
    def scores(self, batch: Interaction) -> Tensor:
        """The model's scores, or click counts for a session of no clicks. -> [B, item_num]"""
        has_clicks = batch[self._fields[1]] > 0
        if has_clicks.all():
            return self.run.model.full_sort_predict(batch).view(len(has_clicks), -1)
        scores = self.run.click_counts.float().repeat(len(has_clicks), 1)
        if has_clicks.any():
            scores[has_clicks] = self.scores(batch[has_clicks]).float()
        return scores

    def _options(self, top: int, exclude_seen: bool, allowed: Ids | None, explain: bool) -> Options:
        if not isinstance(top, Integral) or top < 1:
            raise bad_value("top", "a whole number from 1", top)
        if explain and not isinstance(self.run.model, RNMSR):
            raise InputError(
                f"explain needs RNMSR or RepeatBlend, and this is {self.run.plan.model}"
            )
        candidates = None
        if allowed is not None:
            indices = [self.index.get(item, 0) for item in as_ids(allowed, "allowed")]
            candidates = torch.from_numpy(np.unique([0, *indices]))
        return Options(int(top), exclude_seen, candidates, explain)

    def _answer(self, sessions: list[Ids], options: Options) -> list[Recommendations]:
        index, ids = self.index, self._ids
        given = [as_ids(session, "a session") for session in sessions]
        known = [[index[item] for item in session if item in index] for session in given]
        best, scores = self._rank(known, options)

        answers = []
        for session, clicks, items, values in zip(given, known, best, scores, strict=True):
            seen = set(clicks)
            answer = Recommendations(
                {"item": ids[item], "score": score, "repeat": item in seen}
                for item, score in zip(items, values, strict=True)
                if not (options.exclude_seen and item in seen)
            )
            answer.unknown = list(dict.fromkeys(item for item in session if item not in index))
            answer.popular = not clicks
            answers.append(answer)
        if options.explain and (from_model := [each for each in answers if not each.popular]):
            self._explain(from_model, [clicks for clicks in known if clicks])
        return answers

    def _rank(self, sessions: list[list[int]], options: Options) -> Ranked:
        item_lists, top = self._padded(sessions), options.top
        if self._compiled is None:
            return rank(self.scores(self._batch(item_lists)), sessions, options)
        best, best_scores, scores = self._compiled(item_lists)
        if options.has_filter or top > COMPILED_TOP:
            return rank(torch.from_numpy(scores), sessions, options)
        return best[:, :top].tolist(), np.maximum(best_scores[:, :top], LOWEST_SCORE).tolist()

    def _padded(self, sessions: list[list[int]]) -> np.ndarray:
        """Padded to the width of training, on which some of RecBole's models depend."""
        item_lists = np.zeros((len(sessions), self._width), dtype=np.int64)
        for row, clicks in zip(item_lists, sessions, strict=True):
            row[: len(clicks)] = clicks[-self._width :]
        return item_lists

    def _batch(self, item_lists: np.ndarray) -> Interaction:
        columns = map(torch.from_numpy, (item_lists, np.count_nonzero(item_lists, axis=1)))
        return Interaction(dict(zip(self._fields, columns, strict=True)))

    @torch.inference_mode()
    def _explain(self, answers: list[Recommendations], sessions: list[list[int]]) -> None:
        model = self.run.model
        assert isinstance(model, RNMSR)
        clicks = model.pack(self._batch(self._padded(sessions)))
        _, log_explore = model.forward(clicks).log_gate()
        chances, patterns = (-log_explore.expm1()).tolist(), repeat_patterns(clicks).tolist()
        for answer, chance, pattern in zip(answers, chances, patterns, strict=True):
            answer.repeat_probability = chance
            answer.pattern = str(pattern).translate(PATTERN_LETTERS)


def rank(scores: Tensor, sessions: list[list[int]], options: Options) -> Ranked:
    """Excluded seen items come last, if at all."""
    if options.exclude_seen:
        rows = np.arange(len(sessions)).repeat([len(clicks) for clicks in sessions])
        scores = scores.clamp(min=LOWEST_SCORE)
        scores[rows, np.fromiter(chain.from_iterable(sessions), np.int64)] = -math.inf
    if options.candidates is None:
        best = best_items(scores, options.top)
    elif len(options.candidates) == 1:
        best = torch.zeros(len(scores), 0, dtype=torch.long)
    else:
        best = options.candidates[best_items(scores[:, options.candidates], options.top)]
    return best.tolist(), scores.gather(1, best).clamp(min=LOWEST_SCORE).tolist()


def as_ids(items: Ids, role: str) -> list[str]:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        raise bad_value(role, "a list of item ids", items)
    return [item if type(item) is str else as_id(item) for item in items]


def as_id(item: object) -> str:
    """`7.0` or `tensor(7)` would pass for an unknown id, and every answer be the popular items."""
    if not isinstance(item, str | Integral):
        raise bad_value("an item id", "text or a whole number", item)
    return str(item)
