"""Running the batches that some jobs still lack, on all ranks together or on groups of them."""

import heapq
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

import numpy as np

from simulator.distributed.alarms import Alarm, Alarms
from simulator.distributed.calls import PARTING_SECONDS
from simulator.engine.checkpoints.bookmark import StaleState
from simulator.engine.checkpoints.checkpoint import Checkpoint, Stopped
from simulator.engine.checkpoints.journal import Journal
from simulator.engine.checkpoints.supervisor import Abandoned, Supervisor
from simulator.engine.frames.base import FrameChoice
from simulator.engine.job import Job, JobResult, Usage
from simulator.engine.methods import Choice
from simulator.engine.pieces import Coverage, Piece, assemble
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.representations.base import Representation
from simulator.engine.runner import Runner
from simulator.engine.schedule import Batch, schedule
from simulator.engine.state.bookmark import NO_BOOKMARK
from simulator.stopwatch import Phase

# The ranks of a group meet one error within this time, unless it is one rank's alone.
_FAILING_SECONDS = 10.0
_STALE = "row {} starts again, since this run does not pass the place where its state was saved."

# Runs a batch. It is also given a seed for each row, which does not depend on the row's batches.
Perform = Callable[[Runner, Batch, Sequence[int], Progress | None], JobResult]
# A piece, and the number of its job.
_Found = list[tuple[int, Piece]]


