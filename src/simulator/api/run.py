"""Running a circuit for its shots, with one set of inputs or many."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, overload

import numpy as np

from simulator.api.checks import Postselect, postselected
from simulator.api.request import (
    BoundCircuit,
    Inputs,
    Options,
    Query,
    Request,
    Start,
    requested,
    whole_shots,
)
from simulator.api.result import Result
from simulator.api.saving import Duration, PathLike, Saving
from simulator.api.state import State
from simulator.api.stats import Stats, stats_of
from simulator.circuit.circuit import confusions_of
from simulator.circuit.events import Finish
from simulator.circuit.source_errors import counted
from simulator.engine.execute import Execution
from simulator.engine.job import MixedStateError, sampling_job
from simulator.engine.paths.records import PathRecords, count_paths
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.outcomes import Outcomes
from simulator.engine.readout.snapshots import Snapshots
from simulator.errors import OutOfMemoryError


def run(
    circuit: Any,
    *,
    inputs: Inputs | None = None,
    shots: int = 1024,
    postselect: Postselect = False,
    noise: Any = None,
    seed: int | None = None,
    backend: str = "auto",
    precision: str | None = None,
    representation: str = "auto",
    transport: str = "auto",
    host_memory: bool = False,
    gpu_memory: str | int | None = None,
    comm: Any = None,
    initial_state: Start = None,
    consume: bool = False,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: Duration | None = None,
    time_limit: Duration | None = None,
) -> Result:
    """Run a circuit for its counts and its final state. Every rank gets the whole result.

    Args:
        circuit: From `load`, `loads` or a `from_` function, or a circuit of Qiskit, Cirq or Stim.
        inputs: A value for each of the circuit's `input` variables or parameters.
        shots: With 0, no samples are taken, and mid-circuit measurements follow one random path.
        postselect: Drop the shots in which a Stim circuit's detector fired: with True any, or
            one of those whose indices are listed. `kept_shots` tells how many are left.
        noise: A `Noise`, a `NoiseModel` of Qiskit Aer, or the path of such a model's JSON. Noisy
            gates leave one final state only with 1 shot or 0.
        seed: Repeats a run on the same version, back end and rank count. `stats` has the one used.
        backend: "auto", "cuda", "cpu" or "custatevec".
        precision: "double", the default, or "single".
        representation: How the state is held: "auto", "dense", "sector" or "frame". A frame gives
            no final state, so "auto" takes one only if no state fits.
        transport: How GPUs exchange amplitudes: "auto", "peer", "cuda-mpi", "nccl" or "staged".
        host_memory: Keep what does not fit on the GPUs in host memory. See docs/host-memory.md.
        gpu_memory: The most that a rank takes on its GPU, in bytes or as a text such as "9GiB".
        comm: An mpi4py communicator. By default, all ranks of the launch.
        initial_state: A `State`, an array of amplitudes, or the path of a .npy file. A `State`
            brings its own ranks, back end and precision, and by default its limits on memory.
        consume: Work in the memory of the `State` given, and close it, instead of copying it.
        progress: Report it on standard error: as a bar at a terminal, and otherwise as lines. By
            default the lines begin only after a minute.
        checkpoint: A folder that keeps the work. The same call goes on from what it finds there.
        checkpoint_every: How often a state is saved, in seconds or as a text such as "30m".
        time_limit: Save the work and raise `Interrupted` before the call has lasted so long.
    """
    storage = host_memory, gpu_memory, representation
    saving = Saving(checkpoint, checkpoint_every, time_limit)
    options = Options(
        seed,
        backend,
        precision,
        transport,
        comm,
        initial_state,
        consume,
        progress,
        noise,
        *storage,
        saving,
    )
    with requested("run", circuit, inputs, options) as request:
        try:
            return take_shots(request, shots, [FinalState()], postselect).rows[0].result
        except OutOfMemoryError as error:
            if shots and not request.is_noisy:
                error.add_note("For the counts alone, simulator.sample may need fewer qubits.")
            raise


@overload
def sample(circuit: Any, *, inputs: Sequence[Inputs], **keywords: Any) -> list[Result]: ...
@overload
def sample(circuit: Any, *, inputs: Inputs | None = None, **keywords: Any) -> Result: ...
def sample(  # type: ignore[misc]
    circuit: Any,
    *,
    inputs: Inputs | Sequence[Inputs] | None = None,
    shots: int = 1024,
    postselect: Postselect = False,
    noise: Any = None,
    seed: int | None = None,
    backend: str = "auto",
    precision: str | None = None,
    representation: str = "auto",
    transport: str = "auto",
    host_memory: bool = False,
    gpu_memory: str | int | None = None,
    comm: Any = None,
    initial_state: Start = None,
    consume: bool = False,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: Duration | None = None,
    time_limit: Duration | None = None,
) -> Result | list[Result]:
    """Take shots of a circuit, simulating only the gates that can affect its measured qubits.

    Args:
        inputs: A mapping of names to values, which gives one `Result`, or a list of such rows
            or a DataFrame, which gives a list. The results have no `state`.
        shots: For each row. The other arguments are those of `run`.
    """
    storage = host_memory, gpu_memory, representation
    saving = Saving(checkpoint, checkpoint_every, time_limit)
    options = Options(
        seed,
        backend,
        precision,
        transport,
        comm,
        initial_state,
        consume,
        progress,
        noise,
        *storage,
        saving,
    )
    with requested("sample", circuit, inputs, options) as request:
        results = [row.result for row in take_shots(request, shots, (), postselect).rows]
        return results if request.is_sweep else results[0]


class Row(NamedTuple):
    """One row's shots, and its value for each further readout."""

    result: Result
    values: list[Any]


