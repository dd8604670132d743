"""Joining the jobs of one call into rows of fewer jobs, and splitting their results again.

Every decision follows from what the jobs hold, so all ranks make the same ones.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import astuple, replace
from itertools import accumulate, chain, pairwise
from typing import NamedTuple, cast

import numpy as np

from simulator.caches import cached
from simulator.circuit.digest import digest
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.programs import StaticProgram
from simulator.distributed.calls import Digest
from simulator.engine.job import Gradient, Job, JobResult
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.sampled import Shadow
from simulator.engine.rewrite.alignment import Alignment, Outline, outline_of
from simulator.engine.rows import RowTable

# In gates times amplitudes: the fixed cost of a job, that of laying out and planning one of its
# gates, and that of making one gate's table for a row.
_JOB_COST, _GATE_COST, _TABLE_COST = 1 << 20, 1 << 11, 1 << 9
# Aligning programs has the fixed cost of this many jobs.
_ALIGNMENT_JOBS = 4
# A longer program is not examined, since a job's fixed cost is nothing beside its own.
_MOST_GATES = 1 << 14


class Coalesced(NamedTuple):
    """The jobs to run. For each, `members` has the numbers and the rows of those that it joins."""

    jobs: Sequence[Job]
    members: list[dict[int, slice]]

    def digest(self) -> Digest:
        return {"orders of circuits": digest([[*spans] for spans in self.members])}

    def split(self, results: Sequence[JobResult]) -> list[JobResult]:
        """Return the results of the original jobs, in their order."""
        found = {
            number: result.take(span) if len(spans) > 1 else result
            for spans, result in zip(self.members, results, strict=True)
            for number, span in spans.items()
        }
        return [found[number] for number in range(len(found))]


def coalesce(jobs: Sequence[Job]) -> Coalesced:
    """Join the jobs that have equal programs, and where it pays those with similar ones."""
    if len(jobs) < 2:
        return Coalesced(jobs, [{0: slice(None)} for _ in jobs])
    joined: dict[tuple[int, ...], Job] = {}
    for alike in _compatible(jobs):
        left = set(alike)
        for numbers, alignment in _alignments(jobs, alike):
            joined[*numbers] = _aligned([jobs[number] for number in numbers], alignment)
            left.difference_update(numbers)
        for numbers in _grouped(sorted(left), lambda number: _gates_key(jobs[number])):
            joined[*numbers] = _stacked([jobs[number] for number in numbers])
    order, members = sorted(joined), []
    for listed in order:
        ends = pairwise([0, *accumulate(len(jobs[number].rows) for number in listed)])
        members.append({number: slice(*end) for number, end in zip(listed, ends, strict=True)})
    return Coalesced([joined[listed] for listed in order], members)


def _grouped(numbers: Sequence[int], key: Callable[[int], Hashable]) -> Iterable[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for number in numbers:
        groups.setdefault(key(number) if len(numbers) > 1 else None, []).append(number)
    return groups.values()


def _compatible(jobs: Sequence[Job]) -> Iterator[list[int]]:
    """Group the jobs that differ at most in their operations and their rows."""
    for alike in _grouped(range(len(jobs)), lambda number: _frame_key(jobs[number], number)):
        # Readouts can be long, so those that several jobs share are hashed at most once.
        sharing = [*_grouped(alike, lambda number: (*map(id, jobs[number].readouts),))]
        keys = [_readouts_key(jobs[own[0]]) if sharing[1:] else None for own in sharing]
        for equal in _grouped(range(len(sharing)), keys.__getitem__):
            yield sorted(chain.from_iterable(sharing[place] for place in equal))


def _frame_key(job: Job, number: int) -> Hashable:
    """Return what jobs must share to be joined, besides their readouts."""
    if any(isinstance(readout, FinalState) for readout in job.readouts):
        return number
    program, rows = job.program, job.rows
    # Nothing tells for sure that two dynamic programs do the same.
    frame: Hashable = id(program)
    if isinstance(program, StaticProgram):
        prepared = program.prepared and digest(program.prepared)
        frame = program.qubits, repr(program.finish), program.snapshots, prepared
    start = digest(job.initial) if rows.amplitudes else id(job.initial)
    gradient = job.gradient and (astuple(replace(job.gradient, wanted=None)), _sums(rows))
    return frame, start, job.sampling, gradient


def _sums(rows: RowTable) -> int | None:
    return None if rows.cotangents is None else rows.cotangents.shape[1]


def _readouts_key(job: Job) -> Hashable:
    # The rows of a job share a shadow's random bases, which different shadows must not.
    return digest(job.readouts), *(id(own) for own in job.readouts if type(own) is Shadow)


def _gates_key(job: Job) -> Hashable:
    program = job.program
    return isinstance(program, StaticProgram) and tuple(own.key for own in program.operations)


def _alignments(jobs: Sequence[Job], numbers: list[int]) -> Iterator[tuple[list[int], Alignment]]:
    """Yield the sets of compatible jobs that are faster as rows of one aligned program."""
    first = jobs[numbers[0]]
    # Fused gates have other symbols than those that a gradient is wanted by.
    if len(numbers) <= _ALIGNMENT_JOBS or first.gradient:
        return
    sequences = {n: gates for n in numbers if (gates := _only_sequence(jobs[n])) is not None}
    if len(set(sequences.values())) <= _ALIGNMENT_JOBS:
        return
    outlines = {number: outline_of(gates) for number, gates in sequences.items()}
    held = frozenset(first.initial.held if first.initial else ()).union(
        *(readout.held for readout in first.readouts),
        *(step.touched for step in cast(StaticProgram, first.program).prepared),
    )

    def paying(group: list[int]) -> Alignment | None:
        own, rows = [outlines[n] for n in group], [len(jobs[n].rows) for n in group]
        alignment = Alignment(own)
        return alignment if _pays(alignment, own, rows, held) else None

    for group in _grouped([*outlines], lambda number: outlines[number].mandatory):
        if alignment := paying(group):
            yield group, alignment
            continue
        for twins in _grouped(group, lambda number: outlines[number].anchors):
            if _ALIGNMENT_JOBS < len(twins) < len(group) and (alignment := paying(twins)):
                yield twins, alignment


def _only_sequence(job: Job) -> GateSequence | None:
    match job.program:
        case StaticProgram(operations=[GateSequence() as gates]) if len(gates) <= _MOST_GATES:
            return gates
    return None


def _pays(
    alignment: Alignment, outlines: Sequence[Outline], rows: Sequence[int], held: frozenset[int]
) -> bool:
    """Tell whether all that the aligned program costs is less than preparing each of its own.

    Running those is counted as free, since their light cones may be far narrower.
    """
    distinct = {outline.key: len(outline.records) for outline in outlines}
    apart = len(distinct) * _JOB_COST + sum(distinct.values()) * _GATE_COST
    # With noise, a row may be a density matrix.
    bits = len(held | alignment.touched) * (1 + alignment.is_noisy)
    per_slot = _GATE_COST + sum(rows) * (_TABLE_COST + (1 << bits))
    fused = sum(count * len(own.records) for count, own in zip(rows, outlines, strict=True))
    return _ALIGNMENT_JOBS * _JOB_COST + len(alignment) * per_slot + fused * _TABLE_COST < apart


def _aligned(jobs: Sequence[Job], alignment: Alignment) -> Job:
    gates, angles = alignment.program([job.rows.parameters for job in jobs])
    program = _with_gates(cast(StaticProgram, jobs[0].program), gates)
    amplitudes = [vector for job in jobs for vector in job.rows.amplitudes]
    return replace(jobs[0], program=program, rows=RowTable(angles, amplitudes))


@cached(size=lambda program, *_: 2 * program.nbytes)
def _with_gates(program: StaticProgram, gates: GateSequence) -> StaticProgram:
    """Return a program with other gates. The same object again finds its light cones cached."""
    return replace(program, operations=(gates,), origin_of=None)


def _stacked(jobs: Sequence[Job]) -> Job:
    if len(jobs) == 1:
        return jobs[0]
    tables = [job.rows for job in jobs]
    cotangents = [own.cotangents for own in tables if own.cotangents is not None]
    rows = RowTable(
        np.concatenate([own.parameters for own in tables]),
        [vector for own in tables for vector in own.amplitudes],
        np.concatenate(cotangents) if cotangents else None,
    )
    return replace(jobs[0], rows=rows, gradient=_joint_gradient(jobs))


def _joint_gradient(jobs: Sequence[Job]) -> Gradient | None:
    """Ask for each derivative that any of some compatible jobs wants."""
    if (first := jobs[0].gradient) is None:
        return None
    symbols = jobs[0].rows.parameters.shape[1]
    columns = [job.gradient.columns(symbols) for job in jobs if job.gradient]
    return replace(first, wanted=np.unique(np.concatenate(columns)))
