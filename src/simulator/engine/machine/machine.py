"""The ranks, back end and transport that a state runs on, and the memory that they have."""

import copy
import functools
import gc
import math
import os
import warnings
import weakref
from collections.abc import Callable, Collection
from functools import partial

from simulator.backends.base import PRECISIONS, Backend, DeviceArray
from simulator.backends.cards import precision_advice, slowest
from simulator.backends.choice import (
    BACKENDS,
    Gpu,
    first_choice,
    installed_gpus,
    open_gpu,
    visible_gpus,
)
from simulator.backends.cpu import CpuBackend
from simulator.backends.models import Traits
from simulator.distributed import placement
from simulator.distributed.links.transport import GPU_ONLY, TRANSPORTS, Transport
from simulator.distributed.world import World
from simulator.engine.machine import budget
from simulator.engine.machine.spill import (
    HINT,
    Frames,
    Limits,
    Room,
    Slots,
    Spill,
    best_spill,
    spill_or_refuse,
)
from simulator.errors import InputError, MachineError, OutOfMemoryError

# This process's shards in host memory that have no pages yet, by id.
_unwritten: weakref.WeakValueDictionary[int, DeviceArray] = weakref.WeakValueDictionary()


class Machine:
    """A world with a back end on each rank, and a transport between them.

    Every method is collective. `gpu` is this rank's, or None on the CPU.
    """

    def __init__(
        self, world: World, backend: Backend, transport: str, gpu: Gpu | None, reason: str
    ) -> None:
        """Start the transport between back ends that are open. Callers use `open`."""
        self.world = world
        self.backend = backend
        self.gpu = gpu
        self.backend_reason = reason
        self.transport = Transport(world, backend, transport)
        # The ranks that use the same device as this one. Those on a CPU have cores of their own.
        self.sharers, self.has_shared_gpu = [world.rank], False
        if gpu:
            uuids = world.gather_all(gpu.uuid)
            self.sharers = [rank for rank, uuid in enumerate(uuids) if uuid == gpu.uuid]
            self.has_shared_gpu = len(set(uuids)) < world.size
        self._pid = os.getpid()
        self._unmeasured = 0
        # How many ranks draw on this rank's memory without being in its world.
        self._rivals = 1
        self._variants: dict[Limits, Machine] = {}
        self._set_limits(Limits())
        _warn(world, self.transport.caution)

    @staticmethod
    def open(
        world: World,
        backend: str | Backend = "auto",
        precision: str = "double",
        transport: str = "auto",
    ) -> "Machine":
        _require_choice("transport", transport, TRANSPORTS)
        if isinstance(backend, Backend):
            gpu = None if backend.device is None else visible_gpus()[backend.device]
            return Machine(world, backend, transport, gpu, "it was asked for")
        _require_choice("back end", backend, BACKENDS)
        _require_choice("precision", precision, PRECISIONS)
        # Once in each process, since a fork cannot use its parent's GPU.
        asked = backend, precision, transport
        return world.cached((Machine, *asked, os.getpid()), partial(_open, world, *asked))

    def limited(self, limits: Limits) -> "Machine":
        """The same ranks, back end and transport under other limits. Not collective."""
        if limits == self.limits:
            return self
        self._variants.setdefault(self.limits, self)
        if limits not in self._variants:
            variant = self._variants[limits] = copy.copy(self)
            vars(variant).pop("solo", None)
            variant._set_limits(limits)
        return self._variants[limits]

    @functools.cached_property
    def solo(self) -> "Machine":
        """This rank's device by itself, for states of its own. Not collective."""
        solo = Machine(World.alone(), self.backend, "auto", self.gpu, self.backend_reason)
        solo._rivals = len(self.world.node_ranks if self._uses_host else self.sharers)
        solo.limits, solo._capped = self.limits, self._capped
        return solo

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a fork, and so cannot reach the GPU or the other ranks."""
        return self._pid != os.getpid() and (self.backend.on_gpu or self.world.size > 1)

    @property
    def may_spill(self) -> bool:
        """Whether states may be kept in host memory, and that gives more room than the device."""
        return self.limits.host_memory and self._gains_from_host

    def allocate(self, qubits: int, rank_bits: int, batch: int = 1) -> DeviceArray | None:
        """Allocate this rank's shard, unwritten. A rank that stands idle gets None."""
        self.transport.unmap()
        request = self._request(qubits, rank_bits, batch)
        if supply := self._lack_under_cap(request):
            raise self._refusal(request.under_cap(), supply)
        self._unmeasured += request.shard_bytes
        if self._unmeasured <= budget.UNMEASURED_BYTES:
            shard = self._allocate(request)
        else:
            self._unmeasured = 0
            if supply := self._lack(request.peak_bytes, partial(self._pools, rank_bits)):
                raise self._refusal(request, supply)
            with self.world.agreed():
                shard = self._allocate(request)
        return shard

    def choose_spill(
        self, qubits: int, rank_bits: int, batch: int, widest: int, copies: int
    ) -> Spill | None:
        """How to keep one of so many states in host memory, if they may be and need to be."""
        if not self.may_spill or self.fits(qubits, rank_bits, batch, copies):
            return None
        request = self._request(qubits, rank_bits, batch)._replace(copies=copies).under_cap()
        return spill_or_refuse(request, widest, self._room(rank_bits))

    def spill_like(self, spill: Spill) -> Spill:
        """How to keep one more state in the shards and slots of one that is allocated."""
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

    def fits(self, qubits: int, rank_bits: int, batch: int = 1, copies: int = 1) -> bool:
        """Whether the device has room for so many such states now, beside those that exist."""
        request = self._request(qubits, rank_bits, batch)._replace(copies=copies)
        if self._lack_under_cap(request):
            return False
        if self._unmeasured + copies * request.shard_bytes <= budget.UNMEASURED_BYTES:
            return True
        return not self._lack(self._rivals * request.peak_bytes, partial(self._pools, rank_bits))

    def fits_on_each_rank(self, qubits: int, batch: int, copies: int) -> bool:
        """Whether all ranks at once have room for so many whole states."""
        request = self._request(qubits, 0, batch)._replace(copies=copies)
        if self._lack_under_cap(request):
            return False
        if copies * request.shard_bytes <= budget.UNMEASURED_BYTES:
            return True
        return not self._lack(request.peak_bytes, self._device_pools)

    def rows_under_cap(self, qubits: int, copies: int) -> int:
        """A number of rows, of which so many batches fit under the cap even as whole states."""
        assert self.limits.gpu_memory
        row = self._request(qubits, 0, 1).shard_bytes
        link = budget.buffer_bytes(0, self.world.size, on_gpu=True) * self.backend.on_gpu
        # A batch's buffers take at most as much as two more of it.
        return (self.limits.gpu_memory - link) // ((copies + 2) * row)

    def warn_of_idle_ranks(self, rank_bits: int) -> None:
        _warn(self.world, idle_complaint(self.world.size, rank_bits))

    def require_host(self, nbytes: int, what: str) -> None:
        """Raise `OutOfMemoryError` unless every rank has `nbytes` of host memory for `what`."""
        if nbytes > budget.UNMEASURED_BYTES and (supply := self._lack(nbytes, self._host_pools)):
            where = f" on each of {self.world.size} ranks" if self.world.size > 1 else ""
            raise OutOfMemoryError(
                f"{what} needs {budget.size_text(nbytes)} of host memory{where}, but {supply}. "
                f"At most {budget.size_text(supply.share)} fit; ask for less at a time."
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

    def _refusal(self, request: budget.Request, supply: budget.Supply) -> OutOfMemoryError:
        advice = request.advise(supply.share)
        if self._gains_from_host and not self.limits.host_memory:
            room = self._room(request.rank_bits)
            if (spill := best_spill(request.under_cap(), 0, room)) and spill.fits_host(room):
                advice += f" {HINT}"
        return OutOfMemoryError(f"{request.describe()}, but {supply}. {advice}")

    def _room(self, rank_bits: int) -> Room:
        """What each working rank has for a spilled state."""
        self.transport.unmap()
        is_active = not self.world.rank >> rank_bits
        own = self._pools(rank_bits), self._cap_pools(), self._host_pools() * is_active
        slots = {shape: len(slots.arrays) for shape, slots in self._slots.items()}
        views = self.world.gather_all((*own, slots))[: 1 << rank_bits]
        devices, caps, hosts, open_slots = zip(*views, strict=True)
        supplies = [budget.tightest(caps)] if self.limits.gpu_memory else []
        supplies += [] if self._uses_host else [budget.less_reserve(budget.tightest(devices))]
        device = min(supplies, key=lambda supply: supply.share)
        host = budget.less_reserve(budget.tightest(hosts))
        common = dict(set.intersection(*({*theirs.items()} for theirs in open_slots)))
        left = host.share - self._uses_host * device.share
        return Room(device.share, str(device), left, str(host), common)

    def _cap_pools(self) -> list[budget.Pool]:
        if (cap := self.limits.gpu_memory) is None:
            return []
        name = f"the cap of {budget.size_text(cap)} (--gpu-memory)"
        return [budget.Pool(self.world.rank, name, cap - _bytes_of(self._capped))]

    def _lack_under_cap(self, request: budget.Request) -> budget.Supply | None:
        if (cap := self.limits.gpu_memory) is None:
            return None
        return self._lack(request.under_cap().peak_bytes, self._cap_pools, most=cap)

    def _request(self, qubits: int, rank_bits: int, batch: int) -> budget.Request:
        return budget.Request(qubits, rank_bits, batch, self.backend.dtype, self.backend.on_gpu)

    def _allocate(self, request: budget.Request) -> DeviceArray | None:
        if self.world.rank >> request.rank_bits:
            return None
        shard = self.backend.empty((request.batch, 1 << request.qubits - request.rank_bits))
        if not self.backend.on_gpu:
            _unwritten[id(shard)] = shard
        if self.limits.gpu_memory:
            self._capped[id(shard)] = shard
        return shard

    def _host_pools(self) -> list[budget.Pool]:
        return budget.host_pools(self.world, _bytes_of(_unwritten))

    def _device_pools(self) -> list[budget.Pool]:
        if self.gpu is None or (free := self.backend.free_bytes()) is None:
            return self._host_pools()
        return budget.gpu_pools(self.world, self.gpu, free)

    def _pools(self, rank_bits: int) -> list[budget.Pool]:
        return [] if self.world.rank >> rank_bits else self._device_pools()

    def _lack(
        self, need: int, pools: Callable[[], list[budget.Pool]], most: float = math.inf
    ) -> budget.Supply | None:
        """The supply that cannot give each of its ranks `need` bytes, if there is one.

        `most` is what a rank would have if all its states were freed.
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


def idle_complaint(ranks: int, rank_bits: int) -> str | None:
    working, most = 1 << rank_bits, 1 << ranks.bit_length() - 1
    if working == ranks:
        return None
    if working == most:
        cause = f"a state is split over a power of two of ranks. Use {most} or {2 * most}."
    else:
        cause = "the circuit has too few qubits to be split further."
    return f"{ranks - working} of {ranks} ranks stand idle: {cause}"


def _open(world: World, name: str, precision: str, transport: str) -> Machine:
    asked = world.gather_all(f"backend={name}, precision={precision}, transport={transport}")
    for rank, theirs in enumerate(asked):
        if theirs != asked[0]:
            raise InputError(
                f"rank 0 asks for {asked[0]}, but rank {rank} for {theirs}. All must ask alike."
            )
    reason, threads = "it was asked for", placement.own_threads(world)
    if (traits := first_choice(name)).on_gpu:
        try:
            backend, gpu = _open_gpu(world, traits, precision, threads)
        except MachineError as error:
            # A transport that moves GPU memory asks for a GPU as plainly as a back end does.
            if name != "auto" or transport in GPU_ONLY:
                raise
            reason = "no GPU was found"
            if any(world.gather_all(installed_gpus())):
                reason = str(error)
                _warn(world, f"running on the CPU, because {reason}")
        else:
            # Plans follow the costs, so all ranks must plan for the same card.
            card = slowest(world.gather_all(gpu.card), precision)
            backend.traits = backend.traits._replace(card=card)
            _warn(world, precision_advice(card, precision))
            _warn(world, placement.sharing_complaint(world, gpu))
            reason = f"every rank has a GPU ({gpu.name})" if name == "auto" else reason
            return Machine(world, backend, transport, gpu, world.broadcast(reason))
    with world.agreed():
        backend = CpuBackend(precision, threads)
    return Machine(world, backend, transport, None, reason)


def _open_gpu(world: World, traits: Traits, precision: str, threads: int) -> tuple[Backend, Gpu]:
    with world.agreed():
        try:
            gpu = placement.own_gpu(world)
            backend = open_gpu(traits, precision, gpu, threads)
        except MachineError as error:
            where = f" on rank {world.rank} ({world.host})" if world.size > 1 else ""
            kind = OutOfMemoryError if isinstance(error, MemoryError) else MachineError
            raise kind(f"the {traits.name} back end cannot run{where}: {error}") from error
    return backend, gpu


def _require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"there is no {what} {value!r}. Choose from {', '.join(choices)}.")


def _warn(world: World, message: str | None) -> None:
    """Give a warning once, and on one rank."""
    if message and world.rank == 0:
        world.cached(message, partial(warnings.warn, message, RuntimeWarning, stacklevel=3))
