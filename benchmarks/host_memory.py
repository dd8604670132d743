"""Time and check states that are kept in host memory.

A time runs from a loaded circuit to the finished state. Ours includes planning, with no cached
plan. Allocation is left out on both sides, and is shown beside them.
"""

import argparse
import functools
import random
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import simulator
from benchmarks import make_speed
from benchmarks.support.contenders import relabel_swaps
from benchmarks.support.harness import compare, show, timed
from simulator.backends.base import Backend
from simulator.backends.custatevec_handles import Prepared, Updater
from simulator.circuit.events import Apply
from simulator.distributed.world import World
from simulator.engine.machine.budget import size_text
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.machine import Machine
from simulator.engine.machine.sizes import parse_size
from simulator.engine.plans.evolve import evolve
from simulator.engine.plans.planning import forget_plans
from simulator.engine.representations.dense.probabilities import amplitudes
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.work import Work

# Amplitudes that differ by more than this, relative to their norm, are not the same.
TOLERANCES = {"double": 1e-10, "single": 1e-4}
# The published amplitudes were computed in single precision.
PUBLISHED_TOLERANCE = 1e-4
COMPARED_RUNS, RUN_LENGTH = 32, 128
CUDA_DATA_TYPES = {"single": 4, "double": 5}


def parse_arguments() -> argparse.Namespace:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--backend", default="auto", choices=["auto", "cuda", "cpu"])
    shared.add_argument("--precision", default="double", choices=list(TOLERANCES))
    shared.add_argument("--gpu-memory", metavar="SIZE", help="by default, what is free")
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)

    def command(run: Any) -> Any:
        own = commands.add_parser(run.__name__, parents=[shared], help=run.__doc__)
        own.set_defaults(run=run)
        return own.add_argument

    add = command(speed)
    add("files", nargs="+", type=Path, help="circuits of one size, with no measurements")
    add("--custatevec", type=int, metavar="QUBITS", help="time it with so many on the device")
    add("--fusion", type=int, metavar="N", help="its fusion size, instead of its default")
    add("--repeats", type=int, default=1, help="runs after the first; with 0 that one counts")
    add("--link-bytes", default="1GiB", metavar="SIZE", help="what a plain copy moves")
    command(exact)("qubits", type=int)
    add = command(published)
    add("file", type=Path)
    add("amplitudes", type=Path, help="lines of bits with qubit 0 first, real and imaginary part")
    return parser.parse_args()


def link_speed(backend: Backend, size: int) -> float:
    """Show the speeds of plain copies of pinned memory, and return that of both ways at once."""
    up, kernels, down = backend.page_streams()
    pinned = [backend.pinned(size) for _ in range(2)]
    on_device = backend.empty((2, size), np.uint8)
    hosts, devices = (
        [block.ctypes.data for block in pinned],
        map(backend.address, on_device),
    )
    (source, target), (filled, emptied) = hosts, devices
    copies = {"up": (up, filled, source), "down": (down, target, emptied)}

    def copy(*ways: str) -> None:
        for stream, to, origin in map(copies.__getitem__, ways):
            stream.copy([to], [origin], size)
            kernels.wait_for(stream.mark())
        backend.synchronize()

    speeds = [
        len(ways) * size / timed(functools.partial(copy, *ways), 3).seconds / 1e9
        for ways in (["up"], ["down"], ["up", "down"])
    ]
    show("link: {:.1f} GB/s up, {:.1f} down, {:.1f} in all both ways at once".format(*speeds))
    return speeds[-1]


