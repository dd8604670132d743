"""The engine's entrance, through which every front end runs its jobs."""

import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from simulator.distributed.calls import Call, Digest
from simulator.distributed.world import World
from simulator.engine.choice import choices_for
from simulator.engine.frames.base import Context, FrameChoice
from simulator.engine.job import Job, JobResult, Usage, job_digest, require_representation
from simulator.engine.kept import KeptState
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice, Resources
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.readout.base import SampledBits, SampledReadout
from simulator.engine.rewrite.coalescing import coalesce
from simulator.engine.runner import Runner
from simulator.engine.schedule import Batch, schedule
from simulator.engine.shifts import ShiftedJob
from simulator.engine.state.sharded import rank_bits_for
from simulator.errors import OutOfMemoryError

# A shot's basis index, and the copies of it that sampling and counting make.
_BYTES_PER_SHOT, _WORKING_BYTES_PER_SHOT = 8, 40
# A derivative, and the copies of it that a front end's chain rule makes.
_BYTES_PER_DERIVATIVE = 32


@dataclass(frozen=True)
class Settings:
    """Where jobs run. A `machine` is that of their initial state, whose back end they keep."""

    world: World
    backend: str = "auto"
    precision: str = "double"
    transport: str = "auto"
    machine: Machine | None = None
    limits: Limits = field(default_factory=Limits)
    representation: str = "auto"

    def digest(self) -> Digest:
        return {
            "back ends": repr(self.backend),
            "precisions": repr(self.precision),
            "transports": repr(self.transport),
            "limits on memory": repr(self.limits),
            "representations": repr(self.representation),
        }

    def in_this_process(self) -> "Settings":
        """Return the settings for this process alone if it is a fork of one of the ranks."""
        return replace(self, world=World.alone()) if self.world.is_inherited else self

    def open(self) -> Machine:
        """Start the back end and the transport, or find them started. Collective."""
        require_representation(self.representation)
        if self.machine and self.transport == "auto":
            return self.machine.limited(self.limits)
        backend = self.machine.backend if self.machine else self.backend
        return Machine.open(self.world, backend, self.precision, self.transport).limited(
            self.limits
        )


class Execution(NamedTuple):
    """The results of some jobs, and what they took. All ranks have the same."""

    results: list[JobResult]
    machine: Machine
    usage: Usage
    # The seed that the ranks agreed on, unless they were given a generator.
    seed: int


def execute(
    call: Call,
    settings: Settings,
    jobs: Sequence[Job],
    seed: int | np.random.Generator | None = None,
    *,
    progress: Progress | None = None,
    kept: KeptState | None = None,
    keep_state: bool = False,
    more_digest: Callable[[], Digest] = dict,
) -> Execution:
    """Begin a call, and run jobs in it on all ranks. Jobs that are alike run as rows of one.

    Args:
        seed: Rank 0's is used. A generator must be in the same state on all ranks.
        progress: Is told this rank's share of the work that is done.
        kept: Where a gradient may find its final state.
        keep_state: Leave the last final state there, since a gradient may follow.
        more_digest: Whatever else the ranks must have in common.
    """
    coalesced = coalesce(jobs)
    jobs = coalesced.jobs
    initials = list(dict.fromkeys(job.initial for job in jobs if job.initial))
    own_seed = None if isinstance(seed, np.random.Generator) else seed
    call.begin(
        lambda: {**job_digest(jobs), **more_digest(), **coalesced.digest(), **settings.digest()},
        repr((own_seed, [initial.label for initial in initials])),
    )
    world, machine, usage = settings.world, settings.open(), Usage()
    started = time.perf_counter()
    agreed_seed = 0 if isinstance(seed, np.random.Generator) else world.agree_seed(seed)
    rng = seed if isinstance(seed, np.random.Generator) else np.random.default_rng(agreed_seed)
    for initial in initials:
        initial.check(world)
    _require_room_for_shots(machine, jobs)
    _require_room_for_gradients(machine, jobs)
    runner = Runner(machine, rng, usage, kept or KeptState(), keep_state, settings.representation)
    results = coalesced.split(_run_jobs(runner, jobs, progress))
    times = time.perf_counter() - started, usage.sampling_seconds, usage.allocation_seconds
    everyones = world.gather_all((times, (usage.gates.bytes_to_host, usage.gates.bytes_from_host)))
    slowest, busiest = map(max, zip(*everyones, strict=True))
    usage.seconds, usage.sampling_seconds, usage.allocation_seconds = slowest
    usage.gates.bytes_to_host, usage.gates.bytes_from_host = busiest
    return Execution(results, machine, usage, agreed_seed)


