"""Moving amplitudes without changing them."""

from typing import NamedTuple

from simulator.backends.base import Backend, DeviceArray
from simulator.backends.cpu import CpuBackend


class Selection(NamedTuple):
    """The amplitudes at `address` with `index & mask == value`, from the `first` of them on.

    The rows of a batch are simply higher index bits.
    """

    address: int
    mask: int = 0
    value: int = 0
    first: int = 0


def copy_part(
    backend: Backend, shard: DeviceArray, mask: int, from_value: int, to_value: int
) -> None:
    """Copy the amplitudes whose bits under `mask` are `from_value` over those with `to_value`."""
    if from_value != to_value:
        address = backend.address(shard)
        target, source = Selection(address, mask, to_value), Selection(address, mask, from_value)
        count = shard.size >> mask.bit_count()
        backend.kernels.copy_amplitudes(target, source, count, shard.itemsize, _executor(backend))


def zero_where_any(backend: Backend, shard: DeviceArray, dead_mask: int) -> None:
    """Zero every amplitude whose index in the shard has a bit of `dead_mask` set."""
    dead_mask &= shard.shape[-1] - 1
    address = backend.address(shard)
    backend.kernels.zero_where_any(
        address, shard.size, dead_mask, shard.itemsize, _executor(backend)
    )


def _executor(backend: Backend) -> int:
    """The kernels' last argument: the default stream on a GPU, and the thread count on a CPU."""
    return backend.threads if isinstance(backend, CpuBackend) else 0


class CopyStream:
    """A queue of copies that neither waits for the default stream nor holds it up.

    On the CPU, a copy is done by the time it is queued.
    """

    def __init__(self, backend: Backend) -> None:
        self._kernels = backend.kernels
        self._item_bytes = backend.dtype.itemsize
        self._stream = backend.kernels.UrgentStream() if backend.on_gpu else None
        self.executor: int = self._stream.handle if self._stream else _executor(backend)

    def copy(self, target: Selection, source: Selection, count: int) -> None:
        self._kernels.copy_amplitudes(target, source, count, self._item_bytes, self.executor)

    def wait(self) -> None:
        if self._stream:
            self._stream.synchronize()
