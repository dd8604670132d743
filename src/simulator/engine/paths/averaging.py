"""Weighted means and variances by row, of results that arrive a few paths at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places, Reals


class Average(NamedTuple):
    """Each row's total weight, the mean of its results, and if wanted their variance."""

    weight: Reals
    mean: NDArray[Any]
    variance: Reals | None = None

    @staticmethod
    def of(
        values: NDArray[Any], weights: NDArray[Any], owners: Places, rows: int, with_variance: bool
    ) -> "Average":
        """Average the results of some paths, which belong to the rows `owners`."""
        totals = np.asarray(np.bincount(owners, weights, rows), float)
        if len(owners) == rows and (rows == 1 or (owners == np.arange(rows)).all()):
            # The result of a single path may be a whole state, which is not copied.
            return Average(totals, values, np.zeros(values.shape) if with_variance else None)
        order = np.argsort(owners, kind="stable")
        present, firsts = np.unique(owners[order], return_index=True)
        shares = _along(weights / totals[owners], values)

        def mean_of(table: NDArray[Any]) -> NDArray[Any]:
            mean = np.zeros((rows, *table.shape[1:]), table.dtype)
            mean[present] = np.add.reduceat((shares * table)[order], firsts)
            return mean

        mean = mean_of(values)
        variance = mean_of(np.abs(values - mean[owners]) ** 2) if with_variance else None
        return Average(totals, mean, variance)

    def take(self, rows: slice) -> "Average":
        variance = None if self.variance is None else self.variance[rows]
        return Average(self.weight[rows], self.mean[rows], variance)

    def merged(self, other: "Average") -> "Average":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share, variance = _along(other.weight / np.where(total, total, 1), gap), None
        if self.variance is not None and other.variance is not None:
            between = share * (1 - share) * np.abs(gap) ** 2
            variance = (1 - share) * self.variance + share * other.variance + between
        return Average(total, (self.mean + share * gap).astype(gap.dtype, copy=False), variance)

    @property
    def squared_error(self) -> Reals | None:
        """The square of the mean's standard error, if the weights count trajectories."""
        if self.variance is None:
            return None
        return self.variance / _along(np.maximum(1, self.weight - 1), self.variance)


def _along(factors: Reals, table: NDArray[Any]) -> Reals:
    """Shape factors so that each multiplies one entry of a table's first axis."""
    return factors.reshape(-1, *[1] * (table.ndim - 1))
