"""Finding the sectors that the rows of a job keep to."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Evolve
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.methods import Choice
from simulator.engine.representations.sector.course import (
    Course,
    Derivatives,
    NoSector,
    find_course,
    gate_name,
)
from simulator.engine.rewrite.cones import Cone
from simulator.engine.sampling import Exact, Shots
from simulator.engine.state.initial import FromSector
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.sector import MOST_WIRES

_SERIES_PASSES, _TERMS_PER_PASS = 100, 100


@dataclass(frozen=True, eq=False)
class SectorChoice(Choice):
    """A whole job in sectors, one row at a time. `largest` is that of the most amplitudes."""

    largest: Course = field(kw_only=True)

    @cached_property
    def bits(self) -> int:
        return (self.amplitudes - 1).bit_length()

    @property
    def representation_name(self) -> str:
        return "sector"

    @property
    def amplitudes(self) -> int:
        return self.largest.sector.size

    def layout(self, ranks: int) -> Layout:
        return Layout.of(self.largest.sector, ranks, self.largest.widest)

    def ranks_per_state(self, ranks: int) -> int:
        return self.layout(ranks).dealing.working_ranks

    def shard_amplitudes(self, ranks: int) -> int:
        chunks, bits = self.layout(ranks).chunks
        return chunks << bits

    def shards(self, job: Job, ranks: int) -> int:
        """Bound the shards that a rank holds at once. An operator may bring in another rank's."""
        return self.cone.copies(job) + (ranks > 1 and bool(self.operators or self.series))

    @property
    def operators(self) -> int:
        """How many Pauli sums it reads, each in a pass of its own."""
        return sum(len(own.summed) for own in self.cone.readouts.values())

    @property
    def series(self) -> float:
        """A guess at the passes that evolutions, ground states and long operators take."""
        readouts = self.cone.readouts.values()
        evolutions = sum(isinstance(own.step, Evolve) for own in self.largest.stretches)
        applied = sum(len(own.applied) for own in readouts)
        terms = sum(len(paulis) for own in readouts for paulis in own.summed)
        return _SERIES_PASSES * (evolutions + applied) + terms / _TERMS_PER_PASS


def located(job: Job, reason: str, gate: int | None) -> str:
    """Add the place in the source of the gate that a reason names, if it has one."""
    origin_of = job.program.origin_of if isinstance(job.program, StaticProgram) else None
    origin = origin_of(gate) if origin_of and gate is not None else None
    return f"{reason} (see {origin})" if origin else reason


def course_of(job: Job, cone: Cone, angles: Angles) -> Course:
    """Find the course of the row with these angles. Raises `NoSector`."""
    assert isinstance(job.program, StaticProgram)
    start = job.initial.source.layout.sector if isinstance(job.initial, FromSector) else None
    applied = [own for readout in job.readouts for own in readout.applied]
    derivatives = None
    if job.gradient:
        observables = [own for readout in job.readouts for own in readout.summed]
        derivatives = Derivatives(job.gradient.columns(angles.shape[1]), observables)
    held = tuple(sorted(cone.held))
    return find_course(job.program.steps(angles), held, start, applied, derivatives)


def sector_choice(job: Job, cone: Cone) -> SectorChoice:
    """Check every row, and return the choice. Raises `NoSector`."""
    _require_suitable(job, cone)
    largest = max(_courses(job, cone), key=lambda course: course.sector.size)
    sampling = job.sampling if isinstance(job.sampling, Shots) else Exact()
    reason = f"it keeps to the sector with {largest.sector}"
    return SectorChoice(cone, Method.STATEVECTOR, sampling, reason, largest=largest)


def _courses(job: Job, cone: Cone) -> Iterator[Course]:
    for row in range(len(job.rows)):
        try:
            yield course_of(job, cone, job.rows.parameters[row : row + 1])
        except NoSector as reason:
            raise NoSector(f"in row {row} " * (row > 0) + str(reason), reason.gate) from None


def _require_suitable(job: Job, cone: Cone) -> None:
    """Raise `NoSector` for what prevents a sector whatever the angles are."""
    program, gates = job.program, 0
    if not isinstance(program, StaticProgram):
        raise NoSector("it measures or resets qubits before its end, or saves a result there")
    if program.prepared or (job.initial and not isinstance(job.initial, FromSector)):
        raise NoSector("it starts from dense amplitudes, and not from X gates")
    for operation in program.operations if program.noise_width else ():
        if isinstance(operation, GateSequence) and operation.channels:
            place = next(n for n, gate in enumerate(operation.gates) if gate.channel)
            raise NoSector(f"{gate_name(operation, place, gates)} is noise", gates + place)
        gates += len(operation)
    for readout in job.readouts:
        if readout.needs_dense:
            raise NoSector(f"{readout.needs_dense} takes a dense state")
    if not 0 < len(cone.held) <= MOST_WIRES:
        raise NoSector(f"it uses {len(cone.held):,} qubits, and a sector has 1 to {MOST_WIRES}")
