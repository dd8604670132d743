"""The interface of a back end: all that the engine may ask of a device."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, NewType, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator import _core
from simulator.backends.device_array import DeviceArray as DeviceArray
from simulator.backends.models import Traits
from simulator.backends.readout import Masks, PauliUse, ReadoutKernels
from simulator.caches import Cache
from simulator.circuit.arrays import Matrix

# A bit of the amplitude index, as opposed to the qubit that it holds at the moment.
Bit = NewType("Bit", int)

PRECISIONS: dict[str, np.dtype[Any]] = {
    "double": np.dtype(np.complex128),
    "single": np.dtype(np.complex64),
}

# The measured bytes of a word in its plan.
_WORD_BYTES = 150


class Part(NamedTuple):
    """The amplitudes of a shard whose index satisfies `index & mask == value`."""

    mask: int = 0
    value: int = 0


WHOLE = Part()


class Selection(NamedTuple):
    """The amplitudes at `address` with `index & mask == value`, from the `first` of them on.

    The rows of a batch are simply higher index bits.
    """

    address: int
    mask: int = 0
    value: int = 0
    first: int = 0

    def skipping(self, count: int) -> "Selection":
        return self._replace(first=self.first + count)


class Buffers(NamedTuple):
    """The operands of a pass, as in cpp/plan/emit/operands.hpp. Arrays are given by address."""

    state: int
    batch: int
    single: bool
    high_bits: int
    part_mask: int = 0
    part_value: int = 0
    costate: int = 0
    cross_matrices: int = 0
    replicas: int = 0


class CopyStream(Protocol):
    """A queue of copies that neither waits for the default stream nor holds it up."""

    def copy(self, target: Selection, source: Selection, count: int, /) -> None: ...

    def wait(self) -> None: ...


# A point in a `PageStream`.
Event = NewType("Event", object)


class PageStream(Protocol):
    """A queue of copies between addresses in a device's memory and in pinned host memory."""

    def copy(self, targets: Sequence[int], sources: Sequence[int], page_bytes: int, /) -> None:
        """Copy a page from each source to its target. A source of 0 fills it with zeros."""

    def mark(self) -> Event:
        """Record an event after all work that has been queued."""

    def wait_for(self, event: Event, /) -> None:
        """Make all work that is queued from now on wait for another stream's event."""


