"""Reading a batch's readouts: row by row, or averaged or joined over the paths of one row."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Snapshot
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import (
    MAX_SHOTS,
    JobResult,
    Method,
    MixedStateError,
    PostselectionError,
    Usage,
)
from simulator.engine.paths.averaging import Average
from simulator.engine.paths.records import Ending, PathRecords
from simulator.engine.paths.tail import follow_tail
from simulator.engine.readout.base import ExactReadout, SampledReadout, Shots
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.sampled import Samples
from simulator.engine.readout.snapshots import SnapshotLog, Snapshots
from simulator.engine.representations.density.matrix import Density
from simulator.engine.schedule import Batch
from simulator.engine.state.sharded import ShardedState


class Reading:
    """The results of one batch, as they come in. Its methods are collective.

    Attributes:
        is_mixed: The shots have ended in more than one state.
    """

    def __init__(self, batch: Batch, rng: np.random.Generator, usage: Usage) -> None:
        self.is_mixed = False
        self._batch, self._rng, self._usage = batch, rng, usage
        job, readouts = batch.job, batch.cone.readouts.items()
        self._exact = {n: one for n, one in readouts if isinstance(one, ExactReadout)}
        self._sampled = {n: one for n, one in readouts if isinstance(one, SampledReadout)}
        self._snapshots = {n: one for n, one in readouts if isinstance(one, Snapshots)}
        self._logs = {
            n: [SnapshotLog(one.keep, batch.shots or 1, rng) for _ in range(batch.size)]
            for n, one in self._snapshots.items()
        }
        is_on_a_path = job.shots is not None and not job.averages
        self._needs_one_path = any(
            one.needs_one_path or is_on_a_path for one in self._exact.values()
        ) or any(isinstance(one, FinalState) and one.required for _, one in readouts)
        self._keeps_state = any(isinstance(one, FinalState) for _, one in readouts)
        self._records: list[PathRecords] = []
        self._values: list[Any] = [None] * len(job.readouts)
        self._averages: dict[int, Average] = {}
        self._draws: dict[int, list[Shots]] = {n: [] for n in self._sampled}
        self._shots = 0

    @property
    def takes_flips(self) -> bool:
        """Whether all it does is take samples in the computational basis."""
        readouts = self._batch.cone.readouts.values()
        return all(isinstance(one, Samples) and not one.basis for one in readouts)

    def rounds(self) -> Iterator[int | None]:
        """The shots to send through the program: those asked for, and more to fill them up."""
        yield (shots := self._batch.shots)
        tried = shots or 0
        while self._batch.job.fill_shots and shots and self._shots < shots:
            if tried >= MAX_SHOTS:
                raise PostselectionError(
                    "the postselected outcomes have a probability of zero, or too near it."
                )
            # A tenth more than the rate so far suggests, so that one more round is usually enough.
            wanted = math.ceil(1.1 * (shots - self._shots) * tried / (self._shots + 1))
            more = min(wanted, MAX_SHOTS)
            yield more
            tried += more

    def read_rows(self, state: ShardedState) -> None:
        """Read a state whose rows are those of a static program, each with its only path."""
        program = cast(StaticProgram, self._batch.cone.program)
        self._records.append(PathRecords.single(program.finish, self._batch.shots))
        for step in program.snapshots:
            for number, values in self._read_snapshot(step, state):
                for row, log in enumerate(self._logs[number]):
                    log.add(step.key, values[row : row + 1], self._records[0].shares)
        for number, values in self._read(Ending(state, self._records[0])):
            self._values[number] = values

    def take_snapshot(self, step: Snapshot, state: ShardedState, shares: NDArray[Any]) -> None:
        """Read some of the paths of one row, on their way."""
        for number, values in self._read_snapshot(step, state):
            self._logs[number][0].add(step.key, values, shares)

    def add(self, ending: Ending) -> None:
        """Read some of the paths of one row."""
        shots, shares = self._batch.shots, ending.records.shares
        self._note_mixed(bool(self._records) or len(shares) > 1 or shots not in (None, shares[0]))
        self._records.append(ending.records)
        for number, values in self._read(ending):
            own = Average.of(values, shares, self._batch.job.averages and shots is not None)
            earlier = self._averages
            earlier[number] = earlier[number].merged(own) if number in earlier else own
            self._values[number] = earlier[number].mean
        self._shots += int(shares.sum())
        if ending.tail and self._keeps_state and not self.is_mixed:
            ((drawn,),) = self._draws.values()
            self._note_mixed(not follow_tail(ending, drawn, self._rng))

    def result(self) -> JobResult:
        rows = self._batch.size
        order = self._order_of_shots()
        for number, parts in self._draws.items():
            whole = Shots.joined(parts).take(order)
            each = len(whole.indices) // rows
            self._values[number] = [
                whole.take(slice(n * each, (n + 1) * each)) for n in range(rows)
            ]
        for number, logs in self._logs.items():
            self._values[number] = [log.saved() for log in logs]
        averages = self._averages if self._batch.job.averages else {}
        return JobResult(self._values, [self._records] * rows, averages=averages)

    def _order_of_shots(self) -> slice | NDArray[np.intp]:
        """Shuffle a cone's shots if other cones have some too.

        Each cone draws its own errors, and sorts its shots by them. Side by side, those would seem
        to be correlated.
        """
        job, cone = self._batch.job, self._batch.cone
        draws = sum(isinstance(readout, SampledReadout) for readout in job.readouts)
        is_apart = cone.method is Method.TRAJECTORIES and 0 < len(self._draws) < draws
        return self._rng.permutation(self._shots) if is_apart else slice(None)

    def _read_snapshot(self, step: Snapshot, state: ShardedState) -> list[tuple[int, NDArray[Any]]]:
        density = Density(state) if self._batch.cone.is_density else None
        with self._counted_apart(state):
            return [
                (number, one.readout.read_density(density) if density else one.readout.read(state))
                for number, one in self._snapshots.items()
                if one.point == step.point
            ]

    def _read(self, ending: Ending) -> list[tuple[int, NDArray[Any]]]:
        """Take the samples, and return the exact results of each row of the state."""
        state, rng = ending.state, self._rng
        density = Density(state) if self._batch.cone.is_density else None
        state.machine.backend.synchronize()
        with self._counted_apart(state):
            exact = [
                (number, readout.read_density(density) if density else readout.read(state))
                for number, readout in self._exact.items()
            ]
            started = time.perf_counter()
            for number, readout in self._sampled.items():
                self._draws[number].append(
                    cast(Samples, readout).draw_from_density(density, self._batch.shots or 0, rng)
                    if density
                    else readout.draw(ending, self._shots, rng)
                )
            self._usage.sampling_seconds += (time.perf_counter() - started) * bool(self._sampled)
        return exact

    def _note_mixed(self, is_mixed: bool) -> None:
        self.is_mixed |= is_mixed
        if is_mixed and self._needs_one_path:
            raise MixedStateError

    @contextlib.contextmanager
    def _counted_apart(self, state: ShardedState) -> Iterator[None]:
        """Count what is done to the state with the readouts, and not with its gates."""
        usual, state.work = state.work, self._usage.readouts
        try:
            yield
        finally:
            state.work = usual
