"""Cutting jobs into batches of rows, and deciding whether ranks share states or share out rows."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from simulator.circuit.programs import Program, StaticProgram
from simulator.engine.job import Job, Method
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.evolution import times_of
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.snapshots import Snapshots
from simulator.engine.rewrite.cones import Cone, cones_of
from simulator.engine.state.sharded import rank_bits_for

# Beyond this a batch keeps the device busy anyway, and more rows would only take memory. The
# entries of its gates are held to the same number as its amplitudes.
_BATCH_AMPLITUDES = 1 << 24
_BATCH_ROWS = 1024
# Splitting a state of no more qubits than this over ranks makes it no faster.
_UNSPLIT_QUBITS = 18
# A larger one runs this much slower than its ranks would on states of their own.
_SPLIT_PENALTY = 2


class Batch(NamedTuple):
    """Some rows of one cone of job number `number`, which run together.

    `shots` are those of the job, or a share of them if ranks share out one row's trajectories.
    """

    number: int
    job: Job
    cone: Cone
    rows: slice
    shots: int | None

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @property
    def copies(self) -> int:
        return _copies(self.job, self.cone.program, self.cone.readouts.values())

    @property
    def cost(self) -> int:
        return self.size * _row_cost(self.cone) * _states_per_row(self.cone, self.shots)


class Schedule(NamedTuple):
    """The batches that all ranks run together, or if `dealt` the batches of each rank."""

    batches: list[list[Batch]]
    dealt: bool


def schedule(machine: Machine, jobs: Sequence[Job]) -> Schedule:
    """Plan the batches of some jobs. Collective, and the same on every rank."""
    ranks, cones = machine.world.size, [_cones(machine, job) for job in jobs]
    if ranks > 1 and _should_deal(machine, jobs, cones) and (replicas := _replicated(jobs)):
        shares: list[list[Batch]] = [[] for _ in range(ranks)]
        loads = [(0, rank) for rank in range(ranks)]
        for batch in sorted(
            _batches(machine, replicas, cones, ranks), key=lambda batch: -batch.cost
        ):
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + batch.cost, rank))
            shares[rank].append(batch)
        return Schedule(shares, dealt=True)
    for job, own in zip(jobs, cones, strict=True):
        widest = max(cone.widest for cone in own)
        qubits = job.program.qubits << any(cone.is_density for cone in own)
        machine.warn_of_idle_ranks(rank_bits_for(qubits, ranks, widest))
    return Schedule([_batches(machine, jobs, cones, 1)], dealt=False)


def _cones(machine: Machine, job: Job) -> list[Cone]:
    def fits(qubits: int) -> bool:
        copies = _copies(job, job.program, job.readouts)
        return machine.fits(qubits, rank_bits_for(qubits, machine.world.size), 1, copies)

    cones = cones_of(job, machine.backend.traits, fits)
    for cone in cones:
        _require_feasible_times(cone.program)
    return cones


def _copies(job: Job, program: Program, readouts: Iterable[Readout]) -> int:
    """The most states that a row holds at once. Gates are undone beside a co-state."""
    return 1 + max([bool(job.gradient) + program.scratch, *(own.scratch for own in readouts)])


def _require_feasible_times(program: Program) -> None:
    """Refuse too long an evolution before anything runs. A dynamic program's is met on its path."""
    if isinstance(program, StaticProgram):
        for stretch, own in program.gates.stretches_with(program.angles):
            if (gate := stretch.evolution) and gate.hamiltonian:
                gate.hamiltonian.require_feasible(times_of(gate, own))


def _batches(
    machine: Machine, jobs: Sequence[Job], cones: Sequence[list[Cone]], ranks: int
) -> list[Batch]:
    """Cut each cone's rows into equal batches, a multiple of `ranks` in number if possible."""
    batches = []
    for number, (job, own) in enumerate(zip(jobs, cones, strict=True)):
        rows = job.program.rows
        for cone in own:
            count = min(rows, -(-rows // (_most_rows(machine, job, cone) * ranks)) * ranks)
            ends = [rows * part // count for part in range(count + 1)]
            shares = _shares(job, cone, ranks // math.gcd(rows, ranks) if rows < 4 * ranks else 1)
            spans = [slice(*ends[n : n + 2]) for n in range(count)]
            batches += [Batch(number, job, cone, span, own) for span in spans for own in shares]
    return batches


def _shares(job: Job, cone: Cone, parts: int) -> Sequence[int | None]:
    """A row's shots, which if they are trajectories are cut into so many parts."""
    if job.averages and cone.is_density:
        return [None]
    has_snapshots = any(isinstance(readout, Snapshots) for readout in job.readouts)
    if job.shots is None or cone.method is not Method.TRAJECTORIES or has_snapshots:
        return [job.shots]
    return [share for part in range(parts) if (share := (job.shots + part) // parts)]


def _states_per_row(cone: Cone, shots: int | None) -> int:
    return shots or 1 if cone.method is Method.TRAJECTORIES else 1


def _most_rows(machine: Machine, job: Job, cone: Cone) -> int:
    if not isinstance(cone.program, StaticProgram) or cone.method is Method.TRAJECTORIES:
        return 1
    per_row = max(1 << cone.bits, cone.program.gates.entries << 2 * cone.is_density)
    rows = min(_BATCH_ROWS, _BATCH_AMPLITUDES // per_row)
    if machine.limits.gpu_memory:
        rows = min(
            rows,
            machine.rows_under_cap(cone.bits, _copies(job, cone.program, cone.readouts.values())),
        )
    return max(1, rows)


def _row_cost(cone: Cone) -> int:
    gates = len(cone.program.gates) if isinstance(cone.program, StaticProgram) else 0
    return (1 + gates) << cone.bits


def _should_deal(machine: Machine, jobs: Sequence[Job], cones: Sequence[list[Cone]]) -> bool:
    pairs = [(job, cone) for job, own in zip(jobs, cones, strict=True) for cone in own]
    keeps_state = any(isinstance(readout, FinalState) for job in jobs for readout in job.readouts)
    states = [job.program.rows * _states_per_row(cone, job.shots) for job, cone in pairs]
    if keeps_state or sum(states) < 2:
        return False
    qubits = max(cone.bits for _, cone in pairs)
    total = sum(count * _row_cost(cone) for count, (_, cone) in zip(states, pairs, strict=True))
    longest = max(_row_cost(cone) for _, cone in pairs)
    if qubits > _UNSPLIT_QUBITS and longest * machine.world.size > _SPLIT_PENALTY * total:
        return False
    copies = max(_copies(job, cone.program, cone.readouts.values()) for job, cone in pairs)
    amplitudes = max(min(j.program.rows, _most_rows(machine, j, c)) << c.bits for j, c in pairs)
    return machine.fits_on_each_rank(qubits, -(-amplitudes >> qubits), copies)


def _replicated(jobs: Sequence[Job]) -> list[Job] | None:
    """The jobs with initial states that each rank can write alone, if all have such a form."""
    initials = dict.fromkeys(job.initial for job in jobs if job.initial)
    replicas = {initial: initial.replicated() for initial in initials}
    if None in replicas.values():
        return None
    return [replace(job, initial=job.initial and replicas[job.initial]) for job in jobs]
