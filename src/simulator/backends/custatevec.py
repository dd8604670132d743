"""The back end whose gates are fused and applied by NVIDIA's cuStateVec.

Readout, exchanges and the adjoint's paired passes are those of the cuda back end.
"""

import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from simulator import _core
from simulator.backends.base import WHOLE, DeviceArray, Part
from simulator.backends.cuda import CudaBackend
from simulator.backends.custatevec_handles import Operation, Prepared, StateVector, Updater
from simulator.circuit.gate_table import Matrix

# Creating a cuStateVec vector costs more than copying a shard of this size through one that exists.
_MAX_COPIED_BITS = 20

# Target bits, control mask, control value, whether the table is a diagonal, offset into the values.
PassGate = tuple[Sequence[int], int, int, bool, int]


def shard_operations(
    gates: Sequence[PassGate], values: Matrix, local_bits: int, high_bits: int, within: Part
) -> Iterator[Operation]:
    """What gates on the whole state do to a part of one shard.

    The rank bits and the part's bits are known there. The gates act diagonally on them.
    """
    known_mask, known = -1 << local_bits | within.mask, high_bits | within.value
    for targets, control_mask, control_value, is_diagonal, offset in gates:
        if (control_value ^ known) & control_mask & known_mask:
            continue
        axes = 1 if is_diagonal else 2
        choice = [known >> bit & 1 if known_mask >> bit & 1 else slice(None) for bit in targets]
        table = values[offset : offset + (1 << axes * len(targets))]
        table = table.reshape((2,) * axes * len(targets))[tuple(choice[::-1] * axes)]
        free = [bit for bit in targets if not known_mask >> bit & 1]
        mask, value = control_mask | within.mask, control_value | within.value
        controls = [bit for bit in range(local_bits) if mask >> bit & 1]
        if free:
            table = table.reshape((1 << len(free),) * axes)
        elif controls:
            # cuStateVec needs a target, so a control takes the phase.
            free = [controls.pop()]
            table = np.where(np.arange(2) == value >> free[0] & 1, table, 1)
        else:
            free, table = [0], np.full(2, table)
        yield Operation(table, free, controls, [value >> bit & 1 for bit in controls])


class CustatevecBackend(CudaBackend):
    name = "custatevec"

    def __init__(self, precision: str, device: int = 0) -> None:
        super().__init__(precision, device)
        self._updater = Updater(self.dtype)
        self._shards = weakref.WeakValueDictionary[int, StateVector]()
        self._small_vectors: dict[int, StateVector] = {}

    def empty(self, shape: tuple[int, ...], dtype: Any = None) -> DeviceArray:
        bits = shape[-1].bit_length() - 1
        if dtype is not None or bits <= _MAX_COPIED_BITS or shape != (1, 1 << bits):
            return super().empty(shape, dtype)
        vector = StateVector(bits, self.dtype, self.device)
        self._shards[vector.address] = vector
        return vector.array().reshape(shape)

    def apply(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shard: DeviceArray,
        high_bits: int,
        within: Part = WHOLE,
    ) -> None:
        gates, size = tile_pass.gates, shard.shape[1]
        bits = size.bit_length() - 1
        own = self._shards.get(self.address(shard))
        vector = own or self._vector(max(bits, 1))
        room = vector.array()[:size]
        for index, row in enumerate(shard):
            if index < len(values):
                prepared = Prepared(shard_operations(gates, values[index], bits, high_bits, within))
            if not own:
                self.write(room, row)
            self._updater.apply(prepared, vector)
            if not own:
                self.write(row, room)
        self.synchronize()

    def _vector(self, bits: int) -> StateVector:
        """A vector for amplitudes that live elsewhere: a small shard, or one row of a batch."""
        vector = self._small_vectors.get(bits) or StateVector(bits, self.dtype, self.device)
        if bits <= _MAX_COPIED_BITS:
            self._small_vectors[bits] = vector
        return vector
