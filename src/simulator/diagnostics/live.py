"""Probes that do real work on all ranks of the launch, and check its results."""

import importlib.util
import os
import time

import numpy as np

from simulator.backends.cards import precision_advice
from simulator.backends.choice import installed_gpus
from simulator.backends.gpu_scope import gpu_scope
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.diagnostics.finding import Finding, Status
from simulator.diagnostics.isolation import restart_alarm
from simulator.diagnostics.link_speeds import examine_links
from simulator.diagnostics.scaling import examine_scaling
from simulator.distributed import placement
from simulator.distributed.links.nccl import StartError
from simulator.distributed.mpi.binding import load_binding
from simulator.distributed.mpi.cuda_aware import cuda_awareness
from simulator.distributed.mpi.startup import start_mpi
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolve import evolve
from simulator.engine.representations.dense.probabilities import amplitudes
from simulator.engine.state.sharded import ShardedState
from simulator.errors import MachineError

# 64 MiB in complex128: several chunks of any transport, and enough for the peer transport to map.
_SHARD_BITS = 22
_CIRCUIT_QUBITS = 14
_ANGLE = 0.3


def _world() -> World:
    try:
        return World.of()
    except MachineError:
        # The MPI probes have reported that, and this rank can still be tested by itself.
        return World.alone()


def backend(name: str) -> Finding:
    world = _world()
    if name == "custatevec" and not importlib.util.find_spec("cuquantum"):
        return Finding(Status.ABSENT, "cuQuantum is not installed")
    try:
        # The transports have probes of their own, and this one asks the least of MPI.
        machine = Machine.open(world, name, transport="staged")
    except MachineError:
        if name != "cpu" and not any(world.gather_all(installed_gpus())):
            return Finding(Status.ABSENT, "there is no GPU")
        raise
    state = ShardedState(machine, _CIRCUIT_QUBITS)
    ladder = [Gate("cx", (qubit, qubit + 1)) for qubit in range(_CIRCUIT_QUBITS - 1)]
    evolve(state, GateSequence([Gate("ry", (0,), (2 * _ANGLE,)), *ladder]))
    ends = amplitudes(state, np.array([0, (1 << _CIRCUIT_QUBITS) - 1], np.uint64))[0]
    if not np.allclose(ends, [np.cos(_ANGLE), np.sin(_ANGLE)], rtol=0, atol=1e-12):
        raise MachineError(f"a {_CIRCUIT_QUBITS}-qubit circuit gave wrong amplitudes: {ends}")
    lines = [f"a {_CIRCUIT_QUBITS}-qubit circuit gives the right amplitudes"]
    if name == "cuda" and machine.gpu and (advice := precision_advice(machine.gpu.card, "double")):
        lines.append(advice)
    return Finding(Status.OK, "\n".join(lines))


def cublas() -> Finding:
    world = _world()
    backend = Machine.open(world, "cuda", transport="staged").backend
    matrix = np.exp(1j * np.arange(64.0)).reshape(8, 8)
    with world.agreed():
        product = backend.download(backend.matmul(*map(backend.upload, (matrix, matrix))))
        if not np.allclose(product, matrix @ matrix, rtol=0, atol=1e-12):
            raise MachineError("a product of two matrices came out wrong")
    return Finding(Status.OK, "a product of two matrices is right")


def cusolver() -> Finding:
    world = _world()
    backend = Machine.open(world, "cuda", transport="staged").backend
    with world.agreed():
        found = backend.eigenvalues(backend.upload(np.array([[2, 1j], [-1j, 2]])))
        if not np.allclose(found, [1, 3], rtol=0, atol=1e-12):
            raise MachineError(f"a matrix's eigenvalues came out wrong: {found}")
    return Finding(Status.OK, "a matrix's eigenvalues are right")


