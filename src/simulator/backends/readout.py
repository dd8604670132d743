"""The arguments of the kernels that read or set a shard outside the planned passes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simulator import _core

Masks = NDArray[np.uint64]
# `_cuda` has classes of its own, with the same methods.
ReadoutKernels: TypeAlias = _core.ReadoutKernels
Shard: TypeAlias = _core.Shard
map_bits = _core.map_bits
# What a pass finds for Pauli words: expectation values, a state's image, or matrix elements.
PauliUse = Literal["values", "image", "elements"]

# Tables travel in pieces of a million entries, which is 16 MiB at most.
PIECE_BITS = 20
PIECE = 1 << PIECE_BITS


class AmplitudeSlice(NamedTuple):
    """The amplitudes whose index in the whole state is `base` but for the local bits in `free`.

    Each belongs to the entry of a table whose index has, as bit j, its index bit `bits[j]`.
    """

    free: int
    base: int
    bits: Sequence[int]


class Sparse(NamedTuple):
    """Consecutive rows of a matrix in CSR format, from row `first` on."""

    first: int
    starts: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: NDArray[np.complex128]
