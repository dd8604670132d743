"""Running one batch: its state, its paths, and its readouts."""

import contextlib
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from simulator.circuit.digest import digest
from simulator.circuit.events import Initialize
from simulator.circuit.programs import StaticProgram
from simulator.engine.gradients import differentiate
from simulator.engine.job import JobResult, Method, Usage
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.branch_batch import Wanted
from simulator.engine.paths.executor import BranchExecutor, IdleQubitsTouched
from simulator.engine.paths.history import History
from simulator.engine.plans.evolve import evolve, initialize
from simulator.engine.plans.executor import Progress
from simulator.engine.reading import Reading
from simulator.engine.readout.base import MOST_PATHS
from simulator.engine.readout.exact import FinalState
from simulator.engine.representations.density.doubling import both_sides
from simulator.engine.representations.density.matrix import Density
from simulator.engine.schedule import Batch
from simulator.engine.state.sharded import ShardedState, rank_bits_for
from simulator.engine.state.transfer import gather
from simulator.errors import OutOfMemoryError

_Writer = Callable[[ShardedState], None]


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
        write = self._initial_writer(batch)
        state, reading = self._initial_state(batch, write), Reading(batch, self.rng, self.usage)
        restart = write if job.initial and not job.initial.is_single_use else None
        most_paths = min([MOST_PATHS, *(own.most_paths for own in cone.readouts.values())])
        history = History(state, restart, cone.scratch, most_paths)
        # A traceback would otherwise keep the memory of a failed run.
        with contextlib.closing(history):
            program = cone.program
            is_straight = isinstance(program, StaticProgram) and cone.method != Method.TRAJECTORIES
            if is_straight:
                self._evolve(batch, state, progress)
                reading.read_rows(state)
            else:
                wanted = Wanted(job.observed, cone.is_density, reading.takes_flips)
                walk = BranchExecutor(history, wanted, self.rng, reading.take_snapshot, progress)
                for shots in reading.rounds():
                    for ending in walk.endings(program.cursor(batch.rows.start), shots):
                        reading.add(ending)
            result = reading.result()
            keepers = [n for n, readout in cone.readouts.items() if isinstance(readout, FinalState)]
            may_follow = job.shots is None and (job.gradient or self.keep_state)
            if keepers and not reading.is_mixed:
                result.values[keepers[0]] = history.release()
            elif is_straight and may_follow and not cone.is_density:
                self.kept.put(batch, history.release())
        return result

    def _final_state(self, batch: Batch) -> ShardedState:
        if state := self.kept.take(batch, self.machine):
            if not state.should_spill_for(batch.copies - 1):
                self._require_room_to_evolve(batch, allocated=1)
                state.work = self.usage.gates
                return state
            state.close()
        state = self._initial_state(batch, self._initial_writer(batch))
        self._evolve(batch, state)
        return state

    @staticmethod
    def _evolve(batch: Batch, state: ShardedState, progress: Progress | None = None) -> None:
        """Run a static program on all rows of a batch."""
        program, density = cast(StaticProgram, batch.cone.program), Density(state)
        is_density = batch.cone.is_density
        for step in program.prepared:
            (density.initialize if is_density else partial(initialize, state))(step)
        run = density.evolve if is_density else partial(evolve, state)
        run(program.gates, program.angles[batch.rows], progress)
        if progress:
            progress(1.0)

    def _initial_state(self, batch: Batch, write: _Writer) -> ShardedState:
        """Allocate the batch's state, and write what it starts from."""
        cone, initial, usage = batch.cone, batch.job.initial, self.usage
        donor = None if cone.is_density else initial
        if donor and (state := donor.donate(sorted(cone.held), cone.widest, batch.copies)):
            state.machine = self.machine
        else:
            started = time.perf_counter()
            state = self._allocate(batch)
            usage.allocation_seconds += time.perf_counter() - started
            write(state)
        state.work = usage.gates
        usage.method = max(usage.method, cone.method)
        usage.simulated_qubits = max(usage.simulated_qubits, len(cone.held))
        usage.shard_bytes = max(usage.shard_bytes, state.shard_bytes)
        usage.host_bytes = max(usage.host_bytes, state.spill.host_bytes if state.spill else 0)
        usage.active_ranks = max(usage.active_ranks, 1 << state.rank_bits)
        return state

    def _allocate(self, batch: Batch) -> ShardedState:
        cone, qubits = batch.cone, batch.cone.program.qubits
        if not cone.is_density:
            self._require_room_to_evolve(batch)
            return ShardedState(
                self.machine, qubits, batch.size, cone.widest, cone.held, batch.copies
            )
        try:
            self._require_room_to_evolve(batch)
            held = both_sides(cone.held, qubits)
            return ShardedState(
                self.machine, 2 * qubits, batch.size, cone.widest, held, batch.copies
            )
        except OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"exact noise on {len(cone.held)} qubits takes a density matrix, which is a state "
                f"of twice as many: {error} Or average over runs of {len(cone.held)} qubits, with "
                "trajectories=N or --trajectories N."
            ) from None

    def _require_room_to_evolve(self, batch: Batch, allocated: int = 0) -> None:
        """Raise `OutOfMemoryError` now if the states that an evolution holds would not fit."""
        cone, machine = batch.cone, self.machine
        if not cone.program.scratch or machine.may_spill:
            return
        copies = 1 + bool(batch.job.gradient) + cone.program.scratch
        rank_bits = rank_bits_for(cone.bits, machine.world.size, cone.widest)
        if machine.fits(cone.bits, rank_bits, batch.size, copies - allocated):
            return
        try:
            # Asking for all at once gives the refusal the sizes and the advice that suit all.
            machine.allocate(cone.bits, rank_bits, batch.size * (copies - allocated))
        except OutOfMemoryError as error:
            what = "the gradient of an evolution" if batch.job.gradient else "an evolution"
            rest = f", of which {allocated} is allocated" if allocated else ""
            raise OutOfMemoryError(f"{what} holds {copies} states at once{rest}: {error}") from None

    def _initial_writer(self, batch: Batch) -> _Writer:
        """The function that sets a state to the start of the batch.

        A density matrix's amplitudes are read now, since the matrix may leave no room to read them.
        """
        initial, step = batch.job.initial, None
        if initial and batch.cone.is_density:
            held, widest = initial.fitted(frozenset(), 0)
            pure = ShardedState(self.machine, batch.cone.program.qubits, batch.size, widest, held)
            with contextlib.closing(pure):
                initial.write(pure, batch.rows)
                step = Initialize(tuple(initial.held), gather(pure, initial.held))

        def write(state: ShardedState) -> None:
            state.reset()
            if step:
                Density(state).initialize(step)
            elif initial:
                initial.write(state, batch.rows)

        return write
