"""RecBole's `HyperTuning`, repaired. Importing this repairs it for users' own scripts too."""

import logging
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import wraps
from typing import Any

import numpy as np
from hyperopt import Trials, fmin, rand
from recbole.trainer import HyperTuning, hyper_tuning

from recbole_repeat.host.repairs import Overlay


def next_grid_point(new_ids: list[int], domain: Any, trials: Trials, seed: int, **_: Any) -> Any:
    """RecBole's draws until it meets a new point, with a generator that hyperopt now refuses.

    This walks through the choices in order. As in RecBole, a range is drawn from at random.
    """
    choices = hyper_tuning._parameters(domain.expr)
    sizes = [len(indices) for indices in choices.values()]
    drawn = rand.suggest(new_ids, domain, trials, seed)
    for number, trial in enumerate(drawn, start=len(trials)):
        point = np.unravel_index(number, sizes) if sizes else ()
        trial["misc"]["vals"] |= {key: [int(i)] for key, i in zip(choices, point, strict=True)}
    return drawn


def _whole_grid(run: Callable[[HyperTuning], None]) -> Callable[[HyperTuning], None]:
    """RecBole's ends a grid, without a word, after ten points that bring no gain."""

    @wraps(run)
    def repaired(tuning: HyperTuning) -> None:
        if getattr(tuning.algo, "func", None) is next_grid_point:
            tuning.early_stop_fn = None
        run(tuning)

    return repaired


hyper_tuning.exhaustive_search = next_grid_point
hyper_tuning.np = Overlay(np, str=str)  # for `display_file`
HyperTuning.run = _whole_grid(HyperTuning.run)


def replayable_steps(tuning: HyperTuning, seed: int) -> Iterator[None]:
    """`HyperTuning.run`, silent and a trial at a time. The same scores bring the same trials."""
    logging.getLogger("hyperopt").setLevel(logging.CRITICAL)  # it logs the errors that it raises
    options = {"trials": Trials(), "rstate": np.random.default_rng(seed), "verbose": False}
    for count in range(1, int(tuning.max_evals) + 1):
        with redirect_stdout(None):
            fmin(tuning.trial, tuning.space, tuning.algo, count, return_argmin=False, **options)
        yield
