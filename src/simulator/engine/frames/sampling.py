"""Shots in a frame."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.caches import Cache
from simulator.circuit.digest import digest
from simulator.circuit.events import Apply
from simulator.circuit.masks import WORD_BITS
from simulator.circuit.parities import Words
from simulator.circuit.predicated import FALSE, TRUE, NoFrame, Parity
from simulator.circuit.programs import DynamicProgram, Program
from simulator.engine.frames.base import (
    Context,
    FrameChoice,
    reason_for,
    require_slots,
    search_work,
    state_fits,
    stepped_shares,
    stepping,
)
from simulator.engine.job import Job, JobResult, Method
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Resources, device_of
from simulator.engine.paths.records import PathRecords
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.readout.base import SampledBits
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.sampled import Measurements, Samples
from simulator.engine.representations.frame.costs import model_of
from simulator.engine.representations.frame.shots import ShotTaker
from simulator.engine.representations.frame.stepping import Stepper
from simulator.engine.representations.frame.writing import SAVES_EARLY, FrameWriter
from simulator.engine.rewrite.cones import Cone
from simulator.engine.sampling import Shots
from simulator.engine.shares import least_seconds, share_count
from simulator.engine.state.bookmark import NO_BOOKMARK
from simulator.stopwatch import Phase

# Shots that take less than this are not worth a second plan.
_QUICK_SECONDS = 5e-3
# Joining the ranks' shots, or a front end's reading them, makes a second copy.
_COPIES = 2
# What a plan's key keeps alive for each gate of its program.
_GATE_BYTES = 500
# A rank needs so many shots at a time to keep its threads busy.
_LEAST_SHARE = 32


class _Written:
    """One row's program and readout as a frame's circuit, and its plans.

    The outputs are the program's classical bits, and from the next whole word on the samples.

    Attributes:
        is_joint: Its shots have outcomes that other readouts' shots would have to share.
        decoding: Gives the outputs from those of its plans, if they differ.
    """

    def __init__(self, program: Program, row: NDArray[Any], readout: Samples, work: int) -> None:
        writer, is_own = FrameWriter(program.qubits), isinstance(readout, Measurements)
        end = writer.follow(program, row, is_own)
        if writer.snapshot:
            raise NoFrame(SAVES_EARLY)
        self.bits = len(end.finish.bits)
        self.words = max(1, -(-self.bits // WORD_BITS))
        outputs = [FALSE] * (WORD_BITS * self.words)
        if isinstance(readout, Measurements):
            outputs[: self.bits] = writer.classical_bits(end)
            checks = readout.postselected
            for bits, constant in zip(checks.bits, checks.constants, strict=True):
                writer.circuit.add_check(
                    [*_sum([outputs[bit] for bit in bits] + [TRUE] * constant)]
                )
        else:
            for bit, serial in end.finish.serials.items():
                outputs[bit] = writer.outcome(serial) if serial in writer.reported else FALSE
            if readout.basis:
                writer.add(Apply(readout.basis))
            outputs += map(writer.measure, readout.qubits or ())
        self.is_joint = bool(writer.reported or writer.postselects)
        self.postselects = writer.postselects
        self.decoding = writer.set_outputs(outputs)
        writer.circuit.simplify()
        self._reduction = writer.reduced()
        self.narrowest = self._reduction.narrowest_plan(work)

    @cached_property
    def in_order(self) -> _core.FramePlan:
        return self._reduction.plan_in_order()


def _sum(parities: list[Parity]) -> Parity:
    total: set[int] = set()
    for own in parities:
        total ^= own
    return Parity(total)


_written = Cache[Hashable, _Written](oversized=1)


class Draw(NamedTuple):
    """How a row's shots for one readout are taken: each whole in the passes, or by a `Stepper`."""

    written: _Written
    plan: _core.FramePlan
    passes: _core.FramePasses | None
    seconds: float
    is_whole: bool
    fits: bool


