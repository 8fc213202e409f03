"""Confidence intervals that respect how the examples of one session depend on each other."""

from collections.abc import Iterable

import numpy as np

RESAMPLES = 2000
FEWEST_SESSIONS = 30  # below this, the intervals come out too narrow


def paired_intervals(differences: Iterable[np.ndarray], sessions: np.ndarray) -> np.ndarray:
    """A 95% interval for the mean of each array of per-example differences. -> [arrays, 2]

    Whole sessions are drawn, with replacement. The draws are the same for every array.
    """
    _, sessions, sizes = np.unique(sessions, return_inverse=True, return_counts=True)
    totals = np.stack([sizes, *(np.bincount(sessions, each) for each in differences)])
    draw, count = np.random.default_rng(0), len(sizes)
    times_drawn = (
        np.bincount(draw.integers(count, size=count), minlength=count) for _ in range(RESAMPLES)
    )
    sums = np.stack([totals @ times for times in times_drawn])
    return np.quantile(sums[:, 1:] / sums[:, :1], [0.025, 0.975], axis=0).T
