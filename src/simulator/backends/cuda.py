"""Shards in a GPU's memory. CuPy describes the arrays; it compiles and runs no kernel."""

import math
from typing import Any

import cupy
import numpy as np
from numpy.typing import NDArray

from simulator import _core, _cuda
from simulator.backends.base import DeviceArray
from simulator.backends.tiled import Buffers, TiledBackend
from simulator.circuit.gate_table import Matrix
from simulator.errors import OutOfMemoryError

# Smaller arrays come from a pool, since the driver's allocator would cost more than their use.
_OWN_ALLOCATION_BYTES = 1 << 20

# Enough to keep the thread blocks' atomic additions from queueing for one address.
_REPLICAS, _AMPLITUDES_PER_REPLICA = 8, 1 << 20


def _allocate(size: int) -> Any:
    """CuPy's pointer to a new block on the current GPU."""
    owner = _cuda.Allocation(size)
    memory = cupy.cuda.UnownedMemory(owner.address, size, owner, cupy.cuda.runtime.getDevice())
    return cupy.cuda.MemoryPointer(memory, 0)


class CudaBackend(TiledBackend):
    name = "cuda"
    on_gpu = True
    kernels = _cuda

    def __init__(self, precision: str, device: int = 0, tensor_cores: bool = True) -> None:
        super().__init__(precision)
        self.device = device
        self._use_device()
        self._launcher = _cuda.Launcher(device, tensor_cores)
        self._pool = cupy.cuda.MemoryPool(_allocate)

    def empty(self, shape: tuple[int, ...], dtype: Any = None) -> DeviceArray:
        dtype = np.dtype(self.dtype if dtype is None else dtype)
        size = math.prod(shape) * dtype.itemsize
        self._use_device()
        try:
            pointer = self._pool.malloc(size) if size < _OWN_ALLOCATION_BYTES else _allocate(size)
        except MemoryError as error:
            free = cupy.cuda.runtime.memGetInfo()[0]
            raise OutOfMemoryError(
                f"GPU {self.device} is out of memory: {size / 2**30:.2f} GiB more are needed, and "
                f"{free / 2**30:.2f} GiB are free. Use more GPUs, or single precision."
            ) from error
        return cupy.ndarray(shape, dtype, pointer)

    def address(self, array: DeviceArray) -> int:
        self._use_device()
        return int(array.data.ptr)

    def write(self, target: DeviceArray, source: DeviceArray) -> None:
        if (source.size, source.dtype) != (target.size, target.dtype):
            raise ValueError("an array can be written only over one of its size and type")
        if isinstance(source, np.ndarray):
            source = np.ascontiguousarray(source)
            target.data.copy_from_host(source.ctypes.data, source.nbytes)
        else:
            target.data.copy_from_device_async(source.data, source.nbytes)

    def clear(self, array: DeviceArray) -> None:
        array.data.memset_async(0, array.nbytes)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        host: NDArray[Any] = array.get()
        return host

    def synchronize(self) -> None:
        self._use_device()
        cupy.cuda.Stream.null.synchronize()

    def _use_device(self) -> None:
        """CUDA keeps the choice for each thread, and JAX calls from threads of its own."""
        cupy.cuda.runtime.setDevice(self.device)

    def _launch(self, tile_pass: _core.Pass, values: Matrix, buffers: Buffers) -> None:
        self._launcher.run(tile_pass, values, buffers)

    def _replicas(self, shard: DeviceArray) -> int:
        return min(1 + int(shard.shape[1]) // _AMPLITUDES_PER_REPLICA, _REPLICAS)

    def _zeros(self, shape: tuple[int, ...]) -> DeviceArray:
        zeros = self.empty(shape, np.float64)
        self.clear(zeros)
        return zeros
