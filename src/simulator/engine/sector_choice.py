"""Choosing between a sector and the dense methods.

A price counts the amplitudes that passes read and write, for one row of the job.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Evolve
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.methods import Choice, Resources, dense_choices
from simulator.engine.representations.sector.course import (
    Course,
    Derivatives,
    NoSector,
    find_course,
    gate_name,
)
from simulator.engine.representations.sector.ops import FLIP
from simulator.engine.rewrite.cones import Cone, cone_of
from simulator.engine.sampling import Exact, Shots
from simulator.engine.state.initial import FromSector
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.sector import MOST_WIRES
from simulator.errors import InputError


class _Device(NamedTuple):
    """The prices on one kind of device.

    Attributes:
        least_qubits: On fewer, a dense run is too quick for a search to cost it under 2%.
        fused_op: That of an op in a pass with others, for each amplitude.
        row, launch: What a sector's row costs the host, and each op that is a trip of its own.
    """

    least_qubits: int
    fused_op: float
    row: float
    launch: float


_CPU, _GPU = _Device(18, 0.1, 1e6, 1e3), _Device(24, 0.05, 1e8, 4e5)
# For each amplitude: an op that flips wires of both sides, and making and reading a state.
_DIRECT_OP, _STATE = 0.4, 2
# A dense pass reads about so many operators at once.
_OPERATORS_PER_PASS = 30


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


def choices_for(job: Job, resources: Resources) -> list[Choice]:
    """Choose a sector for a job, or else cut it into cones and choose for each. Collective."""
    wanted, device = resources.representation, _GPU if resources.traits.on_gpu else _CPU
    if wanted == "dense":
        return dense_choices(job, resources)
    cone = cone_of(job, job.program, dict(enumerate(job.readouts)))
    goes_on = isinstance(job.initial, FromSector)
    if wanted == "auto" and len(cone.held) < device.least_qubits and not goes_on:
        return dense_choices(job, resources)
    try:
        sector = _sector_choice(job, cone)
    except NoSector as reason:
        if wanted == "sector":
            raise InputError(
                f"this cannot run in a sector, because {reason}. Leave the representation at auto."
            ) from None
        obstacle = f"It has no sector of fixed particle numbers, because {reason}."
        return [replace(own, obstacle=obstacle) for own in dense_choices(job, resources)]
    if wanted == "sector":
        return [sector]
    if not resources.sector_fits(sector.largest.sector, cone.copies(job)):
        return dense_choices(job, resources)
    try:
        dense = dense_choices(job, resources)
    except InputError:
        return [sector]
    # Whoever asks for cuStateVec is to get it where it can serve.
    is_asked_for = resources.traits.name == "custatevec"
    is_cheaper = _dense_price(sector, dense, device) < _sector_price(sector, device)
    fits = (resources.fits(own.bits, own.cone.copies(job)) for own in dense)
    return dense if (is_cheaper or is_asked_for) and not goes_on and all(fits) else [sector]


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


def _sector_choice(job: Job, cone: Cone) -> SectorChoice:
    """Check every row, and return the choice. Raises `NoSector`."""
    for reason in _obstacles(job, cone):
        raise NoSector(reason)
    largest = max(_courses(job, cone), key=lambda course: course.sector.size)
    sampling = job.sampling if isinstance(job.sampling, Shots) else Exact()
    reason = f"it keeps to the sector with {largest.sector}"
    return SectorChoice(cone, Method.STATEVECTOR, sampling, reason, largest=largest)


def _courses(job: Job, cone: Cone) -> Iterator[Course]:
    for row in range(len(job.rows)):
        try:
            yield course_of(job, cone, job.rows.parameters[row : row + 1])
        except NoSector as reason:
            raise NoSector(f"in row {row} " * (row > 0) + str(reason)) from None


def _obstacles(job: Job, cone: Cone) -> Iterator[str]:
    """Yield what prevents a sector whatever the angles are."""
    program, gates = job.program, 0
    if not isinstance(program, StaticProgram):
        yield "it measures or resets qubits before its end, or branches on an input"
        return
    if program.prepared or (job.initial and not isinstance(job.initial, FromSector)):
        yield "it starts from dense amplitudes, and not from X gates"
    for operation in program.operations if program.noise_width else ():
        if isinstance(operation, GateSequence) and operation.channels:
            place = next(n for n, gate in enumerate(operation.gates) if gate.channel)
            yield f"{gate_name(operation, place, gates)} is noise"
        gates += len(operation)
    yield from (f"{own.needs_dense} takes a dense state" for own in job.readouts if own.needs_dense)
    if not 0 < len(cone.held) <= MOST_WIRES:
        yield f"it uses {len(cone.held):,} qubits, and a sector has 1 to {MOST_WIRES}"


def _dense_price(sector: SectorChoice, choices: Sequence[Choice], device: _Device) -> float:
    whole = max(1, sector.cone.program.gates)
    ops, operators = len(_flips(sector.largest)), _operators(sector) / _OPERATORS_PER_PASS
    total = 0.0
    for own in choices:
        share = 1 if own.reuses else own.cone.program.gates / whole
        passes = _STATE + operators + share * ops * device.fused_op + _series(sector)
        total += passes * own.paths * 2.0 ** min(own.bits, 512)
    return total


def _sector_price(choice: SectorChoice, device: _Device) -> float:
    layout, flips = choice.layout(1), _flips(choice.largest)
    on_rows, on_columns = (
        flips & np.uint64(sum(1 << wire for wire in side)) != 0
        for side in (layout.rows, layout.columns)
    )
    direct, operators = int((on_rows & on_columns).sum()), _operators(choice)
    fused = (len(flips) - direct) * device.fused_op
    passes = _STATE + operators + fused + direct * _DIRECT_OP + 2 * _series(choice)
    return passes * choice.amplitudes + direct * device.launch + (1 + operators / 10) * device.row


def _flips(course: Course) -> np.ndarray:
    """List the flips of its ops, as the wires were named in their own stretch."""
    listed = (own.ops.masks[:, FLIP] for own in course.stretches if own.ops is not None)
    return np.concatenate([np.zeros(0, np.uint64), *listed])


def _operators(choice: SectorChoice) -> int:
    return sum(len(own.summed) for own in choice.cone.readouts.values())


def _series(choice: SectorChoice) -> float:
    """Guess the passes that evolutions, ground states and long operators take."""
    readouts = choice.cone.readouts.values()
    evolutions = sum(isinstance(own.step, Evolve) for own in choice.largest.stretches)
    applied = sum(len(own.applied) for own in readouts)
    return 100 * (evolutions + applied) + sum(len(p) for own in readouts for p in own.summed) / 100
