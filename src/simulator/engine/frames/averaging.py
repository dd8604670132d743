"""Expectation values in a frame, averaged over errors and outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.events import Finish
from simulator.circuit.predicated import NoFrame
from simulator.engine.frames.base import (
    Context,
    FrameChoice,
    Stepping,
    reason_for,
    require_slots,
    search_work,
    state_fits,
    stepped_shares,
    stepping,
)
from simulator.engine.job import Job, JobResult, Method
from simulator.engine.methods import Resources
from simulator.engine.paths.averaging import Average
from simulator.engine.paths.records import PathRecords
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.operators import Expectations
from simulator.engine.representations.frame.stepping import Stepper
from simulator.engine.representations.frame.writing import FrameWriter
from simulator.engine.rewrite.cones import Cone
from simulator.engine.sampling import Exact, Trajectories

# Terms go through so many operations in a second. They take at most so long, and so much memory.
_TERM_SPEED, _MOST_SECONDS, _MOST_BYTES = 1e8, 30, 64 << 20
# Each derivative by a shift rule takes about so many rows.
_SHIFTS = 2
# Each is drawn, however rare its errors.
_MOST_TRAJECTORIES = 2**32


def _written(job: Job, row: int, readouts: Sequence[Expectations]) -> FrameWriter:
    writer = FrameWriter(job.program.qubits)
    writer.follow(job.program, job.rows.parameters[row : row + 1], False)
    if writer.reported or writer.postselects:
        raise NoFrame("it takes exact statistics of outcomes, or postselects them, with no shots")
    for own in readouts:
        writer.observe(own.paulis)
    writer.circuit.simplify()
    return writer


def _runs(job: Job) -> int:
    """Return how many rows stand for each of a job's own."""
    wanted = job.gradient.columns(job.rows.parameters.shape[1]) if job.gradient else ()
    return 1 + _SHIFTS * len(wanted)


def _sums(readouts: Sequence[Expectations], by_word: Reals) -> list[Reals]:
    """Turn the words' values, (rows, words), into each readout's results."""
    results, first = [], 0
    for own in readouts:
        terms = by_word[:, first : (first := first + len(own.paulis))] * own.paulis.coefficients
        results.append(np.zeros((len(by_word), own.count)))
        np.add.at(results[-1].T, own.owners, terms.real.T)
    return results


def _one_path(rows: int) -> list[list[PathRecords]]:
    return [[PathRecords(Finish((), {}), np.zeros((1, 0), np.uint8), np.ones(1))]] * rows


@dataclass(frozen=True, eq=False, kw_only=True)
class PropagatedInFrame(FrameChoice):
    """Exact values that are known already, since trying is the only way to learn their cost."""

    values: list[Reals]
    terms: int

    @property
    def amplitudes(self) -> int:
        return self.terms

    def ranks_per_state(self, ranks: int) -> int:
        return 1

    def run(self, job: Job, context: Context, progress: Progress | None) -> JobResult:
        return JobResult([*self.values], _one_path(len(job.rows)))


def propagated(
    job: Job, readouts: Sequence[Expectations], most_seconds: float
) -> PropagatedInFrame:
    """Carry the words back through each row, within so much time for each. Raises `NoFrame`."""
    rows, terms, work = list[list[float]](), 1, 0.0
    most_work = min(most_seconds, _MOST_SECONDS) * _TERM_SPEED
    for row in range(len(job.rows)):
        if not (found := _written(job, row, readouts).circuit.propagate(most_work, _MOST_BYTES)):
            raise NoFrame("its rotations turn an observable into too many Pauli words")
        rows.append(found[0])
        terms, work = max(terms, found[1]), max(work, found[2])
    return PropagatedInFrame(
        Cone.whole(job),
        Method.DENSITY_MATRIX if job.program.noise_width else Method.STATEVECTOR,
        Exact(),
        f"an observable becomes at most {terms:,} Pauli words",
        by_shifts=bool(job.gradient),
        qubits=(terms - 1).bit_length(),
        seconds=work / _TERM_SPEED * _runs(job),
        fits=True,
        values=_sums(readouts, np.array(rows).reshape(len(rows), -1)),
        terms=terms,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class SteppedInFrame(FrameChoice):
    """Values of each row's states: of its trajectories, or if it is exact of its only one."""

    readouts: Sequence[Expectations]
    rows: Sequence[Stepping]

    takes_rows_apart = True

    def run(self, job: Job, context: Context, progress: Progress | None) -> JobResult:
        by_row = []
        for done, row in enumerate(context.rows, 1):
            by_row.append(self._averages(Stepper(*self.rows[row][:2]), context))
            if progress:
                progress(done / len(context.rows))
        averages = [
            Average(*map(np.concatenate, zip(*own, strict=True)))
            for own in zip(*by_row, strict=True)
        ]
        values = [own.mean for own in averages]
        return JobResult(values, _one_path(len(by_row)), averages=dict(enumerate(averages)))

    def _averages(self, stepper: Stepper, context: Context) -> list[Average]:
        machine, usage, shots = context.machine, context.usage, len(context.shots)
        words, averages = sum(len(own.paulis) for own in self.readouts), list[Average]()
        for found in stepper.take(shots, machine, context.rng, usage.gates, context.bookmark()):
            by_word, ones = np.zeros((len(found.shots), words)), np.ones(len(found.shots))
            by_word[:, [step.number for step in stepper.observables]] = found.values
            owners = np.zeros(len(ones), np.intp)
            own = [Average.of(s, ones, owners, 1, True) for s in _sums(self.readouts, by_word)]
            averages = [*map(Average.merged, averages, own)] if averages else own
        usage.note_state(stepper.shard_bytes, stepper.ranks)
        return averages


def stepped_in_frame(
    job: Job,
    readouts: Sequence[Expectations],
    count: int | None,
    resources: Resources,
    rival_seconds: float,
) -> SteppedInFrame:
    """Plan so many trajectories of each row, or its only state. Collective. Raises `NoFrame`."""
    if count and count > _MOST_TRAJECTORIES:
        raise NoFrame(f"{count:,} trajectories could never end")
    rows = []
    for row in range(len(job.rows)):
        reduction, is_static = _written(job, row, readouts).reduced(), not job.program.may_branch
        plan = (
            reduction.plan_in_order()
            if is_static
            else reduction.narrowest_plan(search_work(rival_seconds))
        )
        rows.append(stepping(require_slots(plan), count or 1, resources, is_static))
    widest = max((own.plan for own in rows), key=lambda plan: plan.qubits)
    shares = stepped_shares(widest, count or 1, resources)
    return SteppedInFrame(
        Cone.whole(job),
        Method.TRAJECTORIES if count else Method.STATEVECTOR,
        Trajectories(count) if count else Exact(),
        reason_for(widest.qubits),
        by_shifts=bool(job.gradient),
        qubits=widest.qubits,
        seconds=sum(own.seconds for own in rows) / len(rows) * _runs(job),
        fits=state_fits(widest, resources),
        shares=shares,
        paths=shares,
        readouts=readouts,
        rows=rows,
    )
