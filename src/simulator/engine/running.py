"""Choosing how each job runs, and running those that can go together or else each in turn."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import cast

import numpy as np

from simulator.engine.checkpoints.checkpoint import Checkpoint
from simulator.engine.checkpoints.journal import Journal
from simulator.engine.choice import choices_for
from simulator.engine.dispatch import Dispatcher, Perform
from simulator.engine.frames.base import Context, FrameChoice
from simulator.engine.job import Job, JobResult
from simulator.engine.kept import KeptState
from simulator.engine.methods import Choice, Resources
from simulator.engine.pieces import Coverage
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.runner import Runner
from simulator.engine.schedule import Batch
from simulator.engine.shifts import ShiftedJob
from simulator.engine.state.sharded import rank_bits_for
from simulator.errors import InputError, OutOfMemoryError
from simulator.stopwatch import Phase

# A faster method whose state cannot be saved is kept if it takes less than this for each state.
_SHORT_STEP_SECONDS = 10.0


def run_jobs(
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
        return run_jobs(dense, [job], [journal.part(label)], checkpoint, own)[0]

    runner.kept.clear()
    choice, parts, resources = (
        cast(FrameChoice, batch.choice),
        count(),
        _resources(runner, checkpoint),
    )
    context = Context(
        batch.portion.rows if choice.takes_rows_apart else range(len(batch.job.rows)),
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
        result = choice.run(batch.job, context, progress)
    except OutOfMemoryError as error:
        raise choice.explaining(error) from None
    return result if context.rows == batch.portion.rows else result.take(batch.span)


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
    return run_jobs(own, [job], [journal.part((start, end, job.rows))], checkpoint, report)[0]