def _run_jobs(runner: Runner, jobs: Sequence[Job], progress: Progress | None) -> list[JobResult]:
    """Run some jobs together, and after them each that takes shift rules or a frame."""
    machine, share = runner.machine, 1 / max(1, len(jobs))
    if not any(job.gradient for job in jobs):
        runner.kept.clear()

    def fits(bits: int, copies: int) -> bool:
        return machine.fits(bits, rank_bits_for(bits, machine.world.size), 1, copies)

    def has_room(amplitudes: int, is_needed: bool) -> bool:
        return machine.fits_on_each_rank(0, amplitudes, 1, is_needed)

    traits, wanted, ranks = machine.backend.traits, runner.representation, machine.world.size
    resources = Resources(
        traits,
        fits,
        runner.count_paths,
        wanted,
        has_room,
        ranks,
        machine.may_spill,
        machine.ample_amplitudes,
        machine.backend.precision,
    )
    choices = [choices_for(job, resources) for job in jobs]
    shifted = [n for n, own in enumerate(choices) if any(choice.by_shifts for choice in own)]
    apart = sorted(
        {*shifted, *(n for n, own in enumerate(choices) if isinstance(own[0], FrameChoice))}
    )
    others = sorted({*range(len(jobs))} - {*apart})
    plain, chosen = [jobs[n] for n in others], [choices[n] for n in others]
    found = _run_chosen(runner, plain, chosen, part_of(progress, 0, share * len(others)))
    by_number = dict(zip(others, found, strict=True))
    for done, number in enumerate(apart, len(others)):
        job, own = jobs[number], part_of(progress, share * done, share)
        if number in shifted:
            by_number[number] = ShiftedJob(job).result(partial(_run_part, runner, own))
        else:
            by_number[number] = _run_in_frame(
                runner, job, cast(FrameChoice, choices[number][0]), own
            )
    return [by_number[number] for number in range(len(jobs))]


def _run_chosen(
    runner: Runner, jobs: Sequence[Job], choices: Sequence[list[Choice]], progress: Progress | None
) -> list[JobResult]:
    machine, world = runner.machine, runner.machine.world
    shares, dealt = schedule(machine, jobs, choices)
    if dealt:
        own_rng = np.random.default_rng([int(runner.rng.integers(1 << 63)), world.rank])
        solo = replace(runner, machine=machine.solo, rng=own_rng, usage=Usage())
        found = _run_dealt(solo, world, shares, runner.usage, progress)
        return _assemble(machine, jobs, _with_shots_joined(found), ranks=1)
    return _assemble(machine, jobs, _run(runner, shares[0], progress), world.size)


def _run_in_frame(
    runner: Runner, job: Job, choice: FrameChoice, progress: Progress | None
) -> JobResult:
    def run_dense(rewritten: Job, own: Progress | None) -> JobResult:
        dense = replace(runner, representation="dense", kept=KeptState(), keep_state=False)
        return _run_jobs(dense, [rewritten], own)[0]

    runner.kept.clear()
    try:
        result = choice.run(
            job, Context(runner.machine, runner.rng, runner.usage, run_dense), progress
        )
    except OutOfMemoryError as error:
        raise choice.explaining(error) from None
    result.include(summary := choice.summary(runner.machine.world.size))
    runner.usage.include(summary)
    return result


def _run_part(
    runner: Runner, progress: Progress | None, job: Job, start: float, end: float
) -> JobResult:
    return _run_jobs(runner, [job], part_of(progress, start, end - start))[0]


def _require_room_for_gradients(machine: Machine, jobs: Sequence[Job]) -> None:
    numbers = 0
    for job in jobs:
        if job.gradient:
            amplitudes = 1 << len(job.initial.held) if job.initial else 0
            per_row = job.rows.parameters.shape[1] + 2 * amplitudes * job.gradient.by_amplitudes
            numbers += job.sums * len(job.rows) * per_row
    machine.require_host(numbers * _BYTES_PER_DERIVATIVE, f"keeping {numbers:,} derivatives")


def _require_room_for_shots(machine: Machine, jobs: Sequence[Job]) -> None:
    draws = [
        len(job.rows) * (job.sampling.count or 0)
        for job in jobs
        for readout in job.readouts
        if isinstance(readout, SampledReadout)
    ]
    working = max((job.sampling.count or 0 for job in jobs), default=0) * bool(draws)
    size = sum(draws) * _BYTES_PER_SHOT + working * _WORKING_BYTES_PER_SHOT
    machine.require_host(size, f"keeping {sum(draws):,} shots")