class Backend(ABC):
    """One device's memory and kernels. Work is queued in order, and `download` waits for it."""

    traits: Traits
    # CUDA's number for the GPU, if the shards are on one.
    device: int | None = None
    # Why another process could not map this back end's shards, if that is known beforehand.
    unmappable: str | None = None
    # How many times the size of its matrix `eigenvalues` takes beside it.
    eigenvalue_copies = 1

    def __init__(self, precision: str, threads: int) -> None:
        """Set the precision, and the host threads that run a CPU's passes or prepare a GPU's."""
        self.precision = precision
        self.threads = threads
        self.dtype = PRECISIONS[precision]
        self._pauli_plans = Cache[Hashable, list[_core.PauliPass]](oversized=2)

    @property
    def name(self) -> str:
        return self.traits.name

    @property
    def on_gpu(self) -> bool:
        return self.traits.on_gpu

    def model(self, local_bits: int, adjoint: bool = False) -> _core.TileModel:
        """Return the planner's tiles and costs. Equal models are the same object."""
        return self.traits.tile_model(self.precision, local_bits, adjoint)

    @property
    @abstractmethod
    def readout(self) -> ReadoutKernels:
        """The kernels that read or set a shard outside the planned passes."""

    @property
    @abstractmethod
    def sectors(self) -> _core.SectorKernels:
        """The kernels for a shard of a sector."""

    @property
    @abstractmethod
    def frames(self) -> _core.FrameKernels:
        """The kernels that take whole shots in a Clifford frame."""

    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: DTypeLike | None = None) -> DeviceArray:
        """Allocate an array, which is freed with its last reference. Raises `OutOfMemoryError`."""

    @abstractmethod
    def pinned(self, size: int) -> NDArray[np.uint8]:
        """Allocate host memory for a `PageStream`, on any thread. Raises `OutOfMemoryError`."""

    @abstractmethod
    def free_bytes(self) -> int | None:
        """Return the free device memory, or None if the device uses the host's."""

    @staticmethod
    @abstractmethod
    def address(array: DeviceArray) -> int: ...

    @abstractmethod
    def write(self, target: DeviceArray, source: DeviceArray | NDArray[Any]) -> None:
        """Copy a contiguous host or device array over a device array of the same size and type."""

    @abstractmethod
    def read(self, source: DeviceArray, target: NDArray[Any]) -> None:
        """Copy a contiguous device array over a host array of the same size and type."""

    @abstractmethod
    def clear(self, array: DeviceArray) -> None:
        """Set a contiguous array to zero."""

    @abstractmethod
    def zero_where_any(self, shard: DeviceArray, mask: int) -> None:
        """Zero every amplitude whose index in the shard has a bit of `mask` set."""

    @abstractmethod
    def copy_amplitudes(self, target: Selection, source: Selection, count: int) -> None: ...

    @abstractmethod
    def copy_stream(self) -> CopyStream: ...

    @abstractmethod
    def page_streams(self) -> tuple[PageStream, PageStream, PageStream]:
        """Return a new stream for uploads, the kernels' stream, and a new one for downloads."""

    @abstractmethod
    def download(self, array: DeviceArray) -> NDArray[Any]:
        """Bring an array to the host. The result may share memory with `array`."""

    @abstractmethod
    def synchronize(self) -> None: ...

    @abstractmethod
    def matmul(
        self, left: DeviceArray, right: DeviceArray, out: DeviceArray | None = None
    ) -> DeviceArray:
        """Multiply two matrices, or with no `out` two stacks of them."""

    @abstractmethod
    def add_product(self, left: DeviceArray, right: DeviceArray, total: DeviceArray) -> None:
        """Add the products of two stacks of matrices to a third."""

    def eigenvalues(self, matrix: DeviceArray) -> NDArray[np.float64]:
        """Return those of a Hermitian complex128 matrix, which it may overwrite."""
        return np.asarray(np.linalg.eigvalsh(self.download(matrix)), np.float64)

    @abstractmethod
    def _launch(self, tile_pass: _core.Pass, values: Matrix, buffers: Buffers) -> None: ...

    @abstractmethod
    def _replicas(self, shard: DeviceArray) -> int:
        """Return how many partial sums each state's cross matrices are kept in."""

    def apply(
        self,
        tile_pass: _core.Pass,
        values: Matrix,
        shard: DeviceArray,
        high_bits: int,
        within: Part = WHOLE,
    ) -> None:
        """Run a pass. `high_bits` is the index of the shard's first amplitude in the state."""
        self._launch(tile_pass, values, self._buffers(shard, high_bits, within))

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
        state, costate = shards
        replicas = self._replicas(state)
        reals = tile_pass.gradient_steps * _core.CROSS_REALS
        cross_matrices = self.empty((len(state), replicas, reals), np.float64)
        self.clear(cross_matrices)
        buffers = self._buffers(state, high_bits, WHOLE)._replace(
            costate=self.address(costate),
            cross_matrices=self.address(cross_matrices),
            replicas=replicas,
        )
        self._launch(tile_pass, values, buffers)
        return cross_matrices

    def _buffers(self, shard: DeviceArray, high_bits: int, within: Part) -> Buffers:
        single = self.precision == "single"
        return Buffers(self.address(shard), len(shard), single, high_bits, *within)

    def plan_paulis(
        self, x: Masks, z: Masks, i_powers: NDArray[np.uint8], local_bits: int, use: PauliUse
    ) -> list[_core.PauliPass]:
        """Plan passes for the words i^power X^x Z^z, whose X masks must lie inside the shard."""
        key = x.tobytes(), z.tobytes(), i_powers.tobytes(), local_bits, use
        if (passes := self._pauli_plans.get(key)) is None:
            passes = self.readout.plan_paulis(x, z, i_powers, local_bits, use)
            self._pauli_plans.put(key, passes, _WORD_BYTES * len(x))
        return passes

    def upload(self, array: NDArray[Any]) -> DeviceArray:
        target = self.empty(array.shape, array.dtype)
        self.write(target, np.ascontiguousarray(array))
        return target

    def copy_part(self, shard: DeviceArray, mask: int, from_value: int, to_value: int) -> None:
        """Copy the amplitudes with `from_value` under `mask` over those with `to_value`."""
        if from_value != to_value:
            target, source = (
                Selection(self.address(shard), mask, value) for value in (to_value, from_value)
            )
            self.copy_amplitudes(target, source, shard.size >> mask.bit_count())
