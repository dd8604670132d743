"""The combinations of back end, transport and precision, and which of them work here."""

import functools
import warnings
from typing import NamedTuple

from simulator import MachineError
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine

GPU_TRANSPORTS = ("auto", "peer", "cuda-mpi", "nccl", "staged")
ROUTES = (
    ("cpu", "auto"),
    *((backend, transport) for backend in ("cuda", "custatevec") for transport in GPU_TRANSPORTS),
)


class Setup(NamedTuple):
    backend: str
    precision: str
    transport: str

    def open(self, comm=None):
        return Machine.open(World.of(comm), *self)


@functools.cache
def obstacle(backend, transport):
    """Why the ranks cannot use this back end with this transport, or None. Collective."""
    if transport != "auto":
        if reason := obstacle(backend, "auto"):
            return reason
        if World.of().size == 1:
            return "transports need several ranks. Start the tests with mpirun."
    try:
        with warnings.catch_warnings(action="ignore"):
            caution = Setup(backend, "double", transport).open().transport.caution
    except MachineError as error:
        return str(error)
    # The automatic transport's cautions are of speed, and the others' that they may crash.
    return None if transport == "auto" else caution


def usable(transports):
    return [
        Setup(backend, precision, transport)
        for backend, transport in ROUTES
        if transport in transports and not obstacle(backend, transport)
        for precision in ("double", "single")
    ]
