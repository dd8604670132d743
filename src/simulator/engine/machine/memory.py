"""Allocating states on all ranks, within their limits and what their devices and hosts have."""

import contextlib
import gc
import math
import weakref
from collections.abc import Callable
from functools import partial

from simulator.backends.base import Backend, DeviceArray
from simulator.backends.choice import Gpu
from simulator.distributed.links.transport import Transport
from simulator.distributed.world import World
from simulator.engine.machine import budget
from simulator.engine.machine.budget import MemoryRequest, Pool, Supply, size_text
from simulator.engine.machine.frames import Frames, Slots
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.spill import HINT, Room, Spill, best_spill, spill_or_refuse
from simulator.errors import OutOfMemoryError

# No device has room for a larger shard.
_MOST_SHARD_BITS = 42
# This process's shards in host memory that have no pages yet, by id.
_unwritten: weakref.WeakValueDictionary[int, DeviceArray] = weakref.WeakValueDictionary()


class Memory:
    """The part of a machine that gives out memory. Its methods are collective."""

    def __init__(
        self, world: World, backend: Backend, transport: Transport, gpu: Gpu | None
    ) -> None:
        self.world = world
        self.backend = backend
        self.transport = transport
        self.gpu = gpu
        self._unmeasured = 0
        # How many ranks draw on this rank's memory without being in its world.
        self._rivals = 1
        self._set_limits(Limits())

    @property
    def may_spill(self) -> bool:
        """Whether states may be kept in host memory, and that gives more room than the device."""
        return self.limits.host_memory and self._gains_from_host

    def allocate(
        self, qubits: int, rank_bits: int, batch: int = 1, twins: int = 0
    ) -> DeviceArray | None:
        """Allocate this rank's shard, unwritten. A rank that stands idle gets None.

        `twins` tells a refusal how many such states the job holds already.
        """
        self.transport.unmap()
        request = self._request(qubits, rank_bits, batch)
        if supply := self._shortfall_under_cap(request):
            raise self._refusal(request.under_cap(), supply, twins)
        self._unmeasured += request.shard_bytes
        if self._unmeasured <= budget.UNMEASURED_BYTES:
            return self._allocate(request)
        self._unmeasured = 0
        if supply := self._shortfall(request.peak_bytes, partial(self._pools, rank_bits)):
            raise self._refusal(request, supply, twins)
        with self.world.agreed():
            return self._allocate(request)

    def allocate_on_each_rank(self, rows: int, bits: int, subject: str) -> DeviceArray:
        """Allocate rows of 2 ** `bits` amplitudes on every rank. A refusal calls them `subject`."""
        self.transport.unmap()
        request = self._request(bits, 0, rows)
        self._unmeasured += request.shard_bytes
        supply = self._shortfall_under_cap(request)
        is_measured = self._unmeasured > budget.UNMEASURED_BYTES
        if is_measured and not supply:
            self._unmeasured, supply = 0, self._shortfall(request.peak_bytes, self._device_pools)
        if supply:
            raise OutOfMemoryError(request.refusal_on_each(self.world.size, subject, supply))
        with self.world.agreed() if is_measured else contextlib.nullcontext():
            return self._registered(self.backend.empty((rows, 1 << bits), self.backend.dtype))

    def choose_spill(
        self, qubits: int, rank_bits: int, batch: int, widest: int, copies: int
    ) -> Spill | None:
        """Choose a spill for each of `copies` states. None if they fit, or may not spill."""
        if not self.may_spill or self.fits(qubits, rank_bits, batch, copies):
            return None
        request = self._request(qubits, rank_bits, batch, copies).under_cap()
        return spill_or_refuse(request, widest, self._room(rank_bits))

    def spill_like(self, spill: Spill) -> Spill:
        """Choose the spill of one more state, with the shards and slots of an allocated one."""
        room = self._room(spill.request.rank_bits)
        twin = spill._replace(request=spill.request._replace(copies=1)).within(room)
        assert twin
        return twin._replace(resident=min(twin.resident, spill.resident)).checked(room)

    def allocate_spilled(self, spill: Spill) -> tuple[Frames, Slots] | None:
        """Allocate a rank's pages, and slots unless it has some. An idle rank gets None."""
        with self.world.agreed():
            if self.world.rank >> spill.request.rank_bits:
                return None
            if (slots := self._slots.get(spill.slot_shape)) is None:
                arrays = [self.backend.empty(spill.slot_shape) for _ in range(spill.slots)]
                slots = self._slots[spill.slot_shape] = Slots(self.backend, arrays)
            frames = Frames(self.backend, spill)
            self._capped.update({id(array): array for array in (frames.resident, *slots.arrays)})
            return frames, slots

    def mark_written(self, shard: DeviceArray) -> None:
        """Note that the system now counts this shard as used. Not collective."""
        _unwritten.pop(id(shard), None)

    def fits(
        self, qubits: int, rank_bits: int, batch: int = 1, copies: int = 1, is_needed: bool = True
    ) -> bool:
        """Tell whether the device has room for so many such states now, beside those that exist.

        Garbage, which can take a long time to collect, counts as room only if that `is_needed`.
        """
        request = self._request(qubits, rank_bits, batch)._replace(copies=copies)
        if qubits - rank_bits > _MOST_SHARD_BITS or self._shortfall_under_cap(request, is_needed):
            return False
        if self._unmeasured + copies * request.shard_bytes <= budget.UNMEASURED_BYTES:
            return True
        need, pools = self._rivals * request.peak_bytes, partial(self._pools, rank_bits)
        return not self._shortfall(need, pools, math.inf if is_needed else 0)

    def fits_on_each_rank(
        self, qubits: int, batch: int, copies: int, is_needed: bool = True, rank_bits: int = 0
    ) -> bool:
        """Whether all ranks at once have room for so many states, or shards of them. See `fits`."""
        request = self._request(qubits, rank_bits, batch, copies)
        if self._shortfall_under_cap(request, is_needed):
            return False
        if copies * request.shard_bytes <= budget.UNMEASURED_BYTES:
            return True
        most = math.inf if is_needed else 0
        return not self._shortfall(self._rivals * request.peak_bytes, self._device_pools, most)

    def rows_under_cap(self, qubits: int, copies: int) -> int:
        """Return a batch size at which `copies` batches of whole states fit under the cap."""
        assert self.limits.gpu_memory
        row = self._request(qubits, 0, 1).shard_bytes
        link = budget.buffer_bytes(0, self.world.size, on_gpu=True) * self.backend.on_gpu
        # A batch's buffers take at most as much as two more of it.
        return (self.limits.gpu_memory - link) // ((copies + 2) * row)

    def require_host(self, nbytes: int, what: str) -> None:
        """Raise `OutOfMemoryError` unless every rank has `nbytes` of host memory for `what`."""
        if nbytes > budget.UNMEASURED_BYTES and (
            supply := self._shortfall(nbytes, self._host_pools)
        ):
            where = f" on each of {self.world.size} ranks" if self.world.size > 1 else ""
            raise OutOfMemoryError(
                f"{what} needs {size_text(nbytes)} of host memory{where}, but {supply}. "
                f"At most {size_text(supply.share)} fit; ask for less at a time."
            )

    def _set_limits(self, limits: Limits) -> None:
        self.limits = limits
        # The arrays that count against the cap, by id, and the slots that are in use, by shape.
        self._capped = weakref.WeakValueDictionary[int, DeviceArray]()
        self._slots = weakref.WeakValueDictionary[tuple[int, int], Slots]()

    @property
    def _uses_host(self) -> bool:
        return self.gpu is None or self.gpu.integrated

    @property
    def _gains_from_host(self) -> bool:
        return self.limits.gpu_memory is not None or not self._uses_host

    def _refusal(self, request: MemoryRequest, supply: Supply, twins: int) -> OutOfMemoryError:
        advice = request.advise(supply.share)
        if self._gains_from_host and not self.limits.host_memory:
            room = self._room(request.rank_bits)
            room = room._replace(device=room.device + twins * request.shard_bytes)
            spill = best_spill(request.under_cap()._replace(copies=1 + twins), 0, room)
            if spill and spill.fits_host(room):
                advice += f" {HINT}"
        return OutOfMemoryError(f"{request.describe()}, but {supply}. {advice}")

    def _room(self, rank_bits: int) -> Room:
        """Measure the memory that each working rank has for a spilled state."""
        self.transport.unmap()
        own = self._device_pools(), self._cap_pools(), self._host_pools()
        slots = {(shape, len(slots.arrays)) for shape, slots in self._slots.items()}
        views = self.world.gather_all((*own, slots))[: 1 << rank_bits]
        devices, caps, hosts, open_slots = zip(*views, strict=True)
        device, host = (budget.less_reserve(budget.tightest(pools)) for pools in (devices, hosts))
        if self.limits.gpu_memory:
            device = min(device, budget.tightest(caps), key=lambda supply: supply.share)
        left = max(0, host.share - self._uses_host * device.share)
        return Room(device.share, str(device), left, str(host), dict(set.intersection(*open_slots)))

    def _cap_pools(self) -> list[Pool]:
        if (cap := self.limits.gpu_memory) is None:
            return []
        name = f"the cap of {size_text(cap)} (--gpu-memory)"
        return [Pool(self.world.rank, name, cap - _bytes_of(self._capped))]

    def _shortfall_under_cap(self, request: MemoryRequest, is_needed: bool = True) -> Supply | None:
        if (cap := self.limits.gpu_memory) is None:
            return None
        return self._shortfall(request.under_cap().peak_bytes, self._cap_pools, cap * is_needed)

    def _request(self, qubits: int, rank_bits: int, batch: int, copies: int = 1) -> MemoryRequest:
        backend = self.backend
        return MemoryRequest(qubits, rank_bits, batch, backend.dtype, backend.on_gpu, copies)

    def _allocate(self, request: MemoryRequest) -> DeviceArray | None:
        if self.world.rank >> request.rank_bits:
            return None
        shape = request.batch, 1 << request.qubits - request.rank_bits
        return self._registered(self.backend.empty(shape))

    def _registered(self, shard: DeviceArray) -> DeviceArray:
        if not self.backend.on_gpu:
            _unwritten[id(shard)] = shard
        if self.limits.gpu_memory:
            self._capped[id(shard)] = shard
        return shard

    def _host_pools(self) -> list[Pool]:
        return budget.host_pools(self.world, _bytes_of(_unwritten))

    def _device_pools(self) -> list[Pool]:
        if self.gpu is None or (free := self.backend.free_bytes()) is None:
            return self._host_pools()
        return budget.gpu_pools(self.world, self.gpu, free)

    def _pools(self, rank_bits: int) -> list[Pool]:
        return [] if self.world.rank >> rank_bits else self._device_pools()

    def _shortfall(
        self, need: int, pools: Callable[[], list[Pool]], most: float = math.inf
    ) -> Supply | None:
        """Return the supply that cannot give each of its ranks `need` bytes, if there is one.

        `most` is what a rank could have by freeing garbage.
        """
        self.transport.unmap()
        supply = budget.tightest(self.world.gather_all(pools()))
        if supply.share < min(need, most):
            # A dropped state may be caught in a cycle, or a slower rank may not yet have freed it.
            gc.collect()
            self.world.barrier()
            supply = budget.tightest(self.world.gather_all(pools()))
        return supply if supply.share < need else None


def _bytes_of(arrays: weakref.WeakValueDictionary[int, DeviceArray]) -> int:
    # Other threads may allocate meanwhile, which a list of references does not mind.
    alive = [reference() for reference in arrays.valuerefs()]
    return sum(array.nbytes for array in alive if array is not None)
