"""Readout errors that involve several bits together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Reals


class Confusion(NamedTuple):
    """Where some `bits` hold i, they are read as j with the probability `matrix[i, j]`.

    The first bit is the lowest of i and j.
    """

    bits: tuple[int, ...]
    matrix: Reals


def confused(
    words: NDArray[np.uint64], confusions: Sequence[Confusion], rng: np.random.Generator
) -> NDArray[np.uint64]:
    """Draw the errors of packed shots. Each confusion sees the true bits, and the last one wins."""
    result = words.copy()
    for bits, matrix in confusions:
        places = [(bit // 64, np.uint64(bit % 64)) for bit in bits]
        true = np.zeros(len(words), np.uint64)
        for order, (column, shift) in enumerate(places):
            true |= (words[:, column] >> shift & 1) << order
        read = np.empty_like(true)
        for value, count in zip(*np.unique(true, return_counts=True), strict=True):
            read[true == value] = rng.choice(len(matrix), count, p=matrix[value])
        for order, (column, shift) in enumerate(places):
            result[:, column] ^= ((result[:, column] >> shift ^ read >> order) & 1) << shift
    return result
