"""Confidence intervals."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def ratio_interval(totals: np.ndarray, counts: np.ndarray) -> list[float]:
    """The 95% bootstrap interval of `totals.sum() / counts.sum()`. Each place is a story or a dialogue."""
    draws = np.random.default_rng(0).integers(len(totals), size=(RESAMPLES, len(totals)))
    return np.percentile(totals[draws].sum(1) / counts[draws].sum(1).clip(min=1), [2.5, 97.5]).tolist()


def mean_interval(values: ArrayLike, groups: Sequence[Hashable]) -> list[float]:
    """The same for the mean of `values`, whose groups are drawn whole. Give differences for a paired interval."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    places = [numbers[group] for group in groups]
    return ratio_interval(np.bincount(places, values), np.bincount(places))