class MigratingVector:
    """cuStateVec's state vector with some qubits in host memory, as an `Updater` takes one."""

    def __init__(self, backend: Backend, qubits: int, device_qubits: int) -> None:
        from cuquantum.bindings import custatevecEx as library

        self.library, self.qubits, self.dtype = library, qubits, backend.dtype
        self.data_type = CUDA_DATA_TYPES[backend.precision]
        config = library.configure_state_vector_single_device(
            self.data_type, qubits, device_qubits, backend.device, 0
        )
        self.handle = library.state_vector_create_single_process(config, 0, 0, 0)
        library.dictionary_destroy(config)
        self.finish()

    def reset(self) -> None:
        """Write |0...0>, with each wire at its own index bit as in a new vector."""
        wires = list(range(self.qubits))
        self.library.state_vector_reassign_wire_ordering(self.handle, wires, self.qubits)
        self.library.state_vector_set_zero_state(self.handle)
        self.finish()

    def finish(self) -> None:
        """Wait for its work. Like our qubits, its wires stay at the bits that they have reached."""
        self.library.state_vector_synchronize(self.handle)

    def some_amplitudes(self, positions: list[int]) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """Basis indices from all over the vector, and their amplitudes. Wires are `positions`."""
        library, wires = self.library, np.empty(self.qubits, np.int32)
        ordering = library.StateVectorProperty.WIRE_ORDERING
        library.state_vector_get_property(self.handle, ordering, wires.ctypes.data, wires.nbytes)
        runs = np.random.default_rng(0).integers(
            (1 << self.qubits) // RUN_LENGTH, size=COMPARED_RUNS
        )
        places = runs[:, None] * RUN_LENGTH + np.arange(RUN_LENGTH)
        found = np.empty(places.shape, self.dtype)
        for row, first in zip(found, places[:, 0].tolist(), strict=True):
            library.state_vector_get_state(
                self.handle, row.ctypes.data, self.data_type, first, first + RUN_LENGTH, 1
            )
            self.finish()
        qubits = [positions.index(wire) for wire in wires.tolist()]
        indices = sum((places.ravel() >> bit & 1) << qubit for bit, qubit in enumerate(qubits))
        return np.asarray(indices), found.ravel()


def is_within(label: str, found: NDArray[Any], expected: NDArray[Any], tolerance: float) -> bool:
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    show(f"{label}: relative error {error:.1e}" + ("" if error <= tolerance else " MISMATCH"))
    return bool(error <= tolerance)


def show_copies(label: str, seconds: float, work: Work, link: float) -> None:
    up, down = work.bytes_from_host / 1e9, work.bytes_to_host / 1e9
    show(
        f"{label}: {seconds:.2f} s, {up:.1f} GB up and {down:.1f} down, which is "
        f"{(up + down) / seconds:.1f} GB/s, {(up + down) / seconds / link:.0%} of the link"
    )


def gates_of(path: Path) -> tuple[Apply, int]:
    circuit = simulator.load(path)
    if not isinstance(gates := circuit.start(None).advance(), Apply):
        raise simulator.InputError(f"{path} does not begin with gates.")
    return gates, circuit.qubits


def speed(arguments: argparse.Namespace) -> bool:
    """Time circuits, beside the link to the host and cuStateVec's own migration."""
    machine = Machine.open(World.of(), arguments.backend, arguments.precision)
    machine, backend = machine.limited(Limits.of(True, arguments.gpu_memory)), machine.backend
    circuits, sizes = zip(*map(gates_of, arguments.files), strict=True)
    if len(set(sizes)) > 1 or (arguments.custatevec and machine.world.size > 1):
        raise simulator.InputError("give circuits of one size, and run cuStateVec on one rank.")
    link = link_speed(backend, parse_size(arguments.link_bytes, "--link-bytes"))
    allocation = timed(lambda: ShardedState(machine, sizes[0]), 0)
    if not (spill := (state := allocation.result).spill):
        raise simulator.InputError("this state fits on the device. Give less --gpu-memory.")
    show(
        f"ours: {1 << spill.host_bits} shards, {size_text(spill.host_bytes)} on the host and "
        f"{size_text(spill.device_bytes)} on the device, allocated in {allocation.seconds:.1f} s"
    )
    if arguments.custatevec:
        allocation = timed(lambda: MigratingVector(backend, sizes[0], arguments.custatevec), 0)
        vector, updater = allocation.result, Updater(backend.dtype, arguments.fusion)
        show(f"cuStateVec: allocated in {allocation.seconds:.1f} s")

    def reset() -> None:
        forget_plans()
        state.reset()
        state.work = Work()

    def run(circuit: Apply) -> None:
        evolve(state, circuit.operation, circuit.angles)
        backend.synchronize()
        machine.world.barrier()

    ratios, agrees = [], True
    for path, circuit in zip(arguments.files, circuits, strict=True):
        seconds = timed(functools.partial(run, circuit), arguments.repeats, reset).seconds
        show_copies(path.stem, seconds, state.work, link)
        if arguments.custatevec:
            steps, positions = relabel_swaps(circuit, state.qubits)
            apply = functools.partial(updater.apply, Prepared(s.operation for s in steps), vector)
            theirs = timed(apply, arguments.repeats, vector.reset).seconds
            ratios.append(compare(path.stem, seconds, "cuStateVec", theirs))
            indices, expected = vector.some_amplitudes(positions)
            found, tolerance = amplitudes(state, indices)[0], TOLERANCES[backend.precision]
            agrees &= is_within(
                f"{path.stem}, {len(found):,} amplitudes", found, expected, tolerance
            )
    # The time of a whole circuit includes planning, and a first stage that copies only one way.
    layer = simulator.loads(f"qubit[{state.qubits}] q; rz(1) q;").start(None).advance()
    stage = timed(functools.partial(run, layer), 1, lambda: setattr(state, "work", Work()))
    show_copies("one stage of phases", stage.seconds, state.work, link)
    if ratios:
        show(
            f"geometric mean {statistics.geometric_mean(ratios):.2f} times, least {min(ratios):.2f}"
        )
    return agrees


