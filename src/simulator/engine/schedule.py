"""Cutting jobs into batches of rows, and deciding whether ranks share states or share out rows."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from simulator.circuit.events import Evolve
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.snapshots import Snapshots
from simulator.engine.representations.sharded import Shape
from simulator.engine.rows import RowTable
from simulator.engine.sector_search import SectorChoice
from simulator.engine.state.initial import InitialState
from simulator.engine.state.sharded import rank_bits_for

# Beyond this a batch keeps the device busy anyway, and more rows would only take memory. The
# entries of its gates are held to the same number as its amplitudes.
_BATCH_AMPLITUDES = 1 << 24
_BATCH_ROWS = 1024
# Rows that may branch take this share of a batch, which leaves their paths room to multiply.
_BRANCHING_SHARE = 16
# Splitting a state of no more qubits than this over ranks makes it no faster.
_UNSPLIT_QUBITS = 18
# A larger one runs this much slower than its ranks would on states of their own.
_SPLIT_PENALTY = 2


@dataclass(frozen=True, eq=False)
class Batch:
    """The rows in `span` of one cone of job number `number`, which run together.

    `shots` are those of each row, or a share of them if ranks share out its paths.
    """

    number: int
    job: Job
    choice: Choice
    span: slice
    shots: int | None

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)

    @cached_property
    def rows(self) -> RowTable:
        """Its rows, with the parameters of the cone's program."""
        rows, columns = self.job.rows, self.choice.cone.columns
        rows = rows if self.size == len(rows) else rows.take(self.span)
        return rows if columns is None else replace(rows, parameters=rows.parameters[:, columns])

    @property
    def initial(self) -> InitialState | None:
        return self.job.initial and self.job.initial.with_rows(self.rows.amplitudes)

    @property
    def shape(self) -> Shape:
        cone = self.choice.cone
        return Shape(cone.program.qubits, cone.held, cone.widest, self.size, cone.copies(self.job))

    @property
    def cost(self) -> int:
        return self.size * _path_cost(self.choice) * min(self.choice.paths, self.shots or 1)


class Schedule(NamedTuple):
    """The batches that all ranks run together, or if `dealt` the batches of each rank."""

    batches: list[list[Batch]]
    dealt: bool


def schedule(machine: Machine, jobs: Sequence[Job], choices: Sequence[list[Choice]]) -> Schedule:
    """Plan the batches of some jobs. Collective, and the same on every rank."""
    ranks = machine.world.size
    for job, own in zip(jobs, choices, strict=True):
        for choice in own:
            _require_feasible_times(job, choice)
    if ranks > 1 and _should_deal(machine, jobs, choices) and (replicas := _replicated(jobs)):
        shares: list[list[Batch]] = [[] for _ in range(ranks)]
        loads = [(0, rank) for rank in range(ranks)]
        batches = _batches(machine, replicas, choices, ranks)
        for batch in sorted(batches, key=lambda batch: -batch.cost):
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + batch.cost, rank))
            shares[rank].append(batch)
        return Schedule(shares, dealt=True)
    for job, own in zip(jobs, choices, strict=True) if ranks > 1 else ():
        if isinstance(own[0], SectorChoice):
            continue
        widest = max(choice.cone.widest for choice in own)
        bits = max(choice.representation.index_bits(job.program.qubits) for choice in own)
        machine.warn_of_idle_ranks(rank_bits_for(bits, ranks, widest))
    return Schedule([_batches(machine, jobs, choices, 1)], dealt=False)


def _require_feasible_times(job: Job, choice: Choice) -> None:
    """Refuse too long an evolution before anything runs. A dynamic program's is met on its path."""
    if isinstance(program := choice.cone.program, StaticProgram) and program.scratch:
        for step in program.steps(choice.cone.parameters_in(job.rows.parameters)):
            if isinstance(step, Evolve):
                step.operation.hamiltonian.require_feasible(step.times)


def _batches(
    machine: Machine, jobs: Sequence[Job], choices: Sequence[list[Choice]], ranks: int
) -> list[Batch]:
    """Cut each cone's rows into equal batches, a multiple of `ranks` in number if possible."""
    batches = []
    for number, (job, own) in enumerate(zip(jobs, choices, strict=True)):
        rows = len(job.rows)
        for choice in own:
            count = min(rows, -(-rows // (_most_rows(machine, job, choice) * ranks)) * ranks)
            shares = _shares(choice, ranks // math.gcd(rows, ranks) if rows < 4 * ranks else 1)
            count = rows if shares[1:] else count
            spans = [slice(rows * n // count, rows * (n + 1) // count) for n in range(count)]
            batches += [Batch(number, job, choice, span, own) for span in spans for own in shares]
    return batches


def _shares(choice: Choice, parts: int) -> Sequence[int | None]:
    """Return a row's shots, cut into so many parts if ranks can share them out."""
    shots, readouts = choice.sampling.count, choice.cone.readouts.values()
    if not shots or choice.paths == 1 or any(isinstance(own, Snapshots) for own in readouts):
        return [shots]
    return [share for part in range(parts) if (share := (shots + part) // parts)]


def _most_rows(machine: Machine, job: Job, choice: Choice) -> int:
    if len(job.rows) == 1 or isinstance(choice, SectorChoice):
        return 1
    cone, sides = choice.cone, choice.representation.index_bits(1)
    per_row = max(1 << choice.bits, cone.program.entries * sides**2)
    rows = min(_BATCH_ROWS, _BATCH_AMPLITUDES // per_row)
    if machine.limits.gpu_memory:
        rows = min(rows, machine.rows_under_cap(choice.bits, cone.copies(job)))
    if choice.may_branch:
        rows = min(rows // _BRANCHING_SHARE, cone.most_paths)
    return max(1, rows)


def _path_cost(choice: Choice) -> int:
    return (1 + choice.cone.program.gates) << choice.bits


def _should_deal(machine: Machine, jobs: Sequence[Job], choices: Sequence[list[Choice]]) -> bool:
    pairs = [(job, choice) for job, own in zip(jobs, choices, strict=True) for choice in own]
    readouts = [own for _, choice in pairs for own in choice.cone.readouts.values()]
    states = [len(job.rows) * choice.paths for job, choice in pairs]
    if any(isinstance(readout, FinalState) for readout in readouts) or sum(states) < 2:
        return False
    bits, costs = max(choice.bits for _, choice in pairs), [_path_cost(c) for _, c in pairs]
    total = sum(count * cost for count, cost in zip(states, costs, strict=True))
    if bits > _UNSPLIT_QUBITS and max(costs) * machine.world.size > _SPLIT_PENALTY * total:
        return False
    copies = max(choice.cone.copies(job) for job, choice in pairs)
    amplitudes = max(min(len(j.rows), _most_rows(machine, j, c)) << c.bits for j, c in pairs)
    return machine.fits_on_each_rank(bits, -(-amplitudes >> bits), copies)


def _replicated(jobs: Sequence[Job]) -> list[Job] | None:
    """Give the jobs initial states that each rank can write alone, if all have such a form."""
    initials = dict.fromkeys(job.initial for job in jobs if job.initial)
    replicas = {initial: initial.replicated() for initial in initials}
    if None in replicas.values():
        return None
    return [replace(job, initial=job.initial and replicas[job.initial]) for job in jobs]
