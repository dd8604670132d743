"""The ranks, back end and transport that a state runs on, and the memory that they have."""

import functools
import gc
import warnings
import weakref
from collections.abc import Callable, Collection

from simulator.backends.base import PRECISIONS, Backend, DeviceArray
from simulator.backends.choice import (
    BACKENDS,
    Gpu,
    installed_gpus,
    open_gpu,
    visible_gpus,
)
from simulator.backends.cpu import CpuBackend
from simulator.distributed import placement
from simulator.distributed.links.transport import TRANSPORTS, Transport
from simulator.distributed.world import World
from simulator.engine.machine import budget
from simulator.errors import InputError, MachineError, OutOfMemoryError

# Memory is measured, and the ranks meet, only once this much has been asked for since the last
# time. A training loop makes thousands of tiny states.
_UNMEASURED_BYTES = 16 << 20

# This process's shards in host memory that have no pages yet, by id.
_unwritten: weakref.WeakValueDictionary[int, DeviceArray] = weakref.WeakValueDictionary()


class Machine:
    """Every method is collective. `gpu` is this rank's, or None on the CPU."""

    def __init__(
        self, world: World, backend: Backend, transport: str, gpu: Gpu | None, reason: str
    ) -> None:
        """Use `open`."""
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
        self._unmeasured = 0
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
            gpu = visible_gpus()[getattr(backend, "device", 0)] if backend.on_gpu else None
            return Machine(world, backend, transport, gpu, "it was asked for")
        _require_choice("back end", backend, BACKENDS)
        _require_choice("precision", precision, PRECISIONS)
        return _open(world, backend, precision, transport)

    def allocate(self, qubits: int, rank_bits: int, batch: int = 1) -> DeviceArray | None:
        """This rank's shard, unwritten, or None if the rank stands idle."""
        request = self._request(qubits, rank_bits, batch)
        self._unmeasured += request.shard_bytes
        if self._unmeasured <= _UNMEASURED_BYTES:
            shard = self._allocate(request)
        else:
            self._unmeasured = 0
            if supply := self._shortage(request):
                advice = request.advise(supply.share)
                raise OutOfMemoryError(f"{request.describe()}, but {supply}. {advice}")
            with self.world.agreed():
                shard = self._allocate(request)
        _warn(self.world, idle_complaint(self.world.size, rank_bits))
        return shard

    def mark_written(self, shard: DeviceArray) -> None:
        """Not collective."""
        _unwritten.pop(id(shard), None)

    def fits(self, qubits: int, rank_bits: int, batch: int = 1) -> bool:
        """Whether there is room for such a state now, beside those that exist."""
        request = self._request(qubits, rank_bits, batch)
        if self._unmeasured + request.shard_bytes <= _UNMEASURED_BYTES:
            return True
        return self._shortage(request) is None

    def require_host(self, nbytes: int, what: str) -> None:
        """Raise `OutOfMemoryError` unless every rank has `nbytes` of host memory for `what`."""
        if nbytes > _UNMEASURED_BYTES and (supply := self._lack(nbytes, self._host_pools)):
            where = f" on each of {self.world.size} ranks" if self.world.size > 1 else ""
            raise OutOfMemoryError(
                f"{what} needs {budget.size_text(nbytes)} of host memory{where}, but {supply}. "
                f"At most {budget.size_text(supply.share)} fit; ask for less at a time."
            )

    def _request(self, qubits: int, rank_bits: int, batch: int) -> budget.Request:
        return budget.Request(qubits, rank_bits, batch, self.backend.dtype, self.backend.name)

    def _allocate(self, request: budget.Request) -> DeviceArray | None:
        if self.world.rank >> request.rank_bits:
            return None
        shard = self.backend.empty((request.batch, 1 << request.qubits - request.rank_bits))
        if not self.backend.on_gpu:
            _unwritten[id(shard)] = shard
        return shard

    def _host_pools(self) -> list[budget.Pool]:
        return budget.host_pools(self.world, sum(shard.nbytes for shard in _unwritten.values()))

    def _shortage(self, request: budget.Request) -> budget.Supply | None:
        def pools() -> list[budget.Pool]:
            if self.world.rank >> request.rank_bits:
                return []
            return budget.gpu_pools(self.world, self.gpu) if self.gpu else self._host_pools()

        return self._lack(request.peak_bytes, pools)

    def _lack(self, need: int, pools: Callable[[], list[budget.Pool]]) -> budget.Supply | None:
        """The supply that cannot give each of its ranks `need` bytes, if there is one."""
        supply = budget.tightest(self.world.gather_all(pools()))
        if supply.share < need:
            # A dropped state may be caught in a cycle, or a slower rank may not yet have freed it.
            gc.collect()
            self.world.barrier()
            supply = budget.tightest(self.world.gather_all(pools()))
        return supply if supply.share < need else None


def idle_complaint(ranks: int, rank_bits: int) -> str | None:
    working, most = 1 << rank_bits, 1 << ranks.bit_length() - 1
    if working == ranks:
        return None
    if working == most:
        cause = f"a state is split over a power of two of ranks. Use {most} or {2 * most}."
    else:
        cause = "the circuit has too few qubits to be split further."
    return f"{ranks - working} of {ranks} ranks stand idle: {cause}"


@functools.cache
def _open(world: World, name: str, precision: str, transport: str) -> Machine:
    asked = world.gather_all(f"backend={name}, precision={precision}, transport={transport}")
    for rank, theirs in enumerate(asked):
        if theirs != asked[0]:
            raise InputError(
                f"rank 0 asks for {asked[0]}, but rank {rank} for {theirs}. All must ask alike."
            )
    reason = "it was asked for"
    if name != "cpu":
        try:
            backend, gpu = _open_gpu(world, "cuda" if name == "auto" else name, precision)
        except MachineError as error:
            # A transport that moves GPU memory asks for a GPU as plainly as a back end does.
            if name != "auto" or transport in ("peer", "cuda-mpi"):
                raise
            reason = "no GPU was found"
            if any(world.gather_all(installed_gpus())):
                reason = str(error)
                _warn(world, f"running on the CPU, because {reason}")
        else:
            _warn(world, placement.sharing_complaint(world, gpu))
            reason = f"every rank has a GPU ({gpu.name})" if name == "auto" else reason
            return Machine(world, backend, transport, gpu, world.broadcast(reason))
    threads = placement.own_threads(world)
    with world.agreed():
        backend = CpuBackend(precision, threads)
    return Machine(world, backend, transport, None, reason)


def _open_gpu(world: World, name: str, precision: str) -> tuple[Backend, Gpu]:
    with world.agreed():
        try:
            gpu = placement.own_gpu(world)
            backend = open_gpu(name, precision, gpu)
        except MachineError as error:
            where = f" on rank {world.rank} ({world.host})" if world.size > 1 else ""
            kind = OutOfMemoryError if isinstance(error, MemoryError) else MachineError
            raise kind(f"the {name} back end cannot run{where}: {error}") from error
    return backend, gpu


def _require_choice(what: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"there is no {what} {value!r}. Choose from {', '.join(choices)}.")


@functools.cache
def _warn(world: World, message: str | None) -> None:
    """Once, and on one rank."""
    if message and world.rank == 0:
        warnings.warn(message, RuntimeWarning, stacklevel=2)