def run_spilled(label: str, circuit: Any, arguments: argparse.Namespace, **start: Any) -> Any:
    """Run a circuit as a user would, show what that took, and return its state."""
    options = {name: vars(arguments)[name] for name in ("backend", "precision", "gpu_memory")}
    options |= {"host_memory": True, "representation": "dense"}
    result = simulator.run(circuit, shots=0, **options, **start)
    if not (stats := result.stats).host_bytes:
        raise simulator.InputError("this state fits on the device. Give less --gpu-memory.")
    show(
        f"{label}, {stats.qubits} qubits in {stats.precision} precision, "
        f"{size_text(stats.host_bytes)} on the host: "
        f"{stats.seconds - stats.allocation_seconds:.2f} s and {stats.allocation_seconds:.1f} s "
        "to allocate, "
        f"{(stats.bytes_to_host + stats.bytes_from_host) / 1e9:.1f} GB copied"
    )
    return result.state


def fourier_transform(qubits: int, value: int) -> Iterable[str]:
    """The QFT of a basis state."""
    yield from (f"x q[{qubit}];" for qubit in range(qubits) if value >> qubit & 1)
    for high in reversed(range(qubits)):
        yield f"h q[{high}];"
        yield from (f"cu1(pi/{1 << high - low}) q[{low}],q[{high}];" for low in range(high))
    yield from (f"swap q[{low}],q[{qubits - 1 - low}];" for low in range(qubits // 2))


def exact(arguments: argparse.Namespace) -> bool:
    """Check a random circuit followed by its inverse, and then a QFT, in the same memory."""
    from qiskit import QuantumCircuit

    qubits, rng, tolerance = arguments.qubits, random.Random(1), TOLERANCES[arguments.precision]

    def program(lines: Iterable[str]) -> str:
        return "\n".join(['OPENQASM 2.0; include "qelib1.inc";', f"qreg q[{qubits}];", *lines])

    circuit = QuantumCircuit.from_qasm_str(program(make_speed.supremacy(qubits, rng)))
    size = 1 << qubits
    indices = [0, *(rng.randrange(1, size) for _ in range(COMPARED_RUNS * RUN_LENGTH - 1))]
    # As separate runs, so that no gate can be fused with its own inverse.
    state = run_spilled("supremacy", circuit, arguments)
    is_spread = abs(state.amplitudes([0])[0]) ** 2 < 100 / size
    state = run_spilled(
        "its inverse", circuit.inverse(), arguments, initial_state=state, consume=True
    )
    returns = is_within("|0...0>", state.amplitudes(indices), np.eye(1, len(indices))[0], tolerance)
    value = rng.randrange(size) | 1
    transform = simulator.loads(program(fourier_transform(qubits, value)))
    state = run_spilled("QFT", transform, arguments, initial_state=state, consume=True)
    turns = np.array([index * value % size / size for index in indices])
    expected = np.exp(2j * np.pi * turns) / size**0.5
    label = f"{len(indices):,} amplitudes"
    return (
        is_within(label, state.amplitudes(indices), expected, tolerance) and returns and is_spread
    )


def published(arguments: argparse.Namespace) -> bool:
    """Check a circuit against amplitudes that are known up to one global phase."""
    rows = [line.split() for line in arguments.amplitudes.read_text().splitlines()]
    expected = np.array([complex(float(real), float(imaginary)) for _, real, imaginary in rows])
    state = run_spilled(arguments.file.stem, simulator.load(arguments.file), arguments)
    found = state.amplitudes([int(bits[::-1], 2) for bits, _, _ in rows])
    found = found * np.exp(1j * np.angle(np.vdot(found, expected)))
    return is_within(f"{len(rows):,} amplitudes", found, expected, PUBLISHED_TOLERANCE)


def main() -> int:
    given = parse_arguments()
    return int(not given.run(given))
