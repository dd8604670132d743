"""Seeds for the several jobs that one call of another library's interface becomes."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from simulator.errors import InputError


def seeds_from(seed: Any) -> Iterator[int | None]:
    """Endless independent seeds. A whole number comes first itself, and a generator advances."""
    if seed is None:
        return itertools.repeat(None)
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return (int.from_bytes(seed.bytes(6)) for _ in itertools.count())
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"the seed must be a whole number that is not negative, not {seed!r}.")
    return itertools.chain([int(seed)], seeds_from(np.random.default_rng([int(seed), 0, 2])))
