"""Weighted means and variances, of results that arrive a few paths at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Average(NamedTuple):
    """The mean of some results, with an axis of length 1 first, and if wanted their variance."""

    weight: float
    mean: NDArray[Any]
    variance: NDArray[np.float64] | None

    @staticmethod
    def of(values: NDArray[Any], weights: NDArray[Any], with_variance: bool) -> "Average":
        total = float(weights.sum())
        shares = weights[None] / (total or 1)
        # The result of a single path may be a whole state, which is not copied.
        mean = values if len(values) == 1 else np.tensordot(shares, values, 1)
        variance = np.tensordot(shares, np.abs(values - mean) ** 2, 1) if with_variance else None
        return Average(total, mean, variance)

    def merged(self, other: "Average") -> "Average":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share, variance = other.weight / (total or 1), None
        if self.variance is not None and other.variance is not None:
            between = share * (1 - share) * np.abs(gap) ** 2
            variance = (1 - share) * self.variance + share * other.variance + between
        return Average(total, self.mean + share * gap, variance)

    @property
    def squared_error(self) -> NDArray[np.float64] | None:
        """The square of the mean's standard error, if the weights count trajectories."""
        return None if self.variance is None else self.variance / max(1, self.weight - 1)
