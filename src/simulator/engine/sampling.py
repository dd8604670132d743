"""How a job treats chance: by following every path, by shots, or by an average of trajectories."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.errors import InputError

# The most shots that NumPy can split between two outcomes.
MAX_SHOTS = 1 << 62


@dataclass(frozen=True)
class Exact:
    """Results are averaged over all outcomes and errors.

    Noise that is too wide for a density matrix may take so many trajectories as a `fallback`.
    So may too many paths with no noise, if being exact `is_optional`.
    """

    fallback: int | None = None
    is_optional: bool = False
    count = None


@dataclass(frozen=True)
class Shots:
    """Each shot takes one path, and an exact readout needs all of them to take the same.

    With `fill`, more are taken in place of those that postselection rejects.
    """

    count: int
    fill: bool = False


@dataclass(frozen=True)
class Trajectories:
    """Results are averaged over so many random paths, and have standard errors."""

    count: int


Sampling = Exact | Shots | Trajectories


def averaging(trajectories: int | None) -> Exact | Trajectories:
    """Read a user's `trajectories` argument, once it is checked."""
    return Trajectories(trajectories) if trajectories else Exact()


def checked_trajectories(count: Any) -> int | None:
    """Check a user's number of trajectories. Two are the fewest that give a standard error."""
    if count is not None and not (isinstance(count, int | np.integer) and 2 <= count <= MAX_SHOTS):
        raise InputError(f"trajectories must be a whole number from 2 to 2^62, not {count!r}.")
    return None if count is None else int(count)
