"""The probe that runs large circuits on 1, 2, 4 and more ranks, and checks and times each run.

A product state's Fourier transform has amplitudes in closed form. Random layers and their inverse
then have to bring that state back, and would spread any error on the way over all of it.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import simulator
from simulator.diagnostics.finding import Finding, Status
from simulator.engine.machine.machine import Machine

# The qubits on each rank, if there is room: about a second of work on a GPU, and on a CPU.
_SHARD_BITS = {True: 30, False: 22}
_LAYERS = 12
_CHECKED_AMPLITUDES = 4096
# As a share of a typical amplitude.
_TOLERANCE = 1e-9


class Run(NamedTuple):
    """One row of the report. Its time and traffic are those of the layers and their inverse."""

    ranks: int
    qubits: int
    transport: str
    seconds: float
    exchanges: int
    bytes_sent: int
    error: float


def examine_scaling(machine: Machine, on_progress: Callable[[], object]) -> Finding:
    """Run one state on more and more ranks, and states that grow with the ranks. Collective."""
    world, bits = machine.world, _SHARD_BITS[machine.backend.on_gpu]
    while bits > 8 and not machine.fits_on_each_rank(bits, 1, 1):
        bits -= 1
    runs = []
    for rank_bits in range(world.size.bit_length()):
        comm = world.comm.Split(world.rank >> rank_bits > 0, world.rank) if world.size > 1 else None
        for qubits in sorted({bits, bits + rank_bits}):
            if not world.rank >> rank_bits:
                runs.append(_run(qubits, machine.backend.name, comm, on_progress))
            _wait_for_all(machine, on_progress)
        if comm:
            comm.Free()
    runs = world.broadcast(runs)
    lines = [f"on the {machine.backend.name} back end", *_tabulate(runs)]
    if machine.has_shared_gpu:
        lines.append("ranks share a GPU, so these times show overhead and not scaling")
    data = {
        "backend": machine.backend.name,
        "shared_gpu": machine.has_shared_gpu,
        "runs": [run._asdict() for run in runs],
    }
    if all(run.error < _TOLERANCE for run in runs):
        return Finding(Status.OK, "\n".join(lines), data=data)
    remedy = "These amplitudes are wrong. Trust no result from these ranks, and send us the report."
    return Finding(Status.FAILED, "\n".join(lines), remedy, data)


def _wait_for_all(machine: Machine, on_progress: Callable[[], object]) -> None:
    """Wait at a barrier with no time limit. The ranks that are at work notice a hang."""
    if machine.world.size > 1:
        request = machine.world.comm.Ibarrier()
        machine.world.wait(lambda: (on_progress(), request.Test())[1])


def _run(qubits: int, backend: str, comm: Any, on_progress: Callable[[], object]) -> Run:
    rng = np.random.default_rng(qubits)
    # Small angles keep all amplitudes of the transform of about one size.
    angles = rng.uniform(0.1, 0.2, qubits)
    indices = rng.integers(1 << qubits, size=_CHECKED_AMPLITUDES)
    expected = _transform_amplitudes(angles, indices)
    layers = list(_layers(qubits, rng))
    state, stats, errors = None, [], []
    for gates in (_transform(angles), layers, [f"inv @ {gate}" for gate in reversed(layers)]):
        circuit = simulator.loads(
            f'OPENQASM 3; include "stdgates.inc"; qubit[{qubits}] q; {" ".join(gates)}'
        )
        result = simulator.run(
            circuit, shots=0, backend=backend, comm=comm, initial_state=state, consume=bool(state)
        )
        state = result.state
        stats.append(result.stats)
        if gates is not layers:
            errors.append(np.abs(state.amplitudes(indices) * 2 ** (qubits / 2) - expected).max())
        on_progress()
    result.state.close()
    _, there, back = stats
    totals = {name: there[name] + back[name] for name in ("seconds", "exchanges", "bytes_sent")}
    return Run(back.ranks, qubits, back.transport, error=float(np.max(errors)), **totals)


def _transform(angles: NDArray[np.float64]) -> Iterator[str]:
    """Yield the gates of a product state and its Fourier transform, without the final swaps."""
    for qubit, angle in enumerate(angles):
        yield f"ry({2 * angle}) q[{qubit}];"
    for high in reversed(range(len(angles))):
        yield f"h q[{high}];"
        for low in range(high):
            yield f"cp({np.pi / 2 ** (high - low)}) q[{low}], q[{high}];"


def _transform_amplitudes(angles: NDArray[np.float64], indices: NDArray[np.int64]) -> NDArray[Any]:
    """Return the amplitudes after `_transform` in closed form, times 2 ** (qubits / 2)."""
    qubits = len(angles)
    frequencies = np.array([int(f"{index:0{qubits}b}"[::-1], 2) for index in indices])
    periods = 1 << np.arange(qubits, 0, -1)
    phases = np.exp(2j * np.pi * (frequencies[:, None] % periods) / periods)
    amplitudes: NDArray[Any] = np.prod(np.cos(angles) + np.sin(angles) * phases, axis=1)
    return amplitudes


def _layers(qubits: int, rng: np.random.Generator) -> Iterator[str]:
    for _ in range(_LAYERS):
        for qubit in range(qubits):
            yield "U({}, {}, {}) q[{}];".format(*rng.uniform(0, 2 * np.pi, 3), qubit)
        order = rng.permutation(qubits)
        for one, other in zip(order[::2], order[1::2], strict=False):
            yield f"cz q[{one}], q[{other}];"


def _tabulate(runs: list[Run]) -> Iterator[str]:
    yield "ranks  qubits  seconds  speed-up  exchanges    error  transport"
    first = runs[0]
    for run in runs:
        # The work grows with the amplitudes, and with the gates, of which each qubit has as many.
        work = 2 ** (run.qubits - first.qubits) * run.qubits / first.qubits
        yield (
            f"{run.ranks:5}{run.qubits:8}{run.seconds:9.3f}"
            f"{work * first.seconds / run.seconds:10.2f}{run.exchanges:11}{run.error:9.0e}"
            f"  {run.transport}"
        )
