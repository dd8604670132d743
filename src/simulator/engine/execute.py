"""The engine's entrance, through which every front end runs its jobs."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple, cast

import numpy as np

from simulator.distributed.calls import Call, Digest
from simulator.distributed.world import World
from simulator.engine.checkpoints.checkpoint import Checkpoint, Stopped
from simulator.engine.checkpoints.identity import identity_of
from simulator.engine.checkpoints.journal import Journal, SavingJournal
from simulator.engine.choice import choices_for
from simulator.engine.dispatch import Dispatcher, Perform
from simulator.engine.frames.base import Context, FrameChoice
from simulator.engine.job import Job, JobResult, Usage, job_digest, require_representation
from simulator.engine.kept import KeptState
from simulator.engine.machine.limits import Limits
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice, Resources
from simulator.engine.pieces import Coverage
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.readout.base import SampledReadout
from simulator.engine.rewrite.coalescing import coalesce
from simulator.engine.runner import Runner
from simulator.engine.schedule import Batch
from simulator.engine.shifts import ShiftedJob
from simulator.engine.state.sharded import rank_bits_for
from simulator.errors import InputError, OutOfMemoryError
from simulator.stopwatch import Phase, seconds_so_far

# A shot's basis index, and the copies of it that sampling and counting make.
_BYTES_PER_SHOT, _WORKING_BYTES_PER_SHOT = 8, 40
# A derivative, and the copies of it that a front end's chain rule makes.
_BYTES_PER_DERIVATIVE = 32
# A faster method whose state cannot be saved is kept if it takes less than this for each state.
_SHORT_STEP_SECONDS = 10.0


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
    # Those of the jobs as they were coalesced.
    journals: Sequence[Journal] = ()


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
    checkpoint: Checkpoint | None = None,
    task: Callable[[], Mapping[str, object]] = dict,
) -> Execution:
    """Begin a call, and run jobs in it on all ranks. Jobs that are alike run as rows of one.

    Args:
        seed: Rank 0's is used. A generator must be in the same state on all ranks.
        progress: Is told this rank's share of the work that is done.
        kept: Where a gradient may find its final state.
        keep_state: Leave the last final state there, since a gradient may follow.
        more_digest: Whatever else the ranks must have in common.
        checkpoint: Has what earlier runs of these jobs have done, and keeps what this one does.
        task: Whatever else makes them the jobs that they are, by the words that errors use.
    """
    with Phase.PLANNING:
        coalesced = coalesce(jobs)
    initials = list(dict.fromkeys(job.initial for job in jobs if job.initial))
    own_seed = None if isinstance(seed, np.random.Generator) else seed
    with Phase.SETUP:
        call.begin(
            lambda: {
                **job_digest(coalesced.jobs),
                **more_digest(),
                **coalesced.digest(),
                **settings.digest(),
                "checkpoints": checkpoint is not None,
            },
            repr((own_seed, [initial.label for initial in initials])),
        )
        world, machine, usage = settings.world, settings.open(), Usage()
        started = time.perf_counter()
        agreed_seed = 0 if isinstance(seed, np.random.Generator) else world.agree_seed(seed)
        for initial in initials:
            initial.check(world)
        _require_room_for_shots(machine, coalesced.jobs)
        _require_room_for_gradients(machine, coalesced.jobs)
    journal = Journal()
    if checkpoint:
        with Phase.CHECKPOINT:
            name, agreed_seed = checkpoint.begin(
                machine, identity_of(jobs, task(), machine), own_seed
            )
        journal = SavingJournal(checkpoint, name)
    journals = [journal.part([*members]) for members in coalesced.members]
    rng = seed if isinstance(seed, np.random.Generator) else np.random.default_rng(agreed_seed)
    runner = Runner(machine, rng, usage, kept or KeptState(), keep_state, settings.representation)
    with stopping(checkpoint, world):
        results = _run_jobs(runner, coalesced.jobs, journals, checkpoint, progress)
    note_times(usage, world, started)
    return Execution(coalesced.split(results), machine, usage, agreed_seed, journals)


@contextmanager
def stopping(checkpoint: Checkpoint | None, world: World) -> Iterator[None]:
    """Commit a block's work when it ends, and raise `Interrupted` if it stopped. Collective."""
    with suppress(Stopped):
        yield
        if checkpoint:
            checkpoint.finish(world)
        return
    assert checkpoint
    checkpoint.stop(world)


def note_times(usage: Usage, world: World, started: float) -> None:
    """Give all ranks the times of the slowest, and the host copies of the busiest. Collective."""
    times = time.perf_counter() - started, usage.sampling_seconds
    own = times, (usage.gates.bytes_to_host, usage.gates.bytes_from_host), seconds_so_far()
    times_of_all, copies, phases = zip(*world.gather_all(own), strict=True)
    usage.seconds, usage.sampling_seconds = max(times_of_all)
    usage.gates.bytes_to_host, usage.gates.bytes_from_host = max(copies)
    usage.phases = min(phases, key=lambda own: own.get(Phase.WAITING, 0))


