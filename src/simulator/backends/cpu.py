"""Shards in host memory."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.base import DeviceArray
from simulator.backends.tiled import Buffers, TiledBackend
from simulator.circuit.gate_table import Matrix
from simulator.errors import OutOfMemoryError

_CACHE_LINE = 64

# Below this many amplitudes in all, a sum for each thread costs more than the threads save.
_THREADED_CROSS_MATRICES = 1 << 15


class CpuBackend(TiledBackend):
    name = "cpu"
    on_gpu = False
    kernels = _core

    def __init__(self, precision: str, threads: int, instruction_set: str | None = None) -> None:
        super().__init__(precision)
        self.threads = threads
        self.instruction_set = instruction_set or _core.instruction_sets()[0]

    def empty(self, shape: tuple[int, ...], dtype: Any = None) -> DeviceArray:
        dtype = np.dtype(self.dtype if dtype is None else dtype)
        size = math.prod(shape) * dtype.itemsize
        try:
            memory = np.empty(size + _CACHE_LINE, np.uint8)
        except MemoryError as error:
            raise OutOfMemoryError(
                f"the host is out of memory: {size / 2**30:.2f} GiB more could not be allocated. "
                "Use more nodes, or single precision."
            ) from error
        return np.ndarray(shape, dtype, memory, -self.address(memory) % _CACHE_LINE)

    def address(self, array: DeviceArray) -> int:
        return int(array.ctypes.data)

    def write(self, target: DeviceArray, source: DeviceArray) -> None:
        np.copyto(target, source.reshape(target.shape), casting="no")

    def clear(self, array: DeviceArray) -> None:
        array.fill(0)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        return np.asarray(array)

    def synchronize(self) -> None:
        """All work is done by the time it is queued."""

    def _launch(self, tile_pass: _core.Pass, values: Matrix, buffers: Buffers) -> None:
        _core.run_pass(tile_pass, values, buffers, self.threads, self.instruction_set)

    def _replicas(self, shard: DeviceArray) -> int:
        return self.threads if shard.size >= _THREADED_CROSS_MATRICES else 1