class Sweep(NamedTuple):
    rows: list[Row]
    stats: Stats


def take_shots(
    request: Request, shots: int, readouts: Sequence[Readout] = (), postselect: Postselect = False
) -> Sweep:
    """Sample each row of a request. A `FinalState`, which comes last, goes into the result."""
    return request.session.answer([shots_query(request, shots, readouts, postselect)])[0]


def shots_query(
    bound: BoundCircuit,
    shots: int,
    readouts: Sequence[Readout] = (),
    postselect: Postselect = False,
) -> Query[Sweep]:
    """Ask for the samples of each row. Only a `Request` can have a `FinalState` read."""
    shots = whole_shots(shots)
    checks = bound.circuit.checks if isinstance(bound, Request) else None
    confusions = confusions_of(bound.circuit) if isinstance(bound, Request) else ()
    required = postselected(checks, postselect)
    wants_state = keeps_state = any(isinstance(readout, FinalState) for readout in readouts)
    if shots > 1 and not all(isinstance(r, Snapshots) for r in readouts) and bound.is_noisy:
        if not all(isinstance(one, FinalState) and not one.required for one in readouts):
            raise MixedStateError
        readouts, keeps_state = (), False

    def read(execution: Execution, first_row: int) -> Sweep:
        stats, sizes = stats_of(bound, execution, shots), [size for _, size in bound.registers]
        rows: dict[int, Row] = {}
        for group, found in zip(bound.groups, execution.results, strict=True):
            values = found.values[: len(readouts) - keeps_state]
            for place, (row, paths) in enumerate(zip(group.rows, found.paths, strict=True)):
                drawn = found.values[-1][place] if shots else None
                # NumPy pads a seed with zeros, so row 0 would repeat what drew its shots.
                outcomes = Outcomes(
                    sizes, paths if shots else [], drawn, (execution.seed, first_row + row, 1)
                )
                if confusions and shots:
                    outcomes = outcomes.confused(confusions)
                kept = shots
                if required and shots:
                    is_kept = np.logical_not(required.of(outcomes.words()).any(axis=1))
                    outcomes, kept = outcomes.keeping(is_kept), int(is_kept.sum())
                state = why_no_state = None
                if keeps_state and (final := found.values[len(values)]):
                    assert isinstance(bound, Request)
                    session, physical = bound.session, bound.circuit.physical_qubits
                    end = _state_end(paths[0])
                    state = State(final, session.serial, physical, end, session.starts_normalized)
                elif keeps_state and stats.representation == "frame":
                    assert isinstance(bound, Request)
                    why_no_state = _why_a_frame(bound)
                is_mixed = wants_state and state is None and not why_no_state
                own = replace(stats, paths=count_paths(paths))
                result = Result(outcomes, own, state, is_mixed, why_no_state, checks, kept)
                rows[row] = Row(result, [value[place] for value in values])
        return Sweep([rows[row] for row in range(len(rows))], stats)

    # Other readouts need their path to the end, whether or not its shots are kept.
    early = None if readouts else required
    job_of = partial(sampling_job, shots=shots, readouts=readouts, postselected=early)
    return Query(bound, job_of, read, confusions or required)


def _why_a_frame(request: Request) -> str:
    if request.session.representation == "frame":
        return (
            "the shots came from a Clifford frame, which holds no state. For one, leave out "
            "representation='frame'."
        )
    return (
        f"no state of {counted(request.qubits, 'qubit')} fits in memory, so the shots came from a "
        "Clifford frame, which holds none. For expectation values, use simulator.estimate."
    )


def _state_end(path: PathRecords) -> Finish:
    """Return the end of a single path, with only the measurements that read its final state."""
    measured = {b: q for b, q in path.finish.measured.items() if q not in path.after_sampling}
    return replace(path.finish, bits=tuple(path.bits[0].tolist()), measured=measured)
