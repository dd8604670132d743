"""Running one batch: its state, its paths, and its readouts."""

import contextlib
import math
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np

from simulator.circuit.digest import digest
from simulator.circuit.programs import StaticProgram
from simulator.engine.gradients import differentiate
from simulator.engine.job import JobResult, MixedStateError, PostselectionError, Usage
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.branching import IdleQubitsTouched, Path, PathRecord, explore
from simulator.engine.paths.tail import follow_tail
from simulator.engine.plans.evolve import carry_out, evolve
from simulator.engine.plans.follower import Progress
from simulator.engine.readout.base import ExactReadout, SampledReadout, Shots
from simulator.engine.readout.exact import FinalState
from simulator.engine.schedule import Batch
from simulator.engine.state.sharded import ShardedState, Work

# The most shots that NumPy can split between two outcomes.
_MAX_SHOTS = 1 << 62


class KeptState:
    """The final state of the last batch, for a gradient that may follow. It is never pickled."""

    def __init__(self) -> None:
        self._states: dict[Hashable, ShardedState] = {}

    def __reduce__(self) -> tuple[type["KeptState"], tuple[()]]:
        return KeptState, ()

    def put(self, batch: Batch, state: ShardedState) -> None:
        self._states = {self._key(batch, state.machine): state}

    def take(self, batch: Batch, machine: Machine) -> ShardedState | None:
        """The state in which the batch ends, if it is the one here. Any other is freed."""
        states, self._states = self._states, {}
        return states.get(self._key(batch, machine)) if states else None

    def clear(self) -> None:
        self._states = {}

    @staticmethod
    def _key(batch: Batch, machine: Machine) -> Hashable:
        program, cone = cast(StaticProgram, batch.cone.program), batch.cone
        start = digest(batch.job.initial, batch.rows) if batch.job.initial else None
        angles = program.angles[batch.rows]
        return (
            machine,
            program.gates.key,
            len(angles),
            angles.tobytes(),
            start,
            program.prepared,
            cone.held,
            cone.widest,
        )


@dataclass
class Runner:
    """Runs batches on one machine, and adds up their cost. Its methods are collective."""

    machine: Machine
    rng: np.random.Generator
    usage: Usage
    kept: KeptState
    # Whether a forward run leaves its final state in `kept`.
    keep_state: bool = False

    def run(self, batch: Batch, progress: Progress | None) -> JobResult:
        """The results of the batch's rows, for the readouts of its cone and by its symbols."""
        gradient = batch.job.gradient
        result = JobResult([None] * len(batch.job.readouts), [[]] * batch.size)
        if gradient is None or gradient.with_values:
            result = self._run_forward(batch, None if gradient else progress)
        if gradient:
            final_state = partial(self._final_state, batch)
            result.gradients, result.amplitude_gradients = differentiate(
                batch, gradient, final_state
            )
            self.kept.clear()
        return result

    def _run_forward(self, batch: Batch, progress: Progress | None) -> JobResult:
        """Run until no path meets a qubit that the state lacks.

        Each attempt draws the same random numbers, or starting again would favour some outcomes.
        """
        start = self.rng.bit_generator.state
        while True:
            try:
                return self._follow_paths(batch, progress)
            except IdleQubitsTouched as more:
                held = batch.cone.held | more.qubits
            batch = batch._replace(cone=replace(batch.cone, held=held))
            self.rng.bit_generator.state = start

    def _follow_paths(self, batch: Batch, progress: Progress | None) -> JobResult:
        job, cone = batch.job, batch.cone
        self.kept.clear()
        state, reading = self._initial_state(batch), _Reading(self, batch)
        is_static = isinstance(cone.program, StaticProgram)
        observed = None if is_static else job.observed
        with contextlib.ExitStack() as cleanup:
            # A traceback would otherwise keep the memory of a failed run.
            cleanup.callback(state.close)
            can_restart = job.initial is not None and not job.initial.is_single_use
            restart = partial(self._write_initial, batch) if can_restart else None
            for attempt, shots in enumerate(reading.rounds()):
                if attempt:
                    self._write_initial(batch, state)
                cursor = cone.program.start(batch.rows, observed)
                walk = explore(state, cursor, shots, self.rng, progress, restart, cone.scratch)
                with contextlib.closing(walk):
                    for path in walk:
                        reading.add(path)
            result = reading.result()
            keepers = [n for n, readout in cone.readouts.items() if isinstance(readout, FinalState)]
            if keepers and not reading.is_mixed:
                result.values[keepers[0]] = state
                cleanup.pop_all()
            elif is_static and job.shots is None and (job.gradient or self.keep_state):
                self.kept.put(batch, state)
                cleanup.pop_all()
        return result

    def _final_state(self, batch: Batch) -> ShardedState:
        if state := self.kept.take(batch, self.machine):
            state.work = self.usage.gates
            return state
        program, state = cast(StaticProgram, batch.cone.program), self._initial_state(batch)
        for step in program.prepared:
            carry_out(state, step)
        evolve(state, program.gates, program.angles[batch.rows])
        return state

    def _initial_state(self, batch: Batch) -> ShardedState:
        """Allocate the batch's state, and write what it starts from."""
        cone, initial, usage = batch.cone, batch.job.initial, self.usage
        if initial and (state := initial.donate(sorted(cone.held))):
            state.machine = self.machine
        else:
            started = time.perf_counter()
            state = ShardedState(
                self.machine, cone.program.qubits, batch.size, cone.widest, cone.held
            )
            usage.allocation_seconds += time.perf_counter() - started
            self._write_initial(batch, state)
        state.work = usage.gates
        usage.simulated_qubits = max(usage.simulated_qubits, state.bits)
        usage.shard_bytes = max(usage.shard_bytes, state.shard_bytes)
        usage.active_ranks = max(usage.active_ranks, 1 << state.rank_bits)
        return state

    @staticmethod
    def _write_initial(batch: Batch, state: ShardedState) -> None:
        state.reset()
        if batch.job.initial:
            batch.job.initial.write(state, batch.rows)


