"""What the engine asks of a back end."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, NewType, TypeAlias

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.circuit.gate_table import Matrix

# A bit of the amplitude index, as opposed to the qubit that it holds at the moment.
Bit = NewType("Bit", int)

# A C-contiguous NumPy or CuPy array. A shard has the shape (batch, 2 ** local bits).
DeviceArray: TypeAlias = Any

PRECISIONS: dict[str, np.dtype[Any]] = {
    "double": np.dtype(np.complex128),
    "single": np.dtype(np.complex64),
}


class Part(NamedTuple):
    """The amplitudes of a shard whose index satisfies `index & mask == value`."""

    mask: int = 0
    value: int = 0


WHOLE = Part()


class Backend(ABC):
    """Work is queued in order on the device's default stream; `download` waits for it."""

    name: str
    on_gpu: bool
    # The extension module with this device's kernels, which take addresses.
    kernels: Any
    # Why another process could not map this back end's shards, if that is known beforehand.
    unmappable: str | None = None

    def __init__(self, precision: str) -> None:
        self.precision = precision
        self.dtype = PRECISIONS[precision]

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: Any = None) -> DeviceArray:
        """An allocation of its own, freed with its last reference. Raises `OutOfMemoryError`."""

    @abstractmethod
    def address(self, array: DeviceArray) -> int: ...

    @abstractmethod
    def write(self, target: DeviceArray, source: DeviceArray) -> None:
        """Copy a contiguous host or device array over a device array of the same size and type."""

    @abstractmethod
    def clear(self, array: DeviceArray) -> None:
        """Set a contiguous array to zero."""

    @abstractmethod
    def download(self, array: DeviceArray) -> NDArray[Any]:
        """The array on the host. It may share memory with `array`."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def model(self, local_bits: int, adjoint: bool = False) -> _core.TileModel:
        """What the planner should make passes for. Equal models are the same object."""

    @abstractmethod
    def apply(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shard: DeviceArray,
        high_bits: int,
        within: Part = WHOLE,
    ) -> None:
        """Run a pass. `high_bits` is the index of the shard's first amplitude in the state."""

    @abstractmethod
    def apply_adjoint(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shards: tuple[DeviceArray, DeviceArray],
        high_bits: int,
    ) -> DeviceArray:
        """Run a pass on a state and its co-state.

        Returns its blocks' cross matrices as (batch, parts of the sum, reals).
        """

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        target = self.empty(array.shape, array.dtype)
        self.write(target, np.ascontiguousarray(array))
        return target
