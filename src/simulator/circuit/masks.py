"""Sets of qubits or bits as integers, in which member m is bit m."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

WORD_BITS = 64


def mask_of(bits: Iterable[int]) -> int:
    """The mask of some distinct members."""
    return sum(1 << bit for bit in bits)


def members(mask: int) -> Iterator[int]:
    """The members of a mask, in rising order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


def masks_of_rows(bits: NDArray[np.bool_] | NDArray[np.uint8]) -> list[int]:
    """Each row of a matrix of bits as a mask, with column 0 as the lowest bit."""
    packed = np.packbits(bits, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def compressed(
    masks: Iterable[int], kept: Sequence[int]
) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
    """Renumber masks so that `kept[i]` becomes bit i, for at most 64 kept members.

    Also returns whether each mask had no other members.
    """
    wide = np.array([*map(int, masks)], object)
    narrow = np.zeros(len(wide), np.uint64)
    for place, member in enumerate(kept):
        narrow |= (wide >> member & 1).astype(np.uint64) << np.uint64(place)
    return narrow, np.asarray(wide & ~mask_of(kept) == 0, bool)
