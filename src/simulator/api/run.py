"""Running a circuit for some shots."""

import contextlib
import operator
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from simulator.api.result import Result, Stats, no_single_state
from simulator.api.state import State, sharded_of
from simulator.circuit.circuit import Circuit
from simulator.circuit.events import Apply, Cursor
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.branching import Path, explore
from simulator.engine.paths.history import Progress
from simulator.engine.readout.outcomes import Indices, Outcomes
from simulator.engine.readout.sampling import sample
from simulator.engine.state.initial import InitialState, prepare
from simulator.errors import InputError

# A shot's basis index, and the copies of it that sampling and counting make.
_HOST_BYTES_PER_SHOT = 48


def run(
    circuit: Circuit,
    *,
    inputs: Mapping[str, Any] | None = None,
    shots: int = 1024,
    seed: int | None = None,
    backend: str = "auto",
    precision: str | None = None,
    transport: str = "auto",
    comm: Any = None,
    initial_state: InitialState = None,
    consume: bool = False,
) -> Result:
    """Run a circuit on all ranks of the launch, or of `comm`. Each gets the whole result.

    Args:
        circuit: From `load`, `loads` or `from_qiskit`.
        inputs: A value for each of the circuit's `input` variables.
        shots: With 0, no samples are taken, and mid-circuit measurements follow one random path.
        seed: Repeats a run on the same version, back end and rank count. `stats` has the one used.
        backend: "auto", "cuda", "cpu" or "custatevec".
        precision: "double", the default, or "single".
        transport: How GPUs exchange amplitudes: "auto", "peer", "cuda-mpi" or "staged".
        comm: An mpi4py communicator.
        initial_state: A `State`, an array of amplitudes, or the path of a .npy file. A `State`
            brings its own ranks, back end and precision.
        consume: Work in the memory of the `State` given, and close it, instead of copying it.
    """
    if isinstance(initial_state, State):
        machine = _machine_of(initial_state, backend, precision, transport, comm)
    else:
        precision = "double" if precision is None else precision
        machine = Machine.open(World.of(comm), backend, precision, transport)
    return execute(machine, circuit, inputs, shots, seed, initial_state, consume=consume)


def execute(
    machine: Machine,
    circuit: Circuit,
    inputs: Mapping[str, Any] | None,
    shots: int,
    seed: int | None,
    initial_state: InitialState = None,
    *,
    consume: bool = False,
    needs_state: bool = False,
    progress: Progress | None = None,
) -> Result:
    """With `needs_state`, a run whose shots part ways stops at the end of the first path."""
    started = time.perf_counter()
    world, backend = machine.world, machine.backend
    with world.agreed():
        shots, cursor = _whole_shots(shots), _start(circuit, inputs)
    _require_same_job(world, circuit, cursor, shots)
    seed = world.agree_seed(seed)
    machine.require_host(shots * _HOST_BYTES_PER_SHOT, f"keeping {shots:,} shots")
    rng = np.random.default_rng(seed)
    outcomes = Outcomes([size for _, size in circuit.registers], rng)
    paths, sampling_seconds = 0, 0.0

    state, restart = prepare(machine, circuit, initial_state, consume)
    with contextlib.ExitStack() as cleanup:
        # A traceback would otherwise keep the memory of a failed run.
        cleanup.callback(state.close)
        walk = explore(state, cursor, shots or 1, rng, progress, restart)
        for path in cleanup.enter_context(contextlib.closing(walk)):
            if needs_state and path.shots != (shots or 1):
                raise no_single_state()
            paths += 1
            backend.synchronize()
            if shots:
                sampling_seconds -= time.perf_counter()
                outcomes.add(path.finish, _final_indices(path, rng))
                sampling_seconds += time.perf_counter()
        if paths == 1:
            cleanup.pop_all()

    seconds = time.perf_counter() - started
    seconds, sampling_seconds = max(world.gather_all((seconds, sampling_seconds)))
    stats = Stats(
        qubits=circuit.qubits,
        gates=circuit.gate_count,
        shots=shots,
        seed=seed,
        backend=backend.name,
        precision=backend.precision,
        transport=machine.transport.name,
        ranks=world.size,
        active_ranks=1 << state.rank_bits,
        shard_bytes=state.shard_bytes,
        paths=paths,
        **asdict(state.work),
        seconds=seconds,
        sampling_seconds=sampling_seconds,
    )
    return Result(outcomes, stats, State(state) if paths == 1 else None)


def _final_indices(path: Path, rng: np.random.Generator) -> Indices:
    assert path.shots is not None
    if not path.finish.measured:
        return np.zeros(path.shots, np.uint64)
    indices: Indices = sample(path.state, path.shots, rng)[0]
    return indices


def _machine_of(
    state: State, backend: str, precision: str | None, transport: str, comm: Any
) -> Machine:
    machine = sharded_of(state).machine
    advice = "Leave that argument out, or pass the state's gather(), or a file from its save()."
    if comm is not None and World.of(comm) is not machine.world:
        raise InputError(f"the initial state was made on another communicator. {advice}")
    for what, asked, default, held in (
        ("backend", backend, "auto", machine.backend.name),
        ("precision", precision, None, machine.backend.precision),
    ):
        if asked not in (default, held):
            raise InputError(f"{what} is {asked!r}, but the initial state's is {held!r}. {advice}")
    if transport == "auto":
        return machine
    return Machine.open(machine.world, machine.backend, machine.backend.precision, transport)


def _whole_shots(shots: int) -> int:
    if not isinstance(shots, int | np.integer) or shots < 0:
        raise InputError(f"shots must be a whole number, 0 or more, not {shots!r}.")
    return operator.index(shots)


def _start(circuit: Circuit, inputs: Mapping[str, Any] | None) -> Cursor:
    if not isinstance(circuit, Circuit):
        raise InputError(
            f"run takes a Circuit, not a {type(circuit).__name__}. Make one with "
            "simulator.load(path), loads(text) or from_qiskit(circuit)."
        )
    if not isinstance(inputs, Mapping | None):
        raise InputError(f"inputs must map names to values, like {{'theta': 0.3}}, not {inputs!r}.")
    return circuit.start(inputs)


def _require_same_job(world: World, circuit: Circuit, cursor: Cursor, shots: int) -> None:
    """Ranks that ran different gates on their shards would agree on a state that is wrong."""
    if world.size == 1:
        return
    with world.agreed():
        first = cursor.copy().advance()
    job: dict[str, object] = {"circuits": (circuit.qubits, circuit.gate_count, circuit.registers)}
    if isinstance(first, Apply):
        job["circuits"] = (job["circuits"], first.gates.key)
        job["inputs"] = None if first.angles is None else first.angles.tobytes()
    job["numbers of shots"] = shots
    lead = world.broadcast(job)
    with world.agreed():
        for what in job:
            if job[what] != lead.get(what):
                raise InputError(
                    f"ranks 0 and {world.rank} were given different {what}, but they share one "
                    "state. Give all the same, seeding any random numbers, or pass "
                    "comm=MPI.COMM_SELF for a run on each rank."
                )
