"""Cutting jobs into batches of rows, and deciding which ranks run each state together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from simulator.circuit.events import Evolve
from simulator.circuit.programs import StaticProgram
from simulator.engine.frames.base import FrameChoice
from simulator.engine.groups import Load, groups_for
from simulator.engine.job import Job
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice
from simulator.engine.pieces import Portion
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.snapshots import Snapshots
from simulator.engine.representations.sharded import Shape
from simulator.engine.rows import RowTable
from simulator.engine.sector_search import SectorChoice
from simulator.engine.shares import least_seconds
from simulator.engine.state.initial import InitialState
from simulator.engine.state.sharded import rank_bits_for

# Beyond this a batch keeps the device busy anyway, and more rows would only take memory. The
# entries of its gates are held to the same number as its amplitudes.
_BATCH_AMPLITUDES = 1 << 24
_BATCH_ROWS = 1024
# Rows that may branch take this share of a batch, which leaves their paths room to multiply.
_BRANCHING_SHARE = 16
# On a CPU, a batch of so many amplitudes may be cut no further, however long it takes.
_LEAST_CPU_AMPLITUDES = 1 << 21


@dataclass(frozen=True, eq=False)
class Batch:
    """A portion of job number `number`, whose rows run together."""

    number: int
    job: Job
    choice: Choice
    portion: Portion

    @staticmethod
    def of_row(job: Job, choice: Choice, row: int) -> "Batch":
        """Make one for a trial of a row's paths, with one shot if it takes any."""
        return Batch(0, job, choice, Portion("", 0, 1, range(row, row + 1), range(1), 1))

    def with_portion(self, portion: Portion) -> "Batch":
        return self if portion is self.portion else replace(self, portion=portion)

    @property
    def span(self) -> slice:
        return slice(self.portion.rows.start, self.portion.rows.stop)

    @property
    def size(self) -> int:
        return len(self.portion.rows)

    @property
    def shots(self) -> int | None:
        """Those of each row, or its share of them."""
        return len(self.portion.shots) if self.choice.sampling.count else None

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
        paths = max(self.choice.paths, self.choice.shares) * len(self.portion.shots)
        return self.size * _path_cost(self.choice) * -(-paths // self.portion.all_shots)


class Schedule(NamedTuple):
    """The batches of some jobs, and the ranks of each group, unless all ranks run all together."""

    batches: list[Batch]
    groups: list[list[int]] | None


def schedule(
    machine: Machine,
    jobs: Sequence[Job],
    choices: Sequence[list[Choice]],
    partitions: Sequence[str],
) -> Schedule:
    """Plan the batches of some jobs. Collective, and the same on every rank."""
    ranks = machine.world.size
    for job, own in zip(jobs, choices, strict=True):
        for choice in own:
            _require_feasible_times(job, choice)
    groups = _groups(machine, jobs, choices) if ranks > 1 else None
    if groups and (replicas := _replicated(jobs)):
        return Schedule(_batches(machine, replicas, choices, partitions, len(groups)), groups)
    for job, own in zip(jobs, choices, strict=True) if ranks > 1 else ():
        if isinstance(own[0], SectorChoice | FrameChoice):
            continue
        widest = max(choice.cone.widest for choice in own)
        bits = max(choice.representation.index_bits(job.program.qubits) for choice in own)
        machine.warn_of_idle_ranks(rank_bits_for(bits, ranks, widest))
    return Schedule(_batches(machine, jobs, choices, partitions, 1), None)


def load_of(jobs: Sequence[Job], choices: Sequence[list[Choice]]) -> Load | None:
    """Weigh the states of some jobs, if there are several that groups of ranks could share out."""
    pairs = [(job, choice) for job, own in zip(jobs, choices, strict=True) for choice in own]
    states = [len(job.rows) * choice.paths for job, choice in pairs]
    for _, choice in pairs:
        if isinstance(choice, FrameChoice):
            if choice.takes_all_ranks:
                return None
        elif choice.shares == 1 and any(
            isinstance(own, FinalState) for own in choice.cone.readouts.values()
        ):
            return None
    if sum(states) < 2:
        return None
    costs = [_path_cost(choice) for _, choice in pairs]
    total = sum(count * cost for count, cost in zip(states, costs, strict=True))
    return Load(max(choice.bits for _, choice in pairs), max(costs), total)


def _require_feasible_times(job: Job, choice: Choice) -> None:
    """Refuse too long an evolution before anything runs. A dynamic program's is met on its path."""
    if isinstance(program := choice.cone.program, StaticProgram) and program.scratch:
        for step in program.steps(choice.cone.parameters_in(job.rows.parameters)):
            if isinstance(step, Evolve):
                step.operation.hamiltonian.require_feasible(step.times)


def _batches(
    machine: Machine,
    jobs: Sequence[Job],
    choices: Sequence[list[Choice]],
    partitions: Sequence[str],
    groups: int,
) -> list[Batch]:
    """Cut each cone's rows into equal batches, a multiple of `groups` in number if possible."""
    batches = []
    for number, (job, own, partition) in enumerate(zip(jobs, choices, partitions, strict=True)):
        rows = len(job.rows)
        for cone, choice in enumerate(own):
            count = min(rows, -(-rows // (_most_rows(machine, job, choice) * groups)) * groups)
            shots, shares = choice.sampling.count or 1, _shares(choice, rows, groups)
            for span in _cut(rows, rows if shares > 1 else count):
                portions = (
                    Portion(partition, cone, len(own), span, part, shots)
                    for part in _cut(shots, shares)
                )
                batches += [Batch(number, job, choice, portion) for portion in portions]
    return batches


def _cut(total: int, parts: int) -> list[range]:
    return [
        own for n in range(parts) if (own := range(total * n // parts, total * (n + 1) // parts))
    ]


def _shares(choice: Choice, rows: int, groups: int) -> int:
    """Return into how many parts a row's shots are cut, so that each group has as many."""
    readouts = choice.cone.readouts.values()
    if (
        choice.paths == 1
        or any(isinstance(own, Snapshots) for own in readouts)
        or rows * choice.shares >= 4 * groups
    ):
        return choice.shares
    step = groups // math.gcd(rows, groups)
    return -(-choice.shares // step) * step


def _most_rows(machine: Machine, job: Job, choice: Choice) -> int:
    if isinstance(choice, FrameChoice):
        return 1 if choice.takes_rows_apart else max(1, len(job.rows))
    if len(job.rows) == 1 or isinstance(choice, SectorChoice):
        return 1
    cone, sides = choice.cone, choice.representation.index_bits(1)
    per_row = max(1 << choice.bits, cone.program.entries * sides**2)
    rows = min(_BATCH_ROWS, _BATCH_AMPLITUDES // per_row)
    if machine.limits.gpu_memory:
        rows = min(rows, machine.rows_under_cap(choice.bits, cone.copies(job)))
    if choice.may_branch:
        rows = min(rows // _BRANCHING_SHARE, cone.most_paths)
    # Rows are kept, and other ranks' errors are heard of, only between batches.
    in_time = int(least_seconds(machine.backend.on_gpu) / max(choice.seconds, 1e-9))
    if choice.may_branch:
        rows = min(rows, in_time)
    elif not machine.backend.on_gpu:
        rows = min(rows, max(in_time, _LEAST_CPU_AMPLITUDES // per_row))
    return max(1, rows)


def _path_cost(choice: Choice) -> int:
    return (1 + choice.cone.program.gates) << choice.bits


def _groups(
    machine: Machine, jobs: Sequence[Job], choices: Sequence[list[Choice]]
) -> list[list[int]] | None:
    if (load := load_of(jobs, choices)) is None:
        return None

    def fits(size: int) -> bool:
        pairs = [(job, choice) for job, own in zip(jobs, choices, strict=True) for choice in own]
        shard = max(
            choice.shard_amplitudes(size) * min(len(job.rows), _most_rows(machine, job, choice))
            for job, choice in pairs
        )
        copies = max(choice.shards(job, size) for job, choice in pairs)
        # As a state of one amplitude for each rank, with the buffers of its links.
        bits = size.bit_length() - 1
        return machine.fits_on_each_rank(bits, shard, copies, rank_bits=bits)

    return groups_for(load, machine.world.nodes, fits)


def _replicated(jobs: Sequence[Job]) -> list[Job] | None:
    """Give the jobs initial states that each rank can write alone, if all have such a form."""
    initials = dict.fromkeys(job.initial for job in jobs if job.initial)
    replicas = {initial: initial.replicated() for initial in initials}
    if None in replicas.values():
        return None
    return [replace(job, initial=job.initial and replicas[job.initial]) for job in jobs]
