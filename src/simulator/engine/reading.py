"""Reading a batch's readouts from its paths, and averaging or joining them by row."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places
from simulator.circuit.events import Snapshot
from simulator.engine.job import JobResult, MixedStateError, PostselectionError, Usage
from simulator.engine.paths.averaging import Average
from simulator.engine.paths.records import Ending, PathRecords
from simulator.engine.paths.table import PathTable
from simulator.engine.readout.base import ExactReadout, SampledBits, SampledReadout
from simulator.engine.readout.exact import FinalState
from simulator.engine.readout.sampled import Samples
from simulator.engine.readout.snapshots import SnapshotLog, Snapshots
from simulator.engine.representations.base import Evolvable, Representation
from simulator.engine.sampling import MAX_SHOTS, Shots, Trajectories
from simulator.engine.schedule import Batch
from simulator.stopwatch import Phase


class Reading:
    """The results of one batch, as they come in. Its methods are collective.

    Attributes:
        state_number: That of the readout of the final state, if there is one.
        is_mixed: Some row's shots have ended in more than one state, if that matters.
    """

    def __init__(self, batch: Batch, rng: np.random.Generator, usage: Usage) -> None:
        self._batch, self._rng, self._usage = batch, rng, usage
        self._exact: dict[int, ExactReadout] = {}
        self._sampled: dict[int, SampledReadout] = {}
        self._logs: dict[int, list[SnapshotLog]] = {}
        self._by_point: dict[int, list[tuple[ExactReadout, list[SnapshotLog]]]] = {}
        self.state_number: int | None = None
        self.is_mixed, self._needs_one_path = not batch.portion.has_all_shots, False
        is_on_a_path = isinstance(batch.choice.sampling, Shots)
        for number, one in batch.choice.cone.readouts.items():
            if isinstance(one, Snapshots):
                logs = [SnapshotLog(one.keep, batch.shots or 1, rng) for _ in range(batch.size)]
                self._logs[number] = logs
                self._by_point.setdefault(one.point, []).append((one.readout, logs))
            elif isinstance(one, ExactReadout):
                self._exact[number] = one
                self._needs_one_path |= one.needs_one_path or is_on_a_path
            elif isinstance(one, SampledReadout):
                self._sampled[number] = one
            elif isinstance(one, FinalState):
                self.state_number = number
                self._needs_one_path |= one.required
        self._endings: list[Ending] = []
        self._averages: dict[int, Average] = {}
        self._draws: dict[int, list[SampledBits]] = {number: [] for number in self._sampled}
        # By row, the paths that have ended and their shots.
        self._paths, self._shots = np.zeros((2, batch.size), np.int64)

    @property
    def only_samples(self) -> bool:
        """Whether all it does is take samples in the computational basis."""
        readouts = self._batch.choice.cone.readouts.values()
        return all(isinstance(one, Samples) and not one.basis for one in readouts)

    @property
    def draws_for_the_state(self) -> SampledBits | None:
        """The samples so far, if the final state is wanted and there can still be one."""
        if self.state_number is None or self.is_mixed:
            return None
        ((drawn,),) = self._draws.values()
        return drawn

    def rounds(self) -> Iterator[NDArray[Any]]:
        """Yield each row's shots or probability: as asked for, and then more to fill them up."""
        shots, sampling = self._batch.shots or 0, self._batch.choice.sampling
        yield (tried := np.full(self._batch.size, shots or 1.0))
        while isinstance(sampling, Shots) and sampling.fill and (self._shots < shots).any():
            lacking, tried = (shots - self._shots).clip(0), tried.astype(float)
            if tried[lacking > 0].max() >= MAX_SHOTS:
                raise PostselectionError(
                    "the postselected outcomes have a probability of zero, or too near it."
                )
            # A tenth more than the rate so far suggests, so that one more round is usually enough.
            more = np.ceil(1.1 * lacking * tried / (self._shots + 1)).clip(max=MAX_SHOTS)
            yield more.astype(np.int64)
            tried += more

    def take_snapshot(
        self, step: Snapshot, state: Evolvable | Representation, paths: PathTable
    ) -> None:
        """Read some paths on their way."""
        with self._counted_apart(own := cast(Representation, state)):
            for readout, logs in self._by_point.get(step.point, ()):
                values = readout.read(own)
                for row, places in self._by_row(paths.owners):
                    logs[row].add(step.key, values[places], paths.shares[places])

    def take_series(self, path: PathTable, steps: list[Snapshot], state: Evolvable) -> None:
        """Read one path's snapshots of one point, which are the rows of a state."""
        with self._counted_apart(own := cast(Representation, state)):
            for readout, logs in self._by_point.get(steps[0].point, ()):
                keys = [step.key for step in steps]
                logs[path.owners[0]].add_each(keys, readout.read(own), path.shares)

    def add(self, state: Representation, ending: Ending) -> None:
        """Read some paths that have ended."""
        batch, shares, owners = self._batch, ending.records.shares, ending.owners
        self._endings.append(ending)
        if batch.choice.may_branch and (self._needs_one_path or self.state_number is not None):
            np.add.at(self._paths, owners, 1)
            has_lost_shots = batch.shots is not None and (shares != batch.shots).any()
            self.note_mixed(bool(self._paths.max() > 1 or has_lost_shots))
        is_estimate = isinstance(batch.choice.sampling, Trajectories)
        state.storage.machine.backend.synchronize()
        with self._counted_apart(state):
            for number, readout in self._exact.items():
                own = Average.of(readout.read(state), shares, owners, batch.size, is_estimate)
                earlier = self._averages.get(number)
                self._averages[number] = own if earlier is None else earlier.merged(own)
            if self._sampled:
                started, first_shot = time.perf_counter(), int(self._shots[0])
                for number, sampled in self._sampled.items():
                    self._draws[number].append(sampled.draw(state, ending, first_shot, self._rng))
                self._usage.sampling_seconds += time.perf_counter() - started
        if batch.shots:
            np.add.at(self._shots, owners, shares)

    def note_mixed(self, is_mixed: bool) -> None:
        self.is_mixed |= is_mixed
        if is_mixed and self._needs_one_path:
            raise MixedStateError

    def result(self) -> JobResult:
        values: list[Any] = [None] * len(self._batch.job.readouts)
        for number, average in self._averages.items():
            values[number] = average.mean
        spans = self._shots_by_row() if self._draws else []
        for number, parts in self._draws.items():
            values[number] = [*map(SampledBits.joined(parts).take, spans)]
        for number, logs in self._logs.items():
            values[number] = [log.saved() for log in logs]
        is_estimate = isinstance(self._batch.choice.sampling, Trajectories)
        return JobResult(
            values, self._records_by_row(), averages=self._averages if is_estimate else {}
        )

    def _by_row(self, owners: Places) -> list[tuple[int, slice | Places]]:
        """List the rows that have some of these paths, with the places of their own."""
        if self._batch.size == 1:
            return [(0, slice(None))]
        order = np.argsort(owners, kind="stable")
        rows, firsts = np.unique(owners[order], return_index=True)
        return [*zip(rows.tolist(), np.split(order, firsts[1:]), strict=True)]

    def _records_by_row(self) -> list[list[PathRecords]]:
        size = self._batch.size
        if size == 1:
            return [[ending.records for ending in self._endings]]
        if not self._batch.choice.may_branch:
            return [[self._endings[0].records.take(slice(1))]] * size
        by_row: list[list[PathRecords]] = [[] for _ in range(size)]
        for records, owners, *_ in self._endings:
            for row, places in self._by_row(owners):
                by_row[row].append(records.take(places))
        return by_row

    def _shots_by_row(self) -> list[slice | Places]:
        """Return the places of each row's shots, in the order of its paths.

        They are shuffled if other cones have some too. Each cone draws its own errors, and sorts
        its shots by them, so side by side those would seem to be correlated.
        """
        batch, ends = self._batch, np.cumsum(self._shots).tolist()
        spans: list[Any] = [*map(slice, [0, *ends], ends)]
        if batch.size > 1 and batch.choice.may_branch and self._endings:
            owners = [np.repeat(own.owners, own.records.shares) for own in self._endings]
            order = np.argsort(np.concatenate(owners).astype(np.uint16), kind="stable")
            spans = [order[span] for span in spans]
        draws = sum(isinstance(readout, SampledReadout) for readout in batch.job.readouts)
        if batch.choice.may_branch and len(self._draws) < draws:
            places = np.arange(ends[-1])
            spans = [self._rng.permutation(places[span]) for span in spans]
        return spans

    @contextlib.contextmanager
    def _counted_apart(self, state: Representation) -> Iterator[None]:
        """Count what is done to the state with the readouts, and not with its gates."""
        usual, state.storage.work = state.storage.work, self._usage.readouts
        try:
            with Phase.READOUT:
                yield
        finally:
            state.storage.work = usual
