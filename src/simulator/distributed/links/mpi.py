"""Sending amplitudes through MPI, from buffers on the host or on the GPU."""

from collections.abc import Callable, Sequence

from simulator.backends.base import Backend
from simulator.distributed.links.buffered import BufferedLink, BufferKind, SendRecv
from simulator.distributed.links.driver import Driver
from simulator.distributed.mpi.binding import load_binding
from simulator.distributed.world import World


class MpiLink(BufferedLink):
    """Exchanges amplitudes with any rank. Only a CUDA-aware MPI takes "device" memory."""

    def __init__(
        self, world: World, backend: Backend, driver: Driver | None, memory: BufferKind
    ) -> None:
        super().__init__(backend, driver, memory)
        self._world = world
        self._binding = load_binding()

    def _send(self, messages: Sequence[SendRecv]) -> Callable[[], None]:
        comm = self._world.comm
        transfers = [self._binding.start(comm, *message, message.size) for message in messages]

        def wait() -> None:
            # A wait for a partner that is far behind sleeps here, and can be interrupted.
            self._world.handshake([message.partner for message in messages])
            for transfer in transfers:
                transfer.wait()

        return wait
