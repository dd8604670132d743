"""The kernels that read or set a shard outside the planned passes (cpp/readout/readout.hpp)."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.device_array import DeviceArray
from simulator.caches import Cache

Masks = NDArray[np.uint64]
Form = Literal["native", "wide", "wide_conjugate"]
# Each extension has its own copy of these classes.
Shard: TypeAlias = _core.readout.Shard
PauliPass: TypeAlias = _core.readout.PauliPass

# The measured bytes of a word in its plan.
_WORD_BYTES = 150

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


def map_bits(masks: Masks, columns: Sequence[int]) -> Masks:
    """Multiply each mask by a matrix over GF(2): XOR the columns of its set bits."""
    return _core.readout.map_bits(masks, columns)


class ReadoutKernels:
    """One back end's kernels and their buffers. Host results have a leading batch axis."""

    def __init__(
        self,
        dtype: np.dtype[Any],
        address: Callable[[DeviceArray], int],
        types: "type[_core._Readout]",
        calls: "_core.readout.Readout",
    ) -> None:
        self._dtype, self._address = dtype, address
        self._types, self._calls = types, calls
        self._pauli_plans = Cache[Hashable, list[PauliPass]](oversized=2)

    def shard(self, array: DeviceArray, high_bits: int) -> Shard:
        rows, size = array.shape
        return self._types.Shard(self._address(array), rows, size.bit_length() - 1, high_bits)

    def read(
        self, shard: Shard, region: AmplitudeSlice, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """Read a slice into a table, with zeros where it has no amplitude. `out` is contiguous."""
        table = np.empty((shard.rows, 1 << len(region.bits)), self._dtype) if out is None else out
        self._calls.read(shard, self._slice(region), self._host(table), self._types.Form.native)
        return table

    def write(self, shard: Shard, region: AmplitudeSlice, table: NDArray[Any]) -> None:
        """Set a slice's amplitudes. A table of one row serves the whole batch."""
        table = np.ascontiguousarray(table, self._dtype)
        self._calls.write(shard, self._slice(region), self._host(table))

    def pack(
        self, shard: Shard, region: AmplitudeSlice, table: DeviceArray, form: Form = "native"
    ) -> None:
        """Copy a slice's table into device memory. The wide forms are always complex128."""
        kind = getattr(self._types.Form, form)
        self._calls.read(shard, self._slice(region), self._device(table), kind)

    def unpack(self, shard: Shard, region: AmplitudeSlice, table: DeviceArray) -> None:
        self._calls.write(shard, self._slice(region), self._device(table))

    def pick(self, shard: Shard, indices: Masks) -> NDArray[Any]:
        """Read amplitudes by index in the whole state, with zeros for those of other shards."""
        amplitudes = np.empty((shard.rows, len(indices)), self._dtype)
        self._calls.pick(shard, indices, self._host(amplitudes))
        return amplitudes

    def copy_rows(
        self, source: Shard, target: Shard, rows: NDArray[np.intp], places: NDArray[np.intp]
    ) -> None:
        """Copy some rows of the source to places in the target. No row may be on both sides."""
        self._calls.copy_rows(source, target, rows.astype(np.uint64), places.astype(np.uint64))

    def reflect(self, shard: Shard, columns: Sequence[int], offset: int = 0) -> None:
        """Move amplitude i to `map_bits(i, columns) ^ offset`, which must be its own inverse."""
        self._calls.reflect(shard, columns, offset)

    def sum_probabilities(self, shard: Shard, region: AmplitudeSlice) -> NDArray[np.float64]:
        return self._calls.sum_probabilities(shard, self._slice(region))

    def sum_overlaps(
        self, bra: Shard, ket: Shard, region: AmplitudeSlice, flip: int = 0
    ) -> NDArray[np.complex128]:
        """Sum ket[i] * conj(bra[i ^ flip]) for each entry of the slice's table."""
        return self._calls.sum_overlaps(bra, ket, flip, self._slice(region))

    def squared_norms(self, shard: Shard) -> NDArray[np.float64]:
        """Return each row's squared norm. Any calls of `draw` must follow this directly."""
        return self._calls.squared_norms(shard)

    def draw(
        self,
        shard: Shard,
        shares: NDArray[np.float64],
        columns: Sequence[int],
        stream: tuple[int, int],
        shots: int | Masks,
    ) -> Masks:
        """Sample indices of the whole state, mapped by `columns`. Other shards' shots are zero.

        `shares` holds every shard's probability, as (batch, shards). `stream` is a seed and how
        many of its numbers are used up. `shots` is a number for every row, or else lists the row of
        each shot.
        """
        if isinstance(shots, np.ndarray):
            return self._calls.draw(shard, shares, columns, *stream, shots, len(shots))
        no_rows, total = np.zeros(0, np.uint64), shard.rows * shots
        drawn = self._calls.draw(shard, shares, columns, *stream, no_rows, total)
        return drawn.reshape(shard.rows, shots)

    def scale(
        self,
        source: Shard,
        target: Shard,
        region: AmplitudeSlice,
        table: NDArray[Any],
        accumulate: bool,
    ) -> None:
        """Compute target (+)= entry * source for each amplitude of the slice."""
        table = np.ascontiguousarray(table, np.complex128)
        self._calls.scale(source, target, self._slice(region), self._host(table), accumulate)

    def add_sparse(self, source: Shard, target: Shard, bits: Sequence[int], rows: Sparse) -> None:
        """target += matrix * source, for the columns that `source` holds."""
        self._calls.add_sparse(source, target, bits, *rows)

    def plan_paulis(
        self, x: Masks, z: Masks, i_powers: NDArray[np.uint8], local_bits: int, *, measuring: bool
    ) -> list[PauliPass]:
        """Plan passes for the words i^power X^x Z^z, whose X masks must lie inside the shard."""
        key = x.tobytes(), z.tobytes(), i_powers.tobytes(), local_bits, measuring
        if (passes := self._pauli_plans.get(key)) is None:
            passes = self._calls.plan_paulis(x, z, i_powers, local_bits, measuring)
            self._pauli_plans.put(key, passes, _WORD_BYTES * len(x))
        return passes

    def sum_paulis(self, shard: Shard, words: PauliPass, values: NDArray[np.float64]) -> None:
        """Write this shard's part of the words' expectation values to their columns of `values`."""
        self._calls.sum_paulis(shard, words, values)

    def apply_paulis(
        self,
        source: Shard,
        target: Shard,
        words: PauliPass,
        weights: NDArray[np.float64],
        accumulate: bool,
    ) -> None:
        self._calls.apply_paulis(source, target, words, weights, accumulate)

    def rotate(self, shard: Shard, pairs: "_core.PairPass", matrices: NDArray[Any]) -> None:
        """Apply Pauli rotations as 2 × 2 matrices on pairs. One row may serve the whole batch."""
        self._calls.rotate(shard, pairs, self._host(matrices))

    def rotate_adjoint(
        self, shard: Shard, costate: Shard, pairs: "_core.PairPass", matrices: NDArray[Any]
    ) -> NDArray[np.complex128]:
        """Rotate both shards, and return each entry's cross matrix from before its step."""
        return self._calls.rotate_adjoint(shard, costate, pairs, self._host(matrices))

    def sum_energy(self, shard: Shard, plan: "_core.HamiltonianPlan") -> NDArray[np.float64]:
        return self._calls.sum_energy(shard, plan)

    def _slice(self, region: AmplitudeSlice) -> "_core.readout.AmplitudeSlice":
        return self._types.AmplitudeSlice(*region)

    def _host(self, table: NDArray[Any]) -> "_core.readout.Table":
        return self._types.Table(table.ctypes.data, True, len(table) == 1)

    def _device(self, table: DeviceArray) -> "_core.readout.Table":
        return self._types.Table(self._address(table), False, False)
