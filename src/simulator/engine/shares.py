"""Cutting a row's shots into shares, each of which is kept as soon as it is finished.

The shares are fixed before any runs, since a cut that depended on their outcomes would bias them.
"""

import math
from collections.abc import Callable

# Shots that take one path are simulated once in each share. That may add this much.
_MOST_ADDED = 0.06
# A batch that is modelled to take less is not cut, since it would lose speed.
_CPU_SECONDS, _GPU_SECONDS = 0.4, 2.0
# All shares are listed before any runs.
_MOST_SHARES = 1 << 14


def least_seconds(on_gpu: bool) -> float:
    """Return the modelled time of the shortest batch that is cut from a longer one."""
    return _GPU_SECONDS if on_gpu else _CPU_SECONDS


def share_count(shots: int, least: float, *models: Callable[[int], float]) -> int:
    """Return the most shares that take the `least` seconds each, and add little, in all models.

    A model gives the seconds of so many shots. The count is a power of two.
    """
    wholes, count = [model(shots) for model in models], 1
    while 2 * count <= min(shots, _MOST_SHARES) and min(wholes) >= 2 * least:
        shares = [model(shots // (2 * count)) for model in models]
        added = max(2 * count * own / whole for own, whole in zip(shares, wholes, strict=True))
        if min(shares) < least or not added <= 1 + _MOST_ADDED:
            break
        count *= 2
    return count


def distinct_trajectories(shots: int, hazard: float, squared_rates: float) -> float:
    """Estimate how many different sets of errors so many shots draw.

    `hazard` is their mean number, and `squared_rates` the sum of each error's squared chance.
    """
    if not hazard:
        return 1.0
    kinds, chance, left, distinct = hazard**2 / squared_rates, math.exp(-hazard), 1.0, 0.0
    # Sets of more errors hardly repeat.
    for errors in range(3):
        sets = kinds**errors / math.factorial(errors)
        distinct -= sets * math.expm1(-shots * chance / sets)
        left, chance = left - chance, chance * hazard / (errors + 1)
    return max(1.0, distinct + shots * left)
