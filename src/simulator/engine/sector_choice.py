"""Choosing between a sector and the dense methods.

A price counts the amplitudes that passes read and write, for one row of the job.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Evolve
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.methods import Choice, Resources, dense_choices
from simulator.engine.readout.exact import FinalState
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
from simulator.engine.state.sharded import rank_bits_for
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
# A rank's host has no room for more than 2^38 amplitudes, which are 4 TiB.
_MOST_HOST_BITS = 38
# A sector leaves this share of its own size for the slots of a dense copy that spills.
_SLOTS_SHARE = 1 / 4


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
        return self.cone.copies(job) + (ranks > 1 and bool(_operators(self) or _series(self)))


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
        obstacle = partial(_located, job, str(reason), reason.gate)
        if wanted == "sector":
            raise InputError(
                f"this cannot run in a sector, because {obstacle()}. Leave the representation at "
                "auto."
            ) from None
        return [replace(own, obstacle=obstacle) for own in dense_choices(job, resources)]
    if wanted == "sector":
        return [sector]
    try:
        dense = dense_choices(job, resources)
    except InputError:
        return [sector]

    def dense_fits() -> bool:
        return all(resources.fits(own.bits, own.cone.copies(job)) for own in dense)

    ranks = resources.ranks
    if not resources.has_room(sector.shard_amplitudes(ranks) * sector.shards(job, ranks), True):
        # If neither fits, the smaller is the one to refuse, and to give advice for.
        if (largest := max(own.amplitudes for own in dense)) <= sector.amplitudes or dense_fits():
            return dense
        return dense if resources.may_spill and largest <= ranks << _MOST_HOST_BITS else [sector]
    if _crowds_out_its_copy(sector, resources):
        return dense
    # Whoever asks for cuStateVec is to get it where it can serve.
    is_asked_for = resources.traits.name == "custatevec"
    is_cheaper = _dense_price(sector, dense, device) < _sector_price(sector, device)
    return dense if (is_cheaper or is_asked_for) and not goes_on and dense_fits() else [sector]


def _crowds_out_its_copy(choice: SectorChoice, resources: Resources) -> bool:
    """Tell whether a state that is kept would fit as a dense one, but not as both.

    Saving it, and going on from it with any gates, take both at once.
    """
    if not any(isinstance(own, FinalState) for own in choice.cone.readouts.values()):
        return False
    bits, ranks = len(choice.cone.held), resources.ranks
    dense = 1 << bits - rank_bits_for(bits, ranks, choice.cone.widest)
    # The copy is written from each rank's shard in turn.
    own = choice.shard_amplitudes(ranks) * min(ranks, 2)
    if resources.has_room(dense, False):
        return not resources.has_room(dense + own, False)
    could_spill = resources.may_spill and dense <= 1 << _MOST_HOST_BITS
    return could_spill and not resources.has_room(own + int(own * _SLOTS_SHARE), False)


def _located(job: Job, reason: str, gate: int | None) -> str:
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


def _sector_choice(job: Job, cone: Cone) -> SectorChoice:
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