class _Reading:
    """The readouts of one batch, averaged or joined over its paths."""

    def __init__(self, runner: Runner, batch: Batch) -> None:
        self.records: list[PathRecord] = []
        # Whether the shots have ended in more than one state.
        self.is_mixed = False
        self._runner, self._batch = runner, batch
        readouts = batch.cone.readouts.items()
        self._exact = {n: one for n, one in readouts if isinstance(one, ExactReadout)}
        self._sampled = {n: one for n, one in readouts if isinstance(one, SampledReadout)}
        self._needs_one_path = any(
            one.needs_one_path or batch.job.shots is not None for one in self._exact.values()
        ) or any(isinstance(one, FinalState) and one.required for _, one in readouts)
        self._keeps_state = any(isinstance(one, FinalState) for _, one in readouts)
        self._means: dict[int, Any] = {}
        self._draws: dict[int, list[list[Shots]]] = {n: [] for n in self._sampled}
        self._probability, self._shots = 0.0, 0

    def rounds(self) -> Iterator[int | None]:
        """The shots to send through the program: those asked for, and more to fill them up."""
        job = self._batch.job
        yield job.shots
        tried = job.shots or 0
        while job.fill_shots and job.shots and self._shots < job.shots:
            if tried >= _MAX_SHOTS:
                raise PostselectionError(
                    "the postselected outcomes have a probability of zero, or too near it."
                )
            # A tenth more than the rate so far suggests, so that one more round is usually enough.
            wanted = math.ceil(1.1 * (job.shots - self._shots) * tried / (self._shots + 1))
            more = min(wanted, _MAX_SHOTS)
            yield more
            tried += more

    def add(self, path: Path) -> None:
        self._note_mixed(bool(self.records) or path.shots != self._batch.job.shots)
        finish = path.finish
        moved = frozenset[int]().union(*(step.touched for step in finish.tail))
        finish = replace(finish, tail=()) if finish.tail else finish
        self.records.append(PathRecord(finish, path.probability, path.shots, moved))
        self._probability += path.probability
        usage = self._runner.usage
        path.state.machine.backend.synchronize()
        with _counted_apart(path.state, usage.readouts):
            for number, exact in self._exact.items():
                value, mean = exact.read(path.state), self._means.get(number)
                share = path.probability / (self._probability or 1)
                self._means[number] = value if mean is None else mean + share * (value - mean)
            started = time.perf_counter()
            for number, sampled in self._sampled.items():
                self._draws[number].append(sampled.draw(path, self._shots, self._runner.rng))
            usage.sampling_seconds += (time.perf_counter() - started) * bool(self._sampled)
        self._shots += path.shots or 0
        if path.finish.tail and self._keeps_state and not self.is_mixed:
            (((drawn,),),) = self._draws.values()
            self._note_mixed(not follow_tail(path, drawn, self._runner.rng))

    def _note_mixed(self, is_mixed: bool) -> None:
        self.is_mixed |= is_mixed
        if is_mixed and self._needs_one_path:
            raise MixedStateError

    def result(self) -> JobResult:
        values = [self._means.get(number) for number in range(len(self._batch.job.readouts))]
        rows = range(self._batch.size)
        for number, paths in self._draws.items():
            values[number] = [Shots.joined([path[row] for path in paths]) for row in rows]
        return JobResult(values, [self.records] * len(rows))


@contextlib.contextmanager
def _counted_apart(state: ShardedState, work: Work) -> Iterator[None]:
    """Count what is done to the state in `work`, and not with its gates."""
    usual, state.work = state.work, work
    try:
        yield
    finally:
        state.work = usual