def ranks() -> Finding:
    world = _world()
    try:
        gpu = Machine.open(world, "cuda", transport="staged").gpu
    except MachineError:
        gpu = None
    own = {"rank": world.rank, "host": world.host, "gpu": gpu and gpu.uuid}
    rows = world.gather_all(own | {"threads": placement.own_threads(world)})
    lines = [
        f"{row['rank']}: {row['host']}, {row['gpu'] or 'no GPU in use'}, threads: {row['threads']}"
        for row in rows
    ]
    cores = min(world.gather_all(len(placement.own_cores())))
    complaints = [
        gpu and placement.sharing_complaint(world, gpu),
        placement.slurm_complaint(os.environ, cores),
    ]
    remedy = " ".join(filter(None, complaints))
    status = Status.WARNING if remedy else Status.OK
    return Finding(status, "\n".join(lines), remedy, {"ranks": rows})


def transport(backend_name: str, name: str) -> Finding:
    """Exchange every rank bit there and back. Each amplitude is its own index, so a slip shows."""
    world = _world()
    if world.size == 1:
        return Finding(Status.SKIPPED, "needs several ranks")
    try:
        machine = Machine.open(world, backend_name, transport=name)
    except MachineError as error:
        if name in ("staged", "auto") or isinstance(error.__cause__, StartError):
            raise
        return Finding(Status.ABSENT, str(error))
    device, rank_bits = machine.backend, world.size.bit_length() - 1
    kept = _SHARD_BITS - rank_bits
    shard = machine.allocate(_SHARD_BITS + rank_bits, rank_bits)
    index = np.arange(1 << _SHARD_BITS)
    before = world.rank << _SHARD_BITS | index
    after = index >> kept << _SHARD_BITS | world.rank << kept | index & (1 << kept) - 1
    if shard is not None:
        device.write(shard, before.astype(device.dtype)[None])
    intact, seconds = True, 0.0
    # The second exchange is the one timed, since the first also sets up connections.
    for expected in (after, before):
        world.barrier()
        if shard is not None:
            start = time.perf_counter()
            machine.transport.exchange(shard, [(kept + bit, bit) for bit in range(rank_bits)])
            device.synchronize()
            seconds = time.perf_counter() - start
            intact &= np.array_equal(device.download(shard)[0], expected)
    machine.transport.unmap()
    if not all(world.gather_all(intact)):
        raise MachineError("amplitudes arrived changed or in the wrong place")
    seconds = max(world.gather_all(seconds))
    sent = ((1 << _SHARD_BITS) - (1 << kept)) * device.dtype.itemsize
    choice = f"chooses {machine.transport.name}; " if name == "auto" else ""
    return Finding(
        Status.OK,
        f"{choice}{sent >> 20} MiB per rank arrived intact in {seconds * 1e3:.1f} ms, "
        f"{sent / seconds / 1e9:.2f} GB/s",
        data={"transport": machine.transport.name, "bytes_sent": sent, "seconds": seconds},
    )


def links() -> Finding:
    world = _world()
    if world.size == 1:
        return Finding(Status.SKIPPED, "needs several ranks")
    return examine_links(Machine.open(world), restart_alarm)


def scaling() -> Finding:
    return examine_scaling(Machine.open(_world()), restart_alarm)


def gpu_buffers() -> Finding:
    """Hand MPI a pointer to GPU memory, unless that is known to crash. Works on one rank too."""
    start_mpi()
    world = _world()
    if "no" in world.gather_all(cuda_awareness().verdict):
        return Finding(Status.SKIPPED, "not tried, since this MPI is not CUDA-aware")
    machine = Machine.open(world, "cuda", transport="cuda-mpi")
    if machine.transport.matrix.obstacles:
        return Finding(Status.SKIPPED, "not tried, since MPI may hang where IPC fails in a node")
    device = machine.backend
    # The farthest rank, which is on another node if there is one.
    partner = world.size - 1 - world.rank
    message = np.arange(1 << 20)
    outgoing, incoming = device.upload(message + world.rank), device.upload(np.zeros_like(message))
    device.synchronize()
    addresses = device.address(outgoing), device.address(incoming)
    with gpu_scope():
        load_binding().start(world.comm, partner, *addresses, message.nbytes, message.nbytes).wait()
    if not all(world.gather_all(np.array_equal(device.download(incoming), message + partner))):
        raise MachineError("GPU memory that was handed to MPI arrived changed")
    return Finding(Status.OK, "GPU memory that was handed to MPI arrived intact")
