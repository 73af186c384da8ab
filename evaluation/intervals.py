"""Confidence intervals."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


def resampled_sums(table: np.ndarray, groups: Sequence[Hashable]) -> np.ndarray:
    """The sums of a table's columns, then their sums in each bootstrap resample. A group's rows are drawn together."""
    numbers = {group: number for number, group in enumerate(dict.fromkeys(groups))}
    sums = np.zeros((len(numbers), table.shape[1]), table.dtype)
    np.add.at(sums, [numbers[group] for group in groups], table)
    draws = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    return np.array([sums.sum(0), *(sums[draw].sum(0) for draw in draws)])


def ratio_interval(totals: ArrayLike, counts: ArrayLike, groups: Sequence[Hashable] | None = None) -> list[float]:
    """The 95% interval of `totals.sum() / counts.sum()`. With no groups, each place is a story or a dialogue."""
    table = np.column_stack([totals, counts])
    total, count = resampled_sums(table, groups or range(len(table)))[1:].T
    return np.percentile(total / count.clip(min=1), [2.5, 97.5]).tolist()


def mean_interval(values: ArrayLike, groups: Sequence[Hashable]) -> list[float]:
    """The same for the mean of `values`. Give differences for a paired interval."""
    return ratio_interval(values, np.ones(len(groups)), groups)
