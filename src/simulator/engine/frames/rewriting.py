"""Exact values of a static program with no noise, as a job on the frame's active qubits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from simulator import _core
from simulator.circuit.arrays import Places, Reals
from simulator.circuit.events import Finish
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.programs import StaticProgram
from simulator.engine.frames.base import (
    Context,
    FrameChoice,
    dense_seconds,
    reason_for,
    require_slots,
    state_fits,
)
from simulator.engine.job import Gradient, Job, JobResult, Method
from simulator.engine.methods import ADJOINT_RUNS, Resources
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.readout.operators import Expectations
from simulator.engine.representations.frame.gates import gates_of, signs_at, steps_of
from simulator.engine.representations.frame.shots import started_rows
from simulator.engine.representations.frame.writing import FrameWriter
from simulator.engine.rewrite.cones import Cone
from simulator.engine.rows import RowTable
from simulator.engine.sampling import Exact


class _Part(NamedTuple):
    """Rows that one plan serves."""

    span: slice
    plan: _core.FramePlan


class _Rewritten:
    """Some rows as rotations. Each angle is a factor, or that times one of the job's symbols."""

    def __init__(self, job: Job, readouts: Sequence[Expectations], part: _Part) -> None:
        steps, rows = steps_of(part.plan), job.rows.take(part.span)
        signs = signs_at(next(started_rows(part.plan, 0, 1)), steps)[0]
        rotations = [step for step in steps if step.kind == "rotation"]
        factors = signs[: len(rotations)] * [step.angle for step in rotations]
        symbols = np.array([step.number for step in rotations], np.intp)
        padded = np.hstack([rows.parameters.astype(float), np.ones((len(rows), 1))])
        wanted = job.gradient.columns(rows.parameters.shape[1]) if job.gradient else ()
        self._wanted: Places = np.flatnonzero(np.isin(symbols, wanted))
        self._symbols, self._factors = symbols[self._wanted], factors[self._wanted]
        # A word that flips a qubit which is not active has the value 0, and no step.
        words = {
            s.number: (s.x, s.z, sign)
            for s, sign in zip(steps, signs, strict=True)
            if s.kind == "observable"
        }
        gradient = job.gradient and Gradient(
            int(self._wanted.min(initial=len(rotations))),
            False,
            job.gradient.with_values,
            self._wanted,
        )
        self.job = Job(
            StaticProgram(max(1, part.plan.qubits), (gates_of(rotations),), Finish((), {})),
            RowTable(padded[:, symbols] * factors, (), rows.cotangents),
            [*_on_slots(readouts, words)],
            gradient=gradient,
        )

    def add_gradients(self, by_symbol: Reals, by_rotation: Reals) -> None:
        np.add.at(by_symbol.T, self._symbols, (by_rotation[..., self._wanted] * self._factors).T)


def _on_slots(
    readouts: Sequence[Expectations], words: dict[int, tuple[int, int, float]]
) -> Iterator[Expectations]:
    first = 0
    for own in readouts:
        kept = [term for term in range(len(own.paulis)) if first + term in words]
        x, z, signs = (
            zip(*(words[first + term] for term in kept), strict=True) if kept else [()] * 3
        )
        paulis = PauliSum(x, z, own.paulis.coefficients[kept] * signs)
        yield replace(own, paulis=paulis, owners=own.owners[kept])
        first += len(own.paulis)


@dataclass(frozen=True, eq=False, kw_only=True)
class RotationsInFrame(FrameChoice):
    """The dense engine runs the rotations, so sweeps, ranks and adjoint gradients are its own."""

    readouts: Sequence[Expectations]
    parts: Sequence[_Part]

    def run(self, job: Job, context: Context, progress: Progress | None) -> JobResult:
        rows = len(job.rows)
        whole = JobResult([np.zeros((rows, own.count)) for own in self.readouts], [[]] * rows)
        if job.gradient:
            whole.gradients = np.zeros((job.sums, *job.rows.parameters.shape))
        for done, part in enumerate(self.parts):
            rewritten, share = _Rewritten(job, self.readouts, part), 1 / len(self.parts)
            found = context.run_dense(rewritten.job, part_of(progress, done * share, share))
            whole.include(found)
            whole.paths[part.span] = found.paths
            for table, values in zip(whole.values, found.values, strict=True):
                table[part.span] = 0 if values is None else values
            if whole.gradients is not None and found.gradients is not None:
                rewritten.add_gradients(whole.gradients[:, part.span], found.gradients)
        return whole


def rotations_in_frame(
    job: Job, readouts: Sequence[Expectations], resources: Resources
) -> RotationsInFrame:
    """Plan all rows at once, or else each by its own values. Collective. Raises `NoFrame`."""
    table, copies = job.rows.parameters, 1 + bool(job.gradient)
    wanted = {*job.gradient.columns(table.shape[1]).tolist()} if job.gradient else set()
    varying = {*np.flatnonzero((table != table[0]).any(axis=0)).tolist()}

    def part(span: slice, open_symbols: set[int]) -> _Part:
        writer = FrameWriter(job.program.qubits, open_symbols)
        writer.follow(job.program, table[span][:1], False)
        for own in readouts:
            writer.observe(own.paulis)
        writer.circuit.simplify()
        return _Part(span, writer.reduced().plan_in_order())

    parts = [part(slice(0, len(table)), wanted | varying)]
    if varying - wanted and not state_fits(parts[0].plan, resources, copies):
        first = part(slice(0, 1), wanted)
        if first.plan.qubits < parts[0].plan.qubits:
            parts = [first, *(part(slice(n, n + 1), wanted) for n in range(1, len(table)))]
    widest = require_slots(max((own.plan for own in parts), key=lambda plan: plan.qubits))
    return RotationsInFrame(
        Cone.whole(job),
        Method.STATEVECTOR,
        Exact(),
        reason_for(widest.qubits),
        qubits=widest.qubits,
        seconds=dense_seconds(widest, 1, resources) * (1 + ADJOINT_RUNS * bool(job.gradient)),
        fits=state_fits(widest, resources, copies),
        readouts=readouts,
        parts=parts,
    )