class Dispatcher:
    """One run of some jobs. Its methods are collective."""

    def __init__(
        self,
        runner: Runner,
        jobs: Sequence[Job],
        journals: Sequence[Journal],
        checkpoint: Checkpoint | None,
        perform: Perform,
    ) -> None:
        self._runner, self._jobs, self._journals = runner, jobs, journals
        self._checkpoint, self._perform = checkpoint, perform
        self._seed: int | None = None

    def run(self, choices: Sequence[list[Choice]], progress: Progress | None) -> list[JobResult]:
        runner, jobs, journals = self._runner, self._jobs, self._journals
        with Phase.PLANNING:
            partitions = [own.partition(way) for own, way in zip(journals, choices, strict=True)]
            batches, groups = schedule(runner.machine, jobs, choices, partitions)
            earlier = [
                Coverage(len(job.rows), own.pieces())
                for job, own in zip(jobs, journals, strict=True)
            ]
            left = [
                own.with_portion(part)
                for own in batches
                for part in earlier[own.number].missing(own.portion)
            ]
        # A batch's random numbers follow from its place in the job, not from what ran before it.
        if batches[1:] or groups or any(isinstance(own.choice, FrameChoice) for own in batches):
            self._seed = int(runner.rng.integers(1 << 63))
        if progress and left != batches:
            share = sum(own.cost for own in left) / sum(own.cost for own in batches)
            progress = part_of(progress, 1 - share, share)
        if groups:
            found = self._run_in_groups(groups, left, progress)
        else:
            found = self._run(runner, left, Supervisor(runner.machine, self._checkpoint), progress)
        pieces = [[*own.usable(name)] for own, name in zip(earlier, partitions, strict=True)]
        return self.results(pieces, found)

    def results(self, earlier: Sequence[Sequence[Piece]], found: _Found) -> list[JobResult]:
        """Put together each job's pieces: those of earlier runs, and those that this has found."""
        machine, by_job = self._runner.machine, list[list[Piece]]()
        for job, journal, own in zip(self._jobs, self._journals, earlier, strict=True):
            by_job.append(
                [journal.with_state(job, one, machine) if one.has_state else one for one in own]
            )
        for number, piece in found:
            by_job[number].append(piece)
        with Phase.READOUT:
            results = [*map(partial(assemble, machine), self._jobs, by_job)]
        for result in results:
            self._runner.usage.include(result)
        return results

    def _run(
        self,
        runner: Runner,
        batches: Sequence[Batch],
        supervisor: Supervisor,
        progress: Progress | None,
    ) -> _Found:
        total, done, found = sum(batch.cost for batch in batches), 0, []
        # A gradient starts with the last batch, whose state the forward run may have left.
        backwards = any(batch.job.gradient for batch in batches)
        with supervisor.watching():
            for batch in batches[:: -1 if backwards else 1]:
                supervisor.bookmark = NO_BOOKMARK
                runner.machine.poll()
                try:
                    piece = self._piece(
                        runner,
                        batch,
                        supervisor,
                        part_of(progress, done / total, batch.cost / total),
                    )
                except (KeyboardInterrupt, Stopped) as interrupt:
                    # An interactive session keeps the traceback, whose frames keep the shards.
                    traceback.clear_frames(interrupt.__traceback__)
                    raise
                self._journals[batch.number].add(batch.job, piece, runner.machine)
                found.append((batch.number, piece))
                done += batch.cost
                if progress:
                    progress(done / total)
        return found

    def _piece(
        self, runner: Runner, batch: Batch, supervisor: Supervisor, progress: Progress | None
    ) -> Piece:
        """Run a batch from its saved state, or from its start if it has none that will serve."""
        journal, portion = self._journals[batch.number], batch.portion
        place = [self._seed or 0, batch.number, portion.cone, portion.rows.start]
        if self._seed is not None:
            runner = replace(runner, rng=np.random.default_rng([*place, portion.shots.start, 1]))
        if not self._checkpoint or batch.size > 1:
            with Phase.PASS:
                result = self._perform(runner, batch, place, progress)
        else:
            if batch.job.program.may_branch and not isinstance(batch.choice, FrameChoice):
                held = journal.held(portion).intersection(range(batch.job.program.qubits))
                batch = replace(batch, choice=batch.choice.holding(held))
            start = runner.rng.bit_generator.state
            for resumes in (True, False):
                own = replace(
                    runner, bookmark=partial(journal.bookmark, portion, supervisor, resumes)
                )
                with suppress(StaleState), Phase.PASS:
                    result = self._perform(own, batch, place, progress)
                    break
                runner.rng.bit_generator.state = start
                if runner.machine.world.rank == 0:
                    warnings.warn(_STALE.format(portion.rows.start), RuntimeWarning, stacklevel=1)
        result.include(batch.choice.summary(runner.machine.world.size))
        has_state = any(isinstance(value, Representation) for value in result.values)
        return Piece(portion, result, batch.choice.cone.columns, has_state)

    def _run_in_groups(
        self, groups: list[list[int]], batches: Sequence[Batch], progress: Progress | None
    ) -> _Found:
        """Run each group's batches on states of its own, and then give every rank all results."""
        world, usage = self._runner.machine.world, self._runner.usage
        shares = _dealt(batches, len(groups))
        own = next(
            (share for ranks, share in zip(groups, shares, strict=True) if world.rank in ranks), []
        )
        with Phase.SETUP:
            runner = replace(
                self._runner, machine=self._runner.machine.group(groups), usage=Usage()
            )
        mine, found = self._run_own(runner, own, progress), _Found()
        with Phase.READOUT:
            for ranks, share in zip(groups, shares, strict=True):
                if share:
                    pieces, used = world.broadcast((mine, runner.usage), ranks[0])
                    found += pieces
                    usage.add(used)
        usage.active_ranks = max(usage.active_ranks, len(groups[0]) * sum(map(bool, shares)))
        usage.sampling_seconds += runner.usage.sampling_seconds
        return found

    def _run_own(
        self, runner: Runner, batches: Sequence[Batch], progress: Progress | None
    ) -> _Found:
        """Run this group's batches. If any group fails or stops, all do, and raise alike."""
        world, group = self._runner.machine.world, runner.machine.world
        found, failure, has_stopped, alarms = _Found(), None, False, Alarms(world)
        supervisor = Supervisor(runner.machine, self._checkpoint, alarms)
        try:
            found = self._run(runner, batches, supervisor, progress)
        except Stopped:
            has_stopped = True
        except Abandoned:
            pass
        except Exception as error:
            alarms.sound(Alarm.FAILURE)
            if not group.all_have_failed(_FAILING_SECONDS):
                raise
            failure = error
        if failure:
            # A broken GPU would fail here too, and hide the first error.
            with suppress(Exception):
                group.calls.run_endings(PARTING_SECONDS)
        else:
            group.calls.run_endings()
        with Phase.WAITING, ExitStack() as waiting:
            world.watchers.append(supervisor.pass_on_signal)
            waiting.callback(world.watchers.remove, supervisor.pass_on_signal)
            any_stopped, any_failed = world.sum(np.array([has_stopped, bool(failure)], np.int64))
        alarms.settle()
        if any_failed:
            with world.agreed():
                if failure:
                    raise failure
        if any_stopped:
            raise Stopped
        return found


def _dealt(batches: Sequence[Batch], groups: int) -> list[list[Batch]]:
    """Give each batch, from the largest down, to the group that has the least so far."""
    shares, loads = [list[Batch]() for _ in range(groups)], [(0, n) for n in range(groups)]
    for batch in sorted(batches, key=lambda batch: -batch.cost):
        load, group = loads[0]
        heapq.heapreplace(loads, (load + batch.cost, group))
        shares[group].append(batch)
    return shares