def _run_jobs(
    runner: Runner,
    jobs: Sequence[Job],
    journals: Sequence[Journal],
    checkpoint: Checkpoint | None,
    progress: Progress | None,
) -> list[JobResult]:
    """Run some jobs together, and after them each that takes shift rules or a frame."""
    share = 1 / max(1, len(jobs))
    if not any(job.gradient for job in jobs):
        runner.kept.clear()
    if checkpoint:
        earlier = [
            Coverage(len(job.rows), own.pieces()) for job, own in zip(jobs, journals, strict=True)
        ]
        if all(own.is_whole for own in earlier):
            finished = Dispatcher(runner, jobs, journals, checkpoint, _run_batch)
            return finished.results([[*own.usable(None)] for own in earlier], [])
    with Phase.PLANNING:
        choices = [*map(partial(_choices, _resources(runner, checkpoint)), jobs, journals)]
    shifted = [n for n, own in enumerate(choices) if any(choice.by_shifts for choice in own)]
    apart = sorted(
        {*shifted, *(n for n, own in enumerate(choices) if isinstance(own[0], FrameChoice))}
    )
    turns = [sorted({*range(len(jobs))} - {*apart}), *([number] for number in apart)]
    by_number, done = dict[int, JobResult](), 0
    for numbers in filter(None, turns):
        job, journal = jobs[numbers[0]], journals[numbers[0]]
        own = runner if len(numbers) == len(jobs) else _with_own_stream(runner)
        report = part_of(progress, share * done, share * len(numbers))
        if numbers[0] in shifted:
            found = [ShiftedJob(job).result(partial(_run_part, own, journal, checkpoint, report))]
        else:
            perform: Perform = _run_batch
            if isinstance(choice := choices[numbers[0]][0], FrameChoice):
                choice.require_room(job, runner.machine)
                perform = partial(_run_in_frame, journal, checkpoint)
            dispatcher = Dispatcher(
                own, [jobs[n] for n in numbers], [journals[n] for n in numbers], checkpoint, perform
            )
            found = dispatcher.run([choices[n] for n in numbers], report)
        by_number.update(zip(numbers, found, strict=True))
        done += len(numbers)
    return [by_number[number] for number in range(len(jobs))]


def _with_own_stream(runner: Runner) -> Runner:
    """Give a part of the work random numbers that do not depend on what earlier parts have used."""
    return replace(runner, rng=np.random.default_rng(runner.rng.integers(1 << 63)))


def _resources(runner: Runner, checkpoint: Checkpoint | None) -> Resources:
    machine = runner.machine

    def fits(bits: int, copies: int) -> bool:
        return machine.fits(bits, rank_bits_for(bits, machine.world.size), 1, copies)

    def has_room(amplitudes: int, is_needed: bool) -> bool:
        return machine.fits_on_each_rank(0, amplitudes, 1, is_needed)

    return Resources(
        machine.backend.traits,
        fits,
        runner.count_paths,
        runner.representation,
        has_room,
        machine.world.size,
        machine.may_spill,
        machine.ample_amplitudes,
        machine.backend.precision,
        runner.path_entropy,
        max(checkpoint.interval, _SHORT_STEP_SECONDS) if checkpoint else math.inf,
    )


def _choices(resources: Resources, job: Job, journal: Journal) -> list[Choice]:
    """Choose as ever, unless an earlier run has left unfinished work in another representation."""
    chosen, begun = choices_for(job, resources), journal.representations()
    if begun and resources.representation == "auto" and chosen[0].representation_name not in begun:
        with suppress(InputError, OutOfMemoryError):
            return choices_for(job, resources._replace(representation=min(begun)))
    return chosen


def _run_batch(
    runner: Runner, batch: Batch, row_seed: Sequence[int], progress: Progress | None
) -> JobResult:
    return runner.run(batch, progress)


def _run_in_frame(
    journal: Journal,
    checkpoint: Checkpoint | None,
    runner: Runner,
    batch: Batch,
    row_seed: Sequence[int],
    progress: Progress | None,
) -> JobResult:
    def run_dense(job: Job, own: Progress | None) -> JobResult:
        dense = Runner(
            runner.machine, runner.rng, runner.usage, KeptState(), representation="dense"
        )
        # Another release, or another machine, may rewrite it otherwise.
        label = next(parts), job.program, job.rows, job.readouts, job.gradient
        return _run_jobs(dense, [job], [journal.part(label)], checkpoint, own)[0]

    runner.kept.clear()
    choice, parts, resources = (
        cast(FrameChoice, batch.choice),
        count(),
        _resources(runner, checkpoint),
    )
    context = Context(
        batch.portion.rows,
        batch.portion.shots,
        runner.machine,
        resources,
        runner.rng,
        row_seed,
        runner.usage,
        runner.bookmark,
        run_dense,
    )
    try:
        return choice.run(batch.job, context, progress)
    except OutOfMemoryError as error:
        raise choice.explaining(error) from None


def _run_part(
    runner: Runner,
    journal: Journal,
    checkpoint: Checkpoint | None,
    progress: Progress | None,
    job: Job,
    start: float,
    end: float,
) -> JobResult:
    own, report = _with_own_stream(runner), part_of(progress, start, end - start)
    return _run_jobs(own, [job], [journal.part((start, end, job.rows))], checkpoint, report)[0]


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