def _run(
    runner: Runner, batches: Sequence[Batch], progress: Progress | None
) -> list[tuple[Batch, JobResult]]:
    total, done, found = sum(batch.cost for batch in batches), 0, []
    # A gradient starts with the last batch, since the forward run may have left that one's state.
    backwards = any(batch.job.gradient for batch in batches)
    for batch in batches[:: -1 if backwards else 1]:
        report = part_of(progress, done / total, batch.cost / total)
        try:
            found.append((batch, runner.run(batch, report)))
        except KeyboardInterrupt as interrupt:
            # An interactive session keeps the traceback, whose frames would keep the shards.
            traceback.clear_frames(interrupt.__traceback__)
            raise
        done += batch.cost
        if progress:
            progress(done / total)
    return found


def _run_dealt(
    runner: Runner,
    world: World,
    shares: Sequence[Sequence[Batch]],
    usage: Usage,
    progress: Progress | None,
) -> list[tuple[Batch, JobResult]]:
    """Run this rank's batches on states of its own, and then give every rank all results."""
    with world.agreed():
        own = {id(batch): result for batch, result in _run(runner, shares[world.rank], progress)}
    found: list[tuple[Batch, JobResult]] = []
    for rank, batches in enumerate(shares):
        if batches:
            message = [own.get(id(batch)) for batch in batches], runner.usage
            results, used = world.broadcast(message, rank)
            found += [(b, result) for b, result in zip(batches, results, strict=True) if result]
            usage.add(used)
    usage.active_ranks = max(usage.active_ranks, sum(map(bool, shares)))
    usage.sampling_seconds += runner.usage.sampling_seconds
    usage.allocation_seconds += runner.usage.allocation_seconds
    return found


def _with_shots_joined(found: Iterable[tuple[Batch, JobResult]]) -> list[tuple[Batch, JobResult]]:
    """Join the results of the batches that have each taken a share of one row's shots."""
    joined: dict[tuple[Choice, int], tuple[Batch, JobResult]] = {}
    for batch, part in found:
        if (whole := joined.setdefault((batch.choice, batch.span.start), (batch, part))[1]) is part:
            continue
        whole.paths = [whole.paths[0] + part.paths[0]]
        for number, own in enumerate(part.values):
            if isinstance(own, list):
                whole.values[number] = [SampledBits.joined([*whole.values[number], *own])]
        for number, more in part.averages.items():
            earlier = whole.averages.get(number)
            whole.averages[number] = more if earlier is None else earlier.merged(more)
            whole.values[number] = whole.averages[number].mean
    return list(joined.values())


def _assemble(
    machine: Machine, jobs: Sequence[Job], found: Iterable[tuple[Batch, JobResult]], ranks: int
) -> list[JobResult]:
    """Put the rows of batches that each ran on `ranks` in order, and add up each job's cones."""
    wholes = [JobResult([None] * len(job.readouts), [[]] * len(job.rows)) for job in jobs]
    for batch, part in found:
        whole, rows = wholes[batch.number], len(batch.job.rows)
        whole.paths[batch.span] = part.paths
        whole.include(batch.choice.summary(ranks))
        for number, value in enumerate(part.values):
            whole.values[number] = _with_rows(machine, whole.values[number], value, batch, rows)
        for number, average in part.averages.items():
            if (error := average.squared_error) is not None:
                known = whole.squared_errors.get(number)
                whole.squared_errors[number] = _with_rows(machine, known, error, batch, rows)
        if part.gradients is not None:
            if whole.gradients is None:
                whole.gradients = np.zeros((len(part.gradients), *batch.job.rows.parameters.shape))
            columns = (
                slice(None) if batch.choice.cone.columns is None else batch.choice.cone.columns
            )
            whole.gradients[:, batch.span, columns] += part.gradients
        if (by_amplitude := part.amplitude_gradients) is not None:
            if whole.amplitude_gradients is None:
                sums, _, size = by_amplitude.shape
                whole.amplitude_gradients = np.zeros((sums, rows, size), np.complex128)
            whole.amplitude_gradients[:, batch.span] += by_amplitude
    return wholes


def _with_rows(machine: Machine, whole: Any, part: Any, batch: Batch, rows: int) -> Any:
    """Put a batch's results into those of one readout for all rows."""
    if part is None or (whole is None and batch.size == rows):
        return whole if part is None else part
    if isinstance(part, list):
        whole = whole or [None] * rows
        whole[batch.span] = part
        return whole
    if whole is None:
        machine.require_host(rows * part[0].nbytes, f"keeping the results of {rows:,} rows")
        whole = np.zeros((rows, *part.shape[1:]), part.dtype)
    whole[batch.span] += part
    return whole
