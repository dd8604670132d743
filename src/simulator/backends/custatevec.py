"""The back end whose gates are fused and applied by NVIDIA's cuStateVec.

Readout, exchanges and adjoint passes are those of the cuda back end.
"""

import weakref

from numpy.typing import DTypeLike

from simulator import _core
from simulator.backends.base import WHOLE, DeviceArray, Part
from simulator.backends.cuda import CudaBackend
from simulator.backends.custatevec_gates import shard_operations
from simulator.backends.custatevec_handles import Prepared, StateVector, Updater
from simulator.backends.models import CUSTATEVEC
from simulator.circuit.arrays import Matrix

# Creating a cuStateVec vector costs more than copying a shard of this size through one that exists.
_MAX_COPIED_BITS = 20


class CustatevecBackend(CudaBackend):
    traits = CUSTATEVEC
    unmappable = "cuStateVec allocates the shards, in memory that CUDA IPC cannot share"

    def __init__(self, precision: str, device: int = 0, threads: int = 1) -> None:
        super().__init__(precision, device, threads=threads)
        self._updater = Updater(self.dtype)
        self._shards = weakref.WeakValueDictionary[int, StateVector]()
        self._small_vectors: dict[int, StateVector] = {}

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike | None = None) -> DeviceArray:
        bits = shape[-1].bit_length() - 1
        if dtype is not None or bits <= _MAX_COPIED_BITS or shape != (1, 1 << bits):
            return super().empty(shape, dtype)
        vector = StateVector(bits, self.dtype, self.device)
        self._shards[vector.address] = vector
        return vector.array().reshape(*shape)

    def apply(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shard: DeviceArray,
        high_bits: int,
        within: Part = WHOLE,
    ) -> None:
        assert within == WHOLE, "a pass whose tile is the whole shard has no parts"
        gates, size = tile_pass.gates, shard.shape[1]
        bits = size.bit_length() - 1
        own = self._shards.get(self.address(shard))
        vector = own or self._vector(max(bits, 1))
        room = vector.array()[:size]
        for index, row in enumerate(shard):
            if index < len(values):
                prepared = Prepared(shard_operations(gates, values[index], bits, high_bits))
            if not own:
                self.write(room, row)
            self._updater.apply(prepared, vector)
            if not own:
                self.write(row, room)
        self.synchronize()

    def _vector(self, bits: int) -> StateVector:
        """Return a scratch vector, through which to copy a small shard or one row of a batch."""
        vector = self._small_vectors.get(bits) or StateVector(bits, self.dtype, self.device)
        if bits <= _MAX_COPIED_BITS:
            self._small_vectors[bits] = vector
        return vector