@dataclass(frozen=True)
class _Planner:
    job: Job
    readouts: dict[int, Samples]
    resources: Resources
    work: int

    def draws(self, row: int) -> Iterator[Draw]:
        """Plan a row's shots for each readout. Collective. Raises `NoFrame`."""
        program, parameters = self.job.program, self.job.rows.parameters[row : row + 1]
        # A loaded circuit makes a new dynamic program for each call, but has one recorder.
        source = (isinstance(program, DynamicProgram) and program.record) or program
        for readout in self.readouts.values():
            key = source, repr(parameters.tolist()), digest(readout), self.work
            if (written := _written.get(key)) is None:
                written = _Written(program, parameters, readout, self.work)
                size = 4 * written.narrowest.nbytes + _GATE_BYTES * program.size
                _written.put(key, written, size)
            if written.is_joint and len(self.readouts) > 1:
                raise NoFrame("its outcomes are read beside samples in several bases")
            if written.postselects and cast(Shots, self.job.sampling).fill:
                raise NoFrame("the shots that postselection rejects are to be filled up")
            yield self._cheapest(written)

    def _cheapest(self, written: _Written) -> Draw:
        resources, shots = self.resources, self.job.sampling.count or 0
        model, plan = model_of(resources.traits), require_slots(written.narrowest)
        passes = model.passes(plan)
        # No state can be saved in the middle of a whole shot.
        is_short = model.seconds_per_shot(plan, passes) <= resources.longest_step
        if not passes.needs_state or (is_short and resources.has_room(1 << plan.qubits, True)):
            in_turn = -(-shots // resources.ranks) / device_of(resources.traits).threads
            best = Draw(
                written, plan, passes, in_turn * model.seconds_per_shot(plan, passes), True, True
            )
        else:
            best = Draw(
                written,
                *stepping(plan, shots, resources, False),
                False,
                state_fits(plan, resources),
            )
        if best.seconds < _QUICK_SECONDS or not plan.cost or not written.in_order.measures_last:
            return best
        if (shared := stepping(written.in_order, shots, resources, True)).seconds >= best.seconds:
            return best
        fits = state_fits(shared.plan, resources)
        is_better = fits or (not best.fits and shared.plan.qubits <= plan.qubits)
        return Draw(written, *shared, False, fits) if is_better else best


@dataclass(frozen=True, eq=False, kw_only=True)
class ShotsInFrame(FrameChoice):
    """Shots, planned for each row by its own values. `widest` has the most active qubits."""

    planner: _Planner
    widest: Draw
    takes_rows_apart = True

    @property
    def takes_all_ranks(self) -> bool:
        return self.widest.is_whole

    def ranks_per_state(self, ranks: int) -> int:
        return 1 if self.widest.is_whole else super().ranks_per_state(ranks)

    def require_room(self, job: Job, machine: Machine) -> None:
        shots = len(job.rows) * (self.sampling.count or 0)
        size = _COPIES * 8 * self.widest.plan.output_words * shots * len(self.planner.readouts)
        machine.require_host(size, f"keeping {shots:,} shots")

    def run(self, job: Job, context: Context, progress: Progress | None) -> JobResult:
        (row,), readouts = context.rows, self.planner.readouts
        result, share = JobResult([None] * len(job.readouts), []), 1 / len(readouts)
        with Phase.PLANNING:
            draws = [*replace(self.planner, resources=context.resources).draws(row)]
        for place, ((number, readout), draw) in enumerate(
            zip(readouts.items(), draws, strict=True)
        ):
            words = _take(draw, place, context, part_of(progress, share * place, share))
            if decoding := draw.written.decoding:
                words = decoding.of(words)
            if number >= 0:
                result.values[number] = [_samples(words[:, draw.written.words :], readout)]
        bits = np.ascontiguousarray(words[:, : draw.written.words])
        result.paths.append([PathRecords.of_shots(bits, draw.written.bits)])
        return result


def _take(draw: Draw, place: int, context: Context, progress: Progress | None) -> Words:
    """Return the outputs of the shots that are kept, for the readout at some place."""
    machine, usage, shots = context.machine, context.usage, len(context.shots)
    if draw.is_whole and draw.passes:
        taker = ShotTaker(machine, draw.plan, draw.passes)
        seed = int(np.random.default_rng([*context.row_seed, place, 2]).integers(1 << 63))
        words = taker.take(context.shots, seed, progress)
        usage.gates.passes += draw.passes.count * (context.shots.start == 0)
        usage.note_state(taker.shard_bytes, min(shots, machine.world.size))
        return words
    stepper, done = Stepper(draw.plan, draw.passes), 0
    words, is_kept = np.zeros((shots, draw.plan.output_words), np.uint64), np.zeros(shots, bool)
    bookmark = NO_BOOKMARK if place else context.bookmark()
    for found in stepper.take(shots, machine, context.rng, usage.gates, bookmark):
        words[found.shots], is_kept[found.shots] = found.rows[:, : words.shape[1]], found.is_kept
        if progress:
            progress((done := done + len(found.shots)) / shots)
    usage.note_state(stepper.shard_bytes, stepper.ranks)
    return words[is_kept]


def _samples(words: Words, readout: Samples) -> SampledBits:
    if not words.shape[1]:
        return SampledBits(np.broadcast_to(np.uint64(0), len(words)), ())
    if words.shape[1] == 1:
        return SampledBits(words[:, 0].copy(), readout.qubits or ())
    indices = [int.from_bytes(row.tobytes(), "little") for row in words]
    return SampledBits(np.array(indices, object), readout.qubits or ())


def _shares(draw: Draw, shots: int, resources: Resources) -> int:
    if not draw.is_whole:
        return stepped_shares(draw.plan, shots, resources)
    least, most = least_seconds(resources.traits.on_gpu), shots // (_LEAST_SHARE * resources.ranks)
    return share_count(most, least, lambda own: draw.seconds * own / max(1, most))


def shots_in_frame(job: Job, resources: Resources, rival_seconds: float) -> ShotsInFrame:
    """Plan a job's shots, or only its first rows if those are slower than a rival. Collective."""
    readouts = {n: own for n, own in enumerate(job.readouts) if isinstance(own, Samples)}
    others = [own for own in job.readouts if not isinstance(own, Samples)]
    if any(type(own) is not FinalState or own.required or not readouts for own in others):
        raise NoFrame("it reads more of the state than samples")
    # With no readout, the results are the outcomes of mid-circuit measurements.
    planner = _Planner(job, readouts or {-1: Samples(())}, resources, search_work(rival_seconds))
    widest, seconds, fits = None, 0.0, True
    shots = shares = job.sampling.count or 1
    for row in range(len(job.rows)):
        for draw in planner.draws(row):
            widest = draw if not widest or draw.plan.qubits > widest.plan.qubits else widest
            seconds, fits = seconds + draw.seconds, fits and draw.fits
            shares = min(shares, _shares(draw, shots, resources))
        if seconds >= rival_seconds * (row + 1):
            seconds = math.inf
            break
    assert widest
    return ShotsInFrame(
        Cone.whole(job),
        Method.TRAJECTORIES if job.program.noise_width else Method.STATEVECTOR,
        job.sampling,
        reason_for(widest.plan.qubits),
        qubits=widest.plan.qubits,
        seconds=seconds / (row + 1),
        fits=fits,
        shares=shares,
        paths=shares,
        planner=planner,
        widest=widest,
    )
