"""The ranks, back end and transport that a state runs on."""

import contextlib
import copy
import os
import warnings
from collections.abc import Callable, Collection, Sequence
from functools import partial

from simulator.backends.base import PRECISIONS, Backend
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
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.memory import Memory
from simulator.errors import InputError, MachineError, OutOfMemoryError

# Any host is taken to have this much free.
_LEAST_HOST_BYTES = 1 << 30


class Machine(Memory):
    """A world with a back end on each rank, and a transport between them.

    Every method is collective. `gpu` is this rank's, or None on the CPU. Long work calls
    `poll` now and then, which raises if the job is to end.
    """

    def __init__(
        self, world: World, backend: Backend, transport: str, gpu: Gpu | None, reason: str
    ) -> None:
        """Start the transport between back ends that are open. Callers use `open`."""
        super().__init__(world, backend, Transport(world, backend, transport), gpu)
        self.backend_reason = reason
        # The ranks that use the same device as this one. Those on a CPU have cores of their own.
        self.sharers, self.has_shared_gpu = [world.rank], False
        self._free_at_first = _LEAST_HOST_BYTES
        if gpu:
            uuids, free = zip(*world.gather_all((gpu.uuid, backend.free_bytes())), strict=True)
            self._free_at_first = min(own or 0 for own in free)
            self.sharers = [rank for rank, uuid in enumerate(uuids) if uuid == gpu.uuid]
            self.has_shared_gpu = len(set(uuids)) < world.size
        # The fewest on any rank. A GPU counts as one.
        self.threads = 1 if gpu else min(world.gather_all(backend.threads))
        self._pid = os.getpid()
        self._variants: dict[Limits, Machine] = {}
        self._groups: dict[int, Machine] = {}
        # The ranks of the launch that this one's node has.
        self.node_size = len(world.node_ranks)
        self.poll: Callable[[], None] = lambda: None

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
            return _cautioned(Machine(world, backend, transport, gpu, "it was asked for"))
        _require_choice("back end", backend, BACKENDS)
        _require_choice("precision", precision, PRECISIONS)
        # Once in each process, since a fork cannot use its parent's GPU.
        asked = backend, precision, transport
        return world.cached((Machine, *asked, os.getpid()), partial(_open, world, *asked))

    def limited(self, limits: Limits) -> "Machine":
        """Return the same ranks, back end and transport under other limits. Not collective."""
        if limits == self.limits:
            return self
        self._variants.setdefault(self.limits, self)
        if limits not in self._variants:
            variant = self._variants[limits] = copy.copy(self)
            variant._groups = {}
            variant._set_limits(limits)
        return self._variants[limits]

    def group(self, groups: Sequence[Sequence[int]]) -> "Machine":
        """Return the machine of this rank's group, for states of its own.

        The groups have equally many ranks, and are the same whenever that number is.
        """
        size, world = len(groups[0]), self.world
        if size not in self._groups:
            own = next((ranks for ranks in groups if world.rank in ranks), [world.rank])
            part = world.split(own[0], own.index(world.rank)) if size > 1 else World.alone()
            wanted = self.transport.wanted if part.size > 1 else "auto"
            with world.agreed() if size > 1 else contextlib.nullcontext():
                group = Machine(part, self.backend, wanted, self.gpu, self.backend_reason)
            sharers = {*(world.node_ranks if self._uses_host else self.sharers)}
            rivals = -(-len(sharers) // len(sharers.intersection(own)))
            group._rivals, group.node_size = max(part.gather_all(rivals)), self.node_size
            # Rows are dealt out only if they fit.
            group.limits, group._capped = self.limits._replace(host_memory=False), self._capped
            self._groups[size] = group
        return self._groups[size]

    @property
    def is_inherited(self) -> bool:
        """Whether this process is a fork, and so cannot reach the GPU or the other ranks."""
        return self._pid != os.getpid() and (self.backend.on_gpu or self.world.size > 1)

    @property
    def ample_amplitudes(self) -> int:
        """How many amplitudes a rank will hardly lack room for. Nothing is measured."""
        size = 0 if self.limits.gpu_memory else self._free_at_first // 4
        return size // self.backend.dtype.itemsize

    def has_room(self, on_each: int, on_first: int) -> bool:
        """Whether there are so many bytes for each rank on its device, and then for rank 0."""
        each, first = (-(-size // self.backend.dtype.itemsize) for size in (on_each, on_first))
        others = self.world.broadcast(len(self.sharers) - 1)
        return self.fits_on_each_rank(0, each, 1) and self.fits(0, 0, first + others * each)

    def warn_of_idle_ranks(self, rank_bits: int) -> None:
        _warn(self.world, idle_complaint(self.world.size, rank_bits))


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
            return _cautioned(Machine(world, backend, transport, gpu, world.broadcast(reason)))
    with world.agreed():
        backend = CpuBackend(precision, threads)
    return Machine(world, backend, transport, None, reason)


def _cautioned(machine: Machine) -> Machine:
    _warn(machine.world, machine.transport.caution)
    return machine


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
