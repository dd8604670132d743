"""A job: a program's rows, what to read from them, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.digest import digest
from simulator.circuit.masks import members
from simulator.circuit.programs import Program, StaticProgram
from simulator.distributed.calls import Digest
from simulator.engine.paths.averaging import Average
from simulator.engine.paths.records import PathRecords
from simulator.engine.readout.base import DifferentiableReadout, ExactReadout, Readout, Reals
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.sampled import Samples
from simulator.engine.readout.snapshots import Snapshots
from simulator.engine.state.initial import InitialState
from simulator.engine.state.work import Work
from simulator.errors import InputError

# The most shots that NumPy can split between two outcomes.
MAX_SHOTS = 1 << 62


class Method(IntEnum):
    """How a state deals with noise. A job of several states reports the last of its methods."""

    STATEVECTOR = auto()
    TRAJECTORIES = auto()
    DENSITY_MATRIX = auto()


class MixedStateError(InputError):
    """A readout needs one final state, but mid-circuit measurements leave several."""

    def __str__(self) -> str:
        return (
            "the shots took different paths through the circuit's mid-circuit measurements, resets "
            "or noise, so there is no one final state. Take 1 shot, or 0, to follow a single path."
        )


class PostselectionError(InputError):
    """Shots are to be filled up, but postselection rejects them all."""


@dataclass(frozen=True, eq=False)
class Gradient:
    """A request for derivatives, of a static program whose readouts are all differentiable.

    Attributes:
        cotangents: For each readout, the weights (sums, rows, size) of its results in some sums,
            which are what is differentiated. With None, each result is, in order.
        first_symbol: No derivative is wanted by the symbols before this one.
        by_amplitudes: They are also wanted by the amplitudes of the job's initial state.
        with_values: The readouts are read too.
    """

    cotangents: Sequence[Reals] | None = None
    first_symbol: int = 0
    by_amplitudes: bool = False
    with_values: bool = True

    def count_sums(self, readouts: Sequence[Readout]) -> int:
        if self.cotangents is None:
            return sum(cast(DifferentiableReadout, readout).size for readout in readouts)
        return len(self.cotangents[0])


@dataclass(frozen=True, eq=False)
class Job:
    """Rows of one program, and their readouts.

    Attributes:
        shots: These are split between the outcomes of mid-circuit measurements, and an exact
            readout then needs them all to take one path. With None, every path is followed, and
            noise takes a density matrix.
        averages: Exact readouts are instead averaged over the shots, as trajectories.
        prefers_exact: Such averages come from a density matrix instead, where that is small.
        fill_shots: More shots are taken in place of those that postselection rejects.
    """

    program: Program
    readouts: Sequence[Readout]
    shots: int | None = None
    initial: InitialState | None = None
    gradient: Gradient | None = None
    fill_shots: bool = False
    averages: bool = False
    prefers_exact: bool = False

    @property
    def observed(self) -> frozenset[int] | None:
        """The qubits read besides those measured, or None if every collapse has to happen.

        That is so if the phase is read, or if values are to be those of the path that shots take.
        """
        mask = 0
        for readout in self.readouts:
            if isinstance(readout, FinalState | Snapshots) or (
                isinstance(readout, Samples) and readout.qubits is None
            ):
                continue
            is_on_a_path = self.shots and not self.averages and isinstance(readout, ExactReadout)
            if readout.supports is None or is_on_a_path:
                return None
            for x, y, z in readout.supports:
                mask |= x | y | z
        return None if self.shots == 1 else frozenset(members(mask))


def sampling_job(program: Program, shots: int, readouts: Sequence[Readout] = ()) -> Job:
    """A job with these readouts, and last the samples of the program's final measurements.

    With 0 shots there are no samples, and mid-circuit measurements follow one random path.
    """
    measured = None
    if isinstance(program, StaticProgram):
        measured = tuple(sorted(set(program.finish.measured.values())))
    return Job(program, [*readouts, *[Samples(measured)] * bool(shots)], shots or 1)


def exact_job(
    program: Program,
    readouts: Sequence[Readout],
    trajectories: int | None,
    gradient: Gradient | None = None,
    prefers_exact: bool = False,
) -> Job:
    """A job with no samples. Its noise takes a density matrix, or else so many trajectories."""
    shots = trajectories if program.noise_width else None
    return Job(
        program,
        readouts,
        shots,
        gradient=gradient,
        averages=bool(shots),
        prefers_exact=prefers_exact,
    )


def checked_trajectories(count: Any) -> int | None:
    """A user's number of trajectories. Two are the fewest that give a standard error."""
    if count is not None and not (isinstance(count, int | np.integer) and 2 <= count <= MAX_SHOTS):
        raise InputError(f"trajectories must be a whole number from 2 to 2^62, not {count!r}.")
    return None if count is None else int(count)


def job_digest(jobs: Sequence[Job]) -> Digest:
    """All that decides what some jobs give, by the words for each part that errors use."""
    programs = [job.program for job in jobs]
    code = [
        (p.prepared, p.gates, p.snapshots, p.finish) if isinstance(p, StaticProgram) else p.code()
        for p in programs
    ]
    return {
        "circuits": digest(code, [program.qubits for program in programs]),
        "inputs": digest(
            [p.angles if isinstance(p, StaticProgram) else p.inputs for p in programs]
        ),
        "numbers of shots": digest(
            [(job.shots, job.fill_shots, job.averages, job.prefers_exact) for job in jobs]
        ),
        "readouts": digest([job.readouts for job in jobs]),
        "initial states": digest([job.initial for job in jobs]),
        "gradients to take": digest([job.gradient for job in jobs]),
    }


@dataclass
class JobResult:
    """What came of some rows of a job.

    Attributes:
        values: For each readout, its results by row: an array, a list of `Shots`, or the state.
            An exact result is zero in a row that postselection has left no path, and None if that
            goes for all rows.
        paths: Those of each row.
        gradients: The derivatives, (sums, rows, symbols).
        amplitude_gradients: Those by each amplitude's real part, plus i times by its other.
        squared_errors: By readout, those of the values that are averages over trajectories.
        averages: What those are made from, while they may still be joined by other ranks' shots.
    """

    values: list[Any]
    paths: list[list[PathRecords]]
    gradients: Reals | None = None
    amplitude_gradients: NDArray[np.complex128] | None = None
    squared_errors: dict[int, Reals] = field(default_factory=dict)
    averages: dict[int, Average] = field(default_factory=dict)


@dataclass
class Usage:
    """What some jobs cost. Work is added up over the states, and sizes are the largest."""

    gates: Work = field(default_factory=Work)
    readouts: Work = field(default_factory=Work)
    method: Method = Method.STATEVECTOR
    simulated_qubits: int = 0
    shard_bytes: int = 0
    host_bytes: int = 0
    active_ranks: int = 1
    seconds: float = 0.0
    sampling_seconds: float = 0.0
    allocation_seconds: float = 0.0

    def add(self, other: "Usage") -> None:
        """Count another rank's own rows too."""
        self.gates.add(other.gates)
        self.readouts.add(other.readouts)
        self.method = max(self.method, other.method)
        self.simulated_qubits = max(self.simulated_qubits, other.simulated_qubits)
        self.shard_bytes = max(self.shard_bytes, other.shard_bytes)
        self.host_bytes = max(self.host_bytes, other.host_bytes)
