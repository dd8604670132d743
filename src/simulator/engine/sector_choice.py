"""Choosing between a sector and the dense methods.

A price counts the amplitudes that passes read and write, for one row of the job.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from simulator.backends.models import Traits
from simulator.engine.dense_choice import dense_choices
from simulator.engine.job import Job, Method
from simulator.engine.methods import Choice, Resources
from simulator.engine.readout.exact import FinalState
from simulator.engine.representations.sector.counting import count_course
from simulator.engine.representations.sector.course import (
    Course,
    NoSector,
)
from simulator.engine.rewrite.cones import Cone, cone_of
from simulator.engine.sector_search import SectorChoice, located, sector_choice
from simulator.engine.state.initial import FromSector
from simulator.engine.state.sharded import rank_bits_for
from simulator.errors import InputError


class _Device(NamedTuple):
    """The prices on one kind of device.

    Attributes:
        least_qubits: On fewer, a dense run is always quick.
        least_work: Below so many amplitudes times gates, a search would cost a dense run over 2%.
        dense_op: That of an op in a dense pass, for each amplitude.
        row, launch: What a sector's row costs the host, and each of its passes.
    """

    least_qubits: int
    least_work: float
    dense_op: float
    row: float
    launch: float


_CPU, _GPU = _Device(18, 2**30, 0.15, 1e6, 1e3), _Device(24, 2**38, 0.035, 1e8, 4e5)
# Making and reading a state, in passes and in gates, and a series or a ground state in gates.
_STATE, _STATE_GATES, _SERIES_GATES = 2, 100, 10_000
# A dense pass reads about so many operators at once.
_OPERATORS_PER_PASS = 30
# A rank's host has no room for more than 2^38 amplitudes, which are 4 TiB.
_MOST_HOST_BITS = 38
# A sector leaves this share of its own size for the slots of a dense copy that spills.
_SLOTS_SHARE = 1 / 4


def sector_or(
    job: Job, resources: Resources, otherwise: Callable[[], list[Choice]]
) -> list[Choice]:
    """Choose between a job's sector and its cones, or if it has none `otherwise`. Collective."""
    wanted, device = resources.representation, _GPU if resources.traits.on_gpu else _CPU
    if wanted == "dense":
        return otherwise()
    cone = cone_of(job, job.program, dict(enumerate(job.readouts)))
    goes_on = isinstance(job.initial, FromSector)
    if wanted == "auto" and not (goes_on or _is_worth_a_search(job, cone, resources, device)):
        return otherwise()
    try:
        sector = sector_choice(job, cone)
    except NoSector as reason:
        obstacle = partial(located, job, str(reason), reason.gate)
        if wanted == "sector":
            raise InputError(
                f"this cannot run in a sector, because {obstacle()}. Leave the representation at "
                "auto."
            ) from None
        return [replace(own, obstacle=obstacle) for own in otherwise()]
    if wanted == "sector":
        return [sector]
    ranks = resources.ranks
    has_room = resources.has_room(sector.shard_amplitudes(ranks) * sector.shards(job, ranks), True)
    is_welcome = has_room and not _crowds_out_its_copy(sector, resources)

    def is_better_than(dense: Sequence[Choice]) -> bool:
        # Whoever asks for cuStateVec is to get it where it can serve.
        if goes_on or resources.traits.name == "custatevec":
            return goes_on
        price = _dense_price(sector, dense, device)
        return _sector_price(sector, resources.traits, price) <= price

    # Light cones take long to find, and gain nothing if a term spans the state.
    whole = Choice(cone, Method.STATEVECTOR, sector.sampling, "")
    if is_welcome and _has_a_spanning_word(sector) and is_better_than([whole]):
        return [sector]
    try:
        dense = dense_choices(job, resources)
    except InputError:
        return [sector]
    if has_room and (not is_welcome or is_better_than(dense)):
        return [sector] if is_welcome else dense
    if all(resources.fits(own.bits, own.cone.copies(job)) for own in dense):
        return dense
    # If neither fits, the smaller is the one to refuse, and to give advice for.
    largest = max(dense, key=lambda own: own.amplitudes)
    is_smaller = largest.amplitudes <= sector.amplitudes
    return dense if not has_room and (is_smaller or spills(largest, resources)) else [sector]


def spills(dense: Choice, resources: Resources) -> bool:
    """Tell whether a dense state could be kept in host memory."""
    return resources.may_spill and dense.amplitudes <= resources.ranks << _MOST_HOST_BITS


def sector_seconds(choice: SectorChoice, resources: Resources) -> float:
    """Model a row's time, from a bound on its price."""
    device = _GPU if resources.traits.on_gpu else _CPU
    return (
        _sector_price(choice, resources.traits, math.inf) / device.dense_op / resources.speed(True)
    )


def _is_worth_a_search(job: Job, cone: Cone, resources: Resources, device: _Device) -> bool:
    if (qubits := len(cone.held)) < device.least_qubits:
        return False
    series = job.program.scratch or any(own.applied for own in job.readouts)
    terms = sum(len(paulis) for own in job.readouts for paulis in own.summed)
    gates = _STATE_GATES + job.program.gates + terms + _SERIES_GATES * bool(series)
    if len(job.rows) * gates << qubits >= device.least_work:
        return True
    # Measuring memory costs as much as a search, so a small state is taken to fit.
    copies = cone.copies(job)
    return copies << qubits > resources.ample_amplitudes and not resources.fits(qubits, copies)


def _has_a_spanning_word(choice: SectorChoice) -> bool:
    held = choice.largest.sector.held
    sums = (own.within(held) for one in choice.cone.readouts.values() for own in one.summed)
    return any(np.bitwise_count(own.x | own.z).max(initial=0) >= len(held) - 1 for own in sums)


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


def _dense_price(sector: SectorChoice, choices: Sequence[Choice], device: _Device) -> float:
    whole = max(1, sector.cone.program.gates)
    ops, operators = _ops(sector.largest), sector.operators / _OPERATORS_PER_PASS
    total = 0.0
    for own in choices:
        share = 1 if own.reuses else own.cone.program.gates / whole
        passes = _STATE + operators + share * ops * device.dense_op + sector.series
        total += passes * own.paths * 2.0 ** min(own.bits, 512)
    return total


def _sector_price(choice: SectorChoice, traits: Traits, enough: float) -> float:
    """Price its plan, or only bound that if the bound is no more than `enough`."""
    device, operators = _GPU if traits.on_gpu else _CPU, choice.operators

    def price(cost: float, passes: int) -> float:
        every = _STATE + operators + cost + 2 * choice.series
        return (
            every * choice.amplitudes + passes * device.launch + (1 + operators / 10) * device.row
        )

    ops = _ops(choice.largest)
    if (bound := price(ops * traits.sector_model.direct_cost, ops)) <= enough:
        return bound
    work, traffic = count_course(choice.largest, choice.layout(1), traits, 0, 1)
    return price(traffic.memory / 2, work.passes)


def _ops(course: Course) -> int:
    return sum(len(own.ops.masks) for own in course.stretches if own.ops is not None)
