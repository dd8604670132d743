"""A job: a program's rows, what to read from them, and what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Reals
from simulator.circuit.digest import digest
from simulator.circuit.parities import Parities
from simulator.circuit.programs import Program, StaticProgram
from simulator.distributed.calls import Digest
from simulator.engine.paths.averaging import Average
from simulator.engine.paths.records import PathRecords
from simulator.engine.readout.base import DifferentiableReadout, Readout
from simulator.engine.readout.sampled import Measurements
from simulator.engine.rows import RowTable
from simulator.engine.sampling import Exact, Sampling, Shots
from simulator.engine.state.initial import InitialState
from simulator.engine.state.work import Work
from simulator.errors import InputError
from simulator.stopwatch import Phase


class Method(IntEnum):
    """How a state deals with noise. A job of several states reports the last of its methods."""

    STATEVECTOR = auto()
    TRAJECTORIES = auto()
    DENSITY_MATRIX = auto()


REPRESENTATIONS = ("auto", "dense", "sector", "frame")


def require_representation(name: object) -> None:
    if not isinstance(name, str) or name not in REPRESENTATIONS:
        choices = ", ".join(REPRESENTATIONS)
        raise InputError(f"there is no representation {name!r}. Choose from {choices}.")


class MixedStateError(InputError):
    """A readout needs one final state, but mid-circuit measurements leave several."""

    def __str__(self) -> str:
        return (
            "the shots took different paths through the circuit's mid-circuit measurements, resets "
            "or noise, so there is no one final state. Take 1 shot, or 0, to follow a single path."
        )


class NoFrameError(InputError):
    """A frame was asked for, but the job has none."""


class PostselectionError(InputError):
    """Shots are to be filled up, but postselection rejects them all."""


@dataclass(frozen=True, eq=False)
class Gradient:
    """A request for derivatives, of a static program whose readouts are all differentiable.

    Attributes:
        first_symbol: No derivative is wanted by the symbols before this one.
        by_amplitudes: They are also wanted by the amplitudes of the job's initial state.
        with_values: The readouts are read too.
        wanted: The rising columns of the symbols whose derivatives can matter to the caller, none
            of them before `first_symbol`. By default all from there on. The other derivatives may
            come back as any finite numbers.
    """

    first_symbol: int = 0
    by_amplitudes: bool = False
    with_values: bool = True
    wanted: NDArray[np.intp] | None = None

    def columns(self, symbols: int) -> NDArray[np.intp]:
        """Return the wanted columns of a program that has so many symbols."""
        return np.arange(self.first_symbol, symbols) if self.wanted is None else self.wanted


@dataclass(frozen=True, eq=False)
class Job:
    """Rows of one program, and their readouts: all that a front end hands to the engine."""

    program: Program
    rows: RowTable
    readouts: Sequence[Readout]
    sampling: Sampling = field(default_factory=Exact)
    initial: InitialState | None = None
    gradient: Gradient | None = None

    @property
    def sizes(self) -> list[int]:
        """The number of results of each readout, if all are differentiable."""
        return [cast(DifferentiableReadout, readout).size for readout in self.readouts]

    @property
    def sums(self) -> int:
        """How many numbers its gradient differentiates in each row."""
        return sum(self.sizes) if self.rows.cotangents is None else self.rows.cotangents.shape[1]


def sampling_job(
    program: Program,
    rows: RowTable,
    shots: int,
    readouts: Sequence[Readout] = (),
    postselected: Parities | None = None,
) -> Job:
    """Make a job with these readouts, and last the samples of the program's final measurements.

    With 0 shots there are no samples, and mid-circuit measurements follow one random path.
    """
    measured = None
    if isinstance(program, StaticProgram):
        measured = tuple(sorted(set(program.finish.measured.values())))
    samples = Measurements(measured, postselected=postselected or Parities())
    return Job(program, rows, [*readouts, *[samples] * bool(shots)], Shots(shots or 1))


def job_digest(jobs: Sequence[Job]) -> Digest:
    """Hash all that decides what some jobs give, by the words for each part that errors use."""
    return {
        "circuits": digest([(job.program.code(), job.program.qubits) for job in jobs]),
        "inputs": digest([job.rows.parameters for job in jobs]),
        "numbers of shots": digest([job.sampling for job in jobs]),
        "readouts": digest([job.readouts for job in jobs]),
        "initial states": digest([(job.initial, job.rows.amplitudes) for job in jobs]),
        "gradients to take": digest([(job.gradient, job.rows.cotangents) for job in jobs]),
    }


@dataclass(kw_only=True)
class StateSummary:
    """The kinds and sizes of some states. Sizes are the largest that any one state had.

    Attributes:
        representation: "sector" or "frame" if any of them was one, and otherwise "dense".
    """

    method: Method = Method.STATEVECTOR
    representation: str = "dense"
    simulated_qubits: int = 0
    simulated_amplitudes: int = 0
    ranks_per_state: int = 1

    def include(self, other: "StateSummary") -> None:
        """Count some more states too."""
        self.method = max(self.method, other.method)
        if other.representation != "dense":
            self.representation = other.representation
        self.simulated_qubits = max(self.simulated_qubits, other.simulated_qubits)
        self.simulated_amplitudes = max(self.simulated_amplitudes, other.simulated_amplitudes)
        self.ranks_per_state = max(self.ranks_per_state, other.ranks_per_state)


@dataclass
class JobResult(StateSummary):
    """What came of some rows of a job, and a summary of that job's states alone.

    Attributes:
        values: For each readout, its results by row: an array, a list of `SampledBits`,
            or the state.
            An exact result is zero in a row that postselection has left no path, and None if that
            goes for all rows.
        paths: Those of each row.
        gradients: The derivatives, (sums, rows, symbols).
        amplitude_gradients: Those by each amplitude's real part, plus i times by its other.
        squared_errors: By readout, those of the values that are averages over trajectories.
        averages: What those are made from, while they may still be joined by other shots.
    """

    values: list[Any]
    paths: list[list[PathRecords]]
    gradients: Reals | None = None
    amplitude_gradients: NDArray[np.complex128] | None = None
    squared_errors: dict[int, Reals] = field(default_factory=dict)
    averages: dict[int, Average] = field(default_factory=dict)

    def take(self, rows: slice) -> "JobResult":
        """Return the results of some rows."""

        def by_sum(table: Any) -> Any:
            return None if table is None else table[:, rows]

        return replace(
            self,
            values=[None if value is None else value[rows] for value in self.values],
            paths=self.paths[rows],
            gradients=by_sum(self.gradients),
            amplitude_gradients=by_sum(self.amplitude_gradients),
            squared_errors={number: own[rows] for number, own in self.squared_errors.items()},
            averages={number: own.take(rows) for number, own in self.averages.items()},
        )


@dataclass
class Usage(StateSummary):
    """What some jobs cost. Work is added up over the states, and sizes are the largest."""

    gates: Work = field(default_factory=Work)
    readouts: Work = field(default_factory=Work)
    shard_bytes: int = 0
    host_bytes: int = 0
    active_ranks: int = 1
    seconds: float = 0.0
    sampling_seconds: float = 0.0
    # The time of each phase of the call, on the rank that waited least for the others.
    phases: dict[Phase, float] = field(default_factory=dict)

    def note_state(self, shard_bytes: int, ranks: int) -> None:
        """Count one more state, or batch of them, which keeps so many ranks busy."""
        self.shard_bytes = max(self.shard_bytes, shard_bytes)
        self.active_ranks = max(self.active_ranks, ranks)

    def add(self, other: "Usage") -> None:
        """Count another group's own rows too."""
        self.gates.add(other.gates)
        self.readouts.add(other.readouts)
        self.include(other)
        self.shard_bytes = max(self.shard_bytes, other.shard_bytes)
        self.host_bytes = max(self.host_bytes, other.host_bytes)
