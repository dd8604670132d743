"""The CUDA kernels. The functions are described in cpp/cuda/."""

from collections.abc import Sequence

from simulator._core import Pass, _Readout
from simulator.backends.base import Selection
from simulator.backends.tiled import Buffers
from simulator.circuit.gate_table import Matrix

TRANSPOSE_TILE_BITS: int
MAX_TRANSPOSED_BITS: int

class Allocation:
    address: int
    def __init__(self, size: int, pinned: bool = False) -> None: ...

class Launcher:
    tensor_cores: bool
    def __init__(self, device: int, tensor_cores: bool, threads: int, /) -> None: ...
    def run(self, tile_pass: Pass, values: Matrix, buffers: Buffers, /) -> None: ...

class UrgentStream:
    handle: int
    def synchronize(self) -> None: ...

def copy_amplitudes(
    target: Selection, source: Selection, count: int, item_bytes: int, stream: int, /
) -> None: ...
def swap_amplitudes(
    one: Selection, other: Selection, count: int, item_bytes: int, stream: int, /
) -> None: ...
def zero_where_any(
    address: int, count: int, dead_mask: int, item_bytes: int, stream: int, /
) -> None: ...
def transpose_shards(
    shards: Sequence[int],
    place: int,
    traded: int,
    mask: int,
    value: int,
    count: int,
    item_bytes: int,
    stream: int,
    /,
) -> None: ...
def visible_devices() -> list[tuple[str, str, bool]]: ...

class readout(_Readout):
    @staticmethod
    def open(single: bool, /) -> _Readout.Readout: ...
