"""Sending amplitudes through NCCL, which drives a cloud's fast network where its MPI does not."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from simulator.backends.base import Backend
from simulator.backends.gpu_scope import gpu_scope
from simulator.distributed.links.base import Exchange
from simulator.distributed.links.buffered import BufferedLink, SendRecv
from simulator.distributed.links.driver import Driver
from simulator.distributed.waiting import wait_until
from simulator.distributed.world import World
from simulator.errors import MachineError

# NCCL waits for ever for a rank that has failed, or that it seeks on the wrong network interface.
# Starting takes seconds, and connecting a little longer for every rank.
_START_SECONDS, _SECONDS_PER_RANK = 40.0, 0.5
_HINT = "NCCL_DEBUG=WARN shows more, and NCCL_SOCKET_IFNAME names the network interface to use"


class StartError(MachineError):
    """NCCL is installed, and did not connect the ranks."""


def find_obstacle(world: World, driver: Driver) -> str | None:
    """Return why NCCL cannot serve these ranks, if that shows before it starts. Collective."""
    own = (driver.gpu_uuid(), os.environ.get("NCCL_HOSTID")) if driver.nccl() else None
    seen: dict[object, int] = {}
    for rank, place in enumerate(world.gather_all(own)):
        if place is None:
            return (
                f"NCCL is not installed for rank {rank}. Run `pip install nvidia-nccl-cu12` or "
                "`nvidia-nccl-cu13`, for the CUDA that CuPy uses"
            )
        if seen.setdefault(place, rank) != rank:
            return f"ranks {seen[place]} and {rank} share a GPU, and NCCL needs one for each"
    return None


class NcclLink(BufferedLink):
    """Exchanges amplitudes with any rank, from buffers on the GPU."""

    def __init__(self, world: World, backend: Backend, communicator: "Communicator") -> None:
        super().__init__(backend, communicator.driver, "device")
        self._world = world
        self._communicator = communicator
        if communicator.follow_aborts not in world.watchers:
            world.watchers.append(communicator.follow_aborts)

    def start(self, exchange: Exchange, partners: Sequence[int]) -> None:
        self._communicator.follow_aborts()
        self._communicator.require_open()
        # NCCL's kernel would spin on the GPU for as long as a partner is behind.
        self._world.handshake(partners)
        try:
            super().start(exchange, partners)
        except BaseException:
            self._communicator.abort_everywhere()
            raise

    def _send(self, messages: Sequence[SendRecv]) -> Callable[[], None]:
        self._communicator.send(messages)
        return partial(self._world.wait, self._communicator.has_finished)


class Communicator:
    """NCCL's communicator of a world, which all its transports share.

    NCCL allows an abort only while no thread is inside a call, and only if all ranks make one.
    """

    def __init__(self, world: World, driver: Driver) -> None:
        self.driver = driver
        self._world = world
        self._nccl: Any = driver.nccl()
        self._comm: Any = None
        self._failure: str | None = None
        self._is_given_up = False
        self._in_call = threading.Lock()

    @staticmethod
    def of(world: World, driver: Driver) -> "Communicator":
        return world.cached(Communicator, lambda: Communicator(world, driver))

    def connect(self, backend: Backend, partners: list[int]) -> None:
        """Start NCCL and try it with each partner, or raise `StartError` on all. Collective.

        NCCL allocates memory for a partner on first use. So that happens here, before the memory
        for any state is measured.
        """
        if not self._failure:
            try:
                self._start_and_probe(backend, partners)
            except (MachineError, MemoryError, RuntimeError, TimeoutError) as error:
                self._failure = f"NCCL did not start ({error}). {_HINT}"
        if self._failure:
            raise StartError(self._failure)

    def send(self, messages: Sequence[SendRecv]) -> None:
        """Queue the messages as one group, within which their order cannot cause a deadlock."""
        byte, stream = self._nccl.NCCL_UINT8, self.driver.stream
        with self._calling():
            self._nccl.groupStart()
            try:
                for partner, outgoing, incoming, size in messages:
                    self._comm.send(outgoing, size, byte, partner, stream)
                    self._comm.recv(incoming, size, byte, partner, stream)
            finally:
                self._nccl.groupEnd()

    def has_finished(self) -> bool:
        """Whether all messages have arrived. Raises if the network has failed."""
        if not self.driver.is_idle():
            with self._calling():
                self._comm.check_async_error()
            return False
        self.driver.synchronize()
        return True

    def require_open(self) -> None:
        if self._is_given_up:
            raise MachineError(
                "NCCL was shut down after an exchange failed or was interrupted. Start the job "
                "again, or name another transport."
            )

    def abort_everywhere(self) -> None:
        """Abort, and have the other ranks do so when they next wait or exchange."""
        if not self._is_given_up:
            self._world.raise_alarm()
        self._abort()

    def follow_aborts(self) -> None:
        """Abort and raise, if another rank has aborted."""
        if not self._is_given_up and (rank := self._world.hear_alarm()) is not None:
            self._abort()
            raise MachineError(f"rank {rank} gave up an exchange, so NCCL has been shut down.")

    @gpu_scope()
    def _abort(self) -> None:
        """Abort the communicator, whose waiting kernel would block any freeing of GPU memory.

        If another thread is inside a call, that thread does it as the call returns.
        """
        self._is_given_up = True
        if self._in_call.acquire(blocking=False):
            try:
                comm, self._comm = self._comm, None
                if comm:
                    comm.abort()
            finally:
                self._in_call.release()

    @contextlib.contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            with self._in_call:
                self.require_open()
                yield
        finally:
            if self._is_given_up:
                self._abort()

    @gpu_scope()
    def _close(self) -> None:
        with contextlib.suppress(MachineError):
            self.follow_aborts()
            with self._calling():
                self._comm.destroy()

    def _start_and_probe(self, backend: Backend, partners: list[int]) -> None:
        world, name = self._world, None
        with world.agreed():
            if world.rank == 0 and not self._comm:
                name = self._nccl.get_unique_id()
            # A slot for each rank's stamp, and after them this rank's own.
            stamps = backend.upload(np.full(world.size + 1, world.rank, np.int64))
            backend.synchronize()
        slots = range(backend.address(stamps), backend.address(stamps) + stamps.nbytes, 8)
        messages = [SendRecv(partner, slots[-1], slots[partner], 8) for partner in partners]
        send_probes = partial(self._send_probes, world.broadcast(name), messages, stamps)
        try:
            with world.agreed():
                _call_within(_START_SECONDS + _SECONDS_PER_RANK * world.size, send_probes)
                if backend.download(stamps)[partners].tolist() != partners:
                    raise RuntimeError("a message arrived changed")
        except BaseException:
            self._abort()
            raise

    @gpu_scope()
    def _send_probes(self, name: object, messages: Sequence[SendRecv], _memory: object) -> None:
        """Start NCCL and trade test messages. `_memory` keeps their buffers alive if this hangs."""
        if not self._comm:
            with self._calling():
                self._comm = self._nccl.NcclCommunicator(self._world.size, name, self._world.rank)
                self._world.on_free.append(self._close)
        self.send(messages)
        wait_until(self.has_finished)


def _call_within(seconds: float, work: Callable[[], None]) -> None:
    """Call `work`, or raise `TimeoutError` and leave it behind in a thread."""
    errors = []

    def attempt() -> None:
        try:
            work()
        except Exception as error:
            errors.append(RuntimeError(str(error)))

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        raise TimeoutError(f"the ranks had not all connected after {seconds:.0f} s")
    if errors:
        raise errors[0]
