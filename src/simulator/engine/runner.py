"""Running one batch: its state, its paths, and its readouts."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

import numpy as np

from simulator.circuit.events import Collapse, Cursor, Finish, ForgottenValueRead, Step
from simulator.circuit.programs import Replay, StaticProgram
from simulator.engine.gradients import differentiate
from simulator.engine.job import Job, JobResult, Usage
from simulator.engine.kept import KeptState
from simulator.engine.machine.machine import Machine
from simulator.engine.methods import Choice
from simulator.engine.paths.executor import BranchExecutor, IdleQubitsTouched, Wanted
from simulator.engine.paths.history import History, Timeline
from simulator.engine.paths.records import Ending
from simulator.engine.paths.splitting import EntropySplitter, OnePathSplitter, PathsPart, Splitter
from simulator.engine.plans.executor import Progress
from simulator.engine.reading import Reading
from simulator.engine.readout.base import SampledBits
from simulator.engine.readout.exact import Workspace
from simulator.engine.representations.base import Representation
from simulator.engine.representations.sharded import Rerun, Restart, ShardedRepresentation
from simulator.engine.schedule import Batch
from simulator.engine.sector_run import SectorRun
from simulator.engine.sector_search import SectorChoice
from simulator.engine.state.bookmark import NO_BOOKMARK, Bookmark
from simulator.engine.state.sharded import ShardedState, rank_bits_for
from simulator.errors import InputError, OutOfMemoryError
from simulator.stopwatch import Phase

T = TypeVar("T")


@dataclass
class Runner:
    """Runs batches on one machine, and adds up their cost. Its methods are collective."""

    machine: Machine
    rng: np.random.Generator
    usage: Usage
    kept: KeptState
    # Whether a forward run leaves its final state in `kept`.
    keep_state: bool = False
    # The one that the caller asked for.
    representation: str = "auto"
    # Starts counting the steps of a forward run. It may be told which qubits the state stores.
    bookmark: Callable[..., Bookmark] = lambda held=None: NO_BOOKMARK

    def run(self, batch: Batch, progress: Progress | None) -> JobResult:
        """Return the results of the batch's rows, for its cone's readouts and by its symbols."""
        if isinstance(batch.choice, SectorChoice):
            run = SectorRun(batch, self.machine, self.rng, self.usage, self.bookmark)
            return run.result(self.kept, self.keep_state, progress)
        try:
            return self._run_dense(batch, progress)
        except OutOfMemoryError as error:
            raise batch.choice.explaining(error) from None

    def _run_dense(self, batch: Batch, progress: Progress | None) -> JobResult:
        gradient = batch.job.gradient
        if gradient is None or gradient.with_values:
            result = self._attempt(batch, partial(self._read_paths, None if gradient else progress))
        else:
            result = JobResult([None] * len(batch.job.readouts), [[]] * batch.size)
        if gradient:
            rerun = Rerun(partial(self._prepared_state, batch), partial(self._final_state, batch))
            sweep = partial(batch.choice.representation.backpropagate, rerun)
            result.gradients, result.amplitude_gradients = differentiate(batch, gradient, sweep)
            self.kept.clear()
        return result

    def count_paths(self, job: Job, choice: Choice, limit: float) -> float:
        """Estimate the most paths that a row has, from three rows. See `Census.count`."""
        scratch, most = replace(self, usage=Usage()), 0.0

        def count(batch: Batch, cursor: Cursor) -> float:
            with scratch._history(batch) as history:
                census = choice.census(history, Splitter(self.rng), Wanted(choice.observed))
                return census.count(cursor, limit)

        self.kept.clear()
        for row in dict.fromkeys((len(job.rows) // 3, len(job.rows) - 1, 0)):
            if most <= limit:
                batch = Batch.of_row(job, choice, row)
                most = max(most, self._attempt(batch, count))
        return most

    def path_entropy(self, job: Job, choice: Choice) -> float:
        """Return the entropy of the outcomes on one random path of the first row, in bits."""
        scratch = replace(self, usage=Usage(), rng=np.random.default_rng(0))

        def follow(batch: Batch, cursor: Cursor) -> float:
            with scratch._history(batch) as history:
                splitter = EntropySplitter(scratch.rng)
                executor = choice.executor(history, splitter, Wanted(choice.observed, True))
                list(executor.endings(cursor, np.ones(1, np.int64)))
            return splitter.entropy

        self.kept.clear()
        # The path may have a fault that none of the shots will meet.
        with contextlib.suppress(InputError):
            return scratch._attempt(Batch.of_row(job, choice, 0), follow)
        return 0.0

    def _attempt(self, batch: Batch, walk: Callable[[Batch, Cursor], T]) -> T:
        """Walk until no path meets a qubit that the state lacks, or a value that is forgotten.

        Each attempt draws the same random numbers, or starting again would favour some outcomes.
        """
        cursor = batch.choice.cone.program.cursor(batch.rows.parameters)
        if not batch.choice.cone.program.may_branch:
            return walk(batch, cursor)
        start = self.rng.bit_generator.state
        while True:
            try:
                return walk(batch, cursor.copy())
            except IdleQubitsTouched as more:
                batch = replace(batch, choice=batch.choice.holding(more.qubits))
            except ForgottenValueRead:
                pass
            self.rng.bit_generator.state = start

    def _read_paths(self, progress: Progress | None, batch: Batch, cursor: Cursor) -> JobResult:
        choice, program = batch.choice, batch.choice.cone.program
        self.kept.clear()
        with self._history(batch) as history:
            reading = Reading(batch, self.rng, self.usage)
            wanted = Wanted(
                choice.observed, reading.only_samples, reading.take_snapshot, reading.take_series
            )
            executor = choice.executor(history, Splitter(self.rng), wanted, progress)
            for shares in reading.rounds():
                for state, ending in executor.endings(cursor.copy(), shares):
                    reading.add(cast(Representation, state), ending)
                    if ending.tail and (drawn := reading.draws_for_the_state):
                        reading.note_mixed(not self._run_tail(history.state, ending, drawn))
            result, may_follow = reading.result(), batch.job.gradient or self.keep_state
            if reading.state_number is not None and not reading.is_mixed:
                result.values[reading.state_number] = choice.representation(history.release())
            elif may_follow and not (program.may_branch or program.noise_width or batch.shots):
                self.kept.put(batch, history.release())
        return result

    def _run_tail(self, state: ShardedRepresentation, ending: Ending, drawn: SampledBits) -> bool:
        """Take a sampled state through the steps that were left out, unless its shots part there.

        The samples decide the outcomes on qubits that have not moved since.
        """
        # With no final measurement, nothing was sampled.
        unmoved = set(state.held if ending.records.finish.measured else ())
        decided: list[Step] = []
        for step in ending.tail:
            if isinstance(step, Collapse) and step.qubit in unmoved:
                if len(found := np.unique(drawn.parity(1 << step.qubit))) > 1:
                    return False
                decided.append(Collapse(step.qubit, postselect=int(found[0])))
            unmoved -= step.touched
        try:
            self._run_in_place(state, decided, np.ones(1))
            self._run_in_place(state, ending.tail, ending.records.shares)
        except PathsPart:
            return False
        return True

    def _run_in_place(
        self, state: ShardedRepresentation, steps: Sequence[Step], shares: np.ndarray
    ) -> None:
        executor = BranchExecutor(Timeline(state), OnePathSplitter(self.rng), Wanted())
        list(executor.endings(Replay([*steps, Finish((), {})]), shares))

    def _final_state(self, batch: Batch) -> ShardedState:
        """Find or compute the state in which a batch with no noise or branches ends."""
        if isinstance(state := self.kept.take(batch, self.machine), ShardedState):
            if not state.should_spill_for(batch.shape.copies - 1):
                self._require_room_to_evolve(batch, allocated=1)
                state.work = self.usage.gates
                return state
            state.close()
        cursor = batch.choice.cone.program.cursor(batch.rows.parameters)
        with self._history(batch) as history:
            executor = batch.choice.executor(history, Splitter(self.rng), Wanted())
            list(executor.endings(cursor, np.ones(batch.size)))
            return history.release()

    def _prepared_state(self, batch: Batch) -> tuple[ShardedState, Restart]:
        """Allocate the batch's state, and return how to take it up to a static program's gates."""
        self.kept.clear()
        storage, write = self._initial_state(batch)

        def restart(own: ShardedState) -> None:
            cast(Restart, write)(own)
            for step in cast(StaticProgram, batch.choice.cone.program).prepared:
                batch.choice.representation(own).initialize(step)

        return storage, restart

    @contextlib.contextmanager
    def _history(self, batch: Batch) -> Iterator[History]:
        cone, (storage, restart) = batch.choice.cone, self._initial_state(batch)
        history = History(
            batch.choice.representation(storage),
            restart,
            cone.scratch,
            cone.most_paths,
            self.bookmark(storage.held),
        )
        # A traceback would otherwise keep the memory of a failed run.
        with contextlib.closing(history):
            yield history
            history.bookmark.end()

    def _initial_state(self, batch: Batch) -> tuple[ShardedState, Restart | None]:
        """Allocate the batch's state, and write what it starts from."""
        choice, usage = batch.choice, self.usage
        with Phase.ALLOCATION:
            self._require_room_to_evolve(batch)
            state, write = choice.representation.open(self.machine, batch.shape, batch.initial)
        if write:
            write(state)
        state.work = usage.gates
        usage.include(choice.summary(self.machine.world.size))
        usage.note_state(state.shard_bytes, 1 << state.rank_bits)
        usage.host_bytes = max(usage.host_bytes, state.spill.host_bytes if state.spill else 0)
        return state, write

    def _require_room_to_evolve(self, batch: Batch, allocated: int = 0) -> None:
        """Raise `OutOfMemoryError` now if an evolution's or a workspace's states would not fit."""
        cone, bits, machine = batch.choice.cone, batch.choice.bits, self.machine
        workspace = next(
            (one for one in cone.readouts.values() if isinstance(one, Workspace)), None
        )
        if not (workspace or cone.program.scratch) or machine.may_spill:
            return
        if workspace:
            what, copies = workspace.purpose, cone.copies(batch.job)
        else:
            what = "the gradient of an evolution" if batch.job.gradient else "an evolution"
            copies = 1 + bool(batch.job.gradient) + cone.program.scratch
        if (start := batch.initial) and start.is_single_use and len(start.held) == bits:
            allocated = 1
        rank_bits = rank_bits_for(bits, machine.world.size, cone.widest)
        if machine.fits(bits, rank_bits, batch.size, copies - allocated):
            return
        try:
            # Asking for all at once gives the refusal the sizes and the advice that suit all.
            machine.allocate(bits, rank_bits, batch.size * (copies - allocated))
        except OutOfMemoryError as error:
            rest = f", of which {allocated} is allocated" if allocated else ""
            raise OutOfMemoryError(f"{what} holds {copies} states at once{rest}: {error}") from None
