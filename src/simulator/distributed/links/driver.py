"""The CUDA calls that the links make."""

import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, cast

from simulator.backends.base import Backend, DeviceArray, Part, Selection
from simulator.backends.choice import visible_gpus

_NOT_READY = 600


class Driver:
    """CUDA IPC, the kernels that reach into mapped memory, and NCCL, all on one urgent stream.

    Make and use it inside `gpu_scope`.
    """

    def __init__(self, backend: Backend) -> None:
        import cupy

        from simulator import _cuda

        self._runtime, self._kernels = cupy.cuda.runtime, _cuda
        self._device = backend.device or 0
        self._stream = _cuda.UrgentStream()
        self.stream = self._stream.handle
        self.transpose_tile_bits = _cuda.TRANSPOSE_TILE_BITS
        self.max_transposed_bits = _cuda.MAX_TRANSPOSED_BITS

    def gpu_uuid(self) -> str:
        return visible_gpus()[self._device].uuid

    def allocate(self, size: int, pinned: bool) -> tuple[int, object]:
        """Allocate memory on the GPU, or pinned on the host. Returns its address and its owner."""
        owner = self._kernels.Allocation(size, pinned)
        return owner.address, owner

    def allocation_of(self, array: DeviceArray) -> int:
        """Return the address of the allocation that an array is a view of."""
        return int(cast(Any, array).data.mem.ptr)

    def export(self, allocation: int) -> bytes:
        return bytes(self._runtime.ipcGetMemHandle(allocation))

    def map(self, handle: bytes) -> int:
        return int(self._runtime.ipcOpenMemHandle(handle))

    def unmap(self, address: int) -> None:
        self._runtime.ipcCloseMemHandle(address)

    def swap(self, one: Selection, other: Selection, count: int, item_bytes: int) -> None:
        self._kernels.swap_amplitudes(one, other, count, item_bytes, self.stream)

    def transpose(
        self, shards: Sequence[int], place: int, traded: int, within: Part, count: int, item: int
    ) -> None:
        """Queue one member's share of a whole group's exchange, of amplitudes of `item` bytes."""
        self._kernels.transpose_shards(shards, place, traded, *within, count, item, self.stream)

    def is_idle(self) -> bool:
        """Whether the stream's work has ended, perhaps in an error that `synchronize` raises."""
        return bool(self._runtime.streamQuery(self.stream) != _NOT_READY)

    def synchronize(self) -> None:
        self._stream.synchronize()

    def nccl(self) -> ModuleType | None:
        """Return CuPy's binding of NCCL, if the library is installed."""
        # CuPy would warn on every rank if it is not.
        with warnings.catch_warnings(action="ignore"):
            from cupy.cuda import nccl

        return nccl if nccl.available else None
