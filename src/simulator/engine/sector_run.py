"""Running one row of a job in a sector."""

from collections.abc import Callable, Sequence
from contextlib import closing
from typing import cast

import numpy as np

from simulator.circuit.arrays import Angles
from simulator.circuit.events import Apply, Evolve
from simulator.circuit.programs import StaticProgram
from simulator.engine.gradients import differentiate
from simulator.engine.job import JobResult, Usage
from simulator.engine.kept import KeptState
from simulator.engine.machine.machine import Machine
from simulator.engine.paths.records import Ending, PathRecords
from simulator.engine.paths.table import PathTable
from simulator.engine.plans.executor import Progress
from simulator.engine.reading import Reading
from simulator.engine.representations.base import Storage
from simulator.engine.representations.sector.adjoint import backpropagate
from simulator.engine.representations.sector.vector import SectorVector
from simulator.engine.representations.terms import Term
from simulator.engine.schedule import Batch
from simulator.engine.sector_search import SectorChoice, course_of
from simulator.engine.state.bookmark import Bookmark
from simulator.engine.state.initial import FromSector, InitialState
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.shards import SectorShards
from simulator.engine.state.sector.transfer import refitted
from simulator.stopwatch import Phase


class SectorRun:
    """A batch of one row, which has one path. Its methods are collective."""

    def __init__(
        self,
        batch: Batch,
        machine: Machine,
        rng: np.random.Generator,
        usage: Usage,
        bookmark: Callable[[], Bookmark],
    ) -> None:
        self._bookmark = bookmark
        self._batch, self._machine, self._rng, self._usage = batch, machine, rng, usage
        self._course = cast(SectorChoice, batch.choice).largest
        if len(batch.job.rows) > 1:
            with Phase.PLANNING:
                self._course = course_of(batch.job, batch.choice.cone, batch.rows.parameters)
        # The final state, until a backward sweep has used it up.
        self._state: SectorVector | None = None

    def result(self, kept: KeptState, keeps_state: bool, progress: Progress | None) -> JobResult:
        """Run it. A gradient may find its final state in `kept`, where another run has left it."""
        batch, gradient = self._batch, self._batch.job.gradient
        self._adopt(kept.take(batch, self._machine) if gradient else None)
        kept.clear()
        try:
            if gradient is None or gradient.with_values:
                result = self._read(
                    self._state or self._final_state(None if gradient else progress)
                )
            else:
                result = JobResult([None] * len(batch.job.readouts), [[]])
            if gradient:
                result.gradients, _ = differentiate(batch, gradient, self._sweep)
            elif keeps_state and self._state and not (batch.shots or self._state.storage.closed):
                kept.put(batch, self._state.storage.move())
        finally:
            if self._state:
                self._state.close()
        return result

    def _adopt(self, final: Storage | None) -> None:
        """Take a forward run's state, unless the derivatives need another sector."""
        if isinstance(final, SectorShards):
            layout = self._first_layout
            for _, ops, _ in self._course.stretches:
                layout = (
                    layout if ops is None else layout.relabelled(ops.qubits, layout.sector.held)
                )
            if final.layout.serves_for(layout):
                self._begin(final)

    @property
    def _first_layout(self) -> Layout:
        return Layout.of(self._course.sector, self._machine.world.size, self._course.widest)

    def _read(self, state: SectorVector) -> JobResult:
        """Read the final state, as the one path that all shots take."""
        batch, program = self._batch, cast(StaticProgram, self._batch.choice.cone.program)
        reading, only = Reading(batch, self._rng, self._usage), np.zeros(1, np.intp)
        shares = next(reading.rounds())
        for step in program.snapshots:
            reading.take_snapshot(step, state, PathTable.start(shares, only, only))
        bits = np.packbits(np.array([program.finish.bits], np.uint8), axis=1, bitorder="little")
        reading.add(state, Ending(PathRecords(program.finish, bits, shares), only))
        result = reading.result()
        if reading.state_number is not None:
            result.values[reading.state_number] = SectorVector(state.storage.move())
        return result

    def _sweep(
        self,
        steps: Sequence[Apply | Evolve],
        first: int,
        observable: Sequence[Term],
        initial: InitialState | None,
    ) -> tuple[Angles, None]:
        with closing(self._state or self._final_state(None)) as state:
            self._state = None
            return backpropagate(state, self._course, observable), None

    def _final_state(self, progress: Progress | None) -> SectorVector:
        with Phase.ALLOCATION:
            state = self._begin(self._first_state())
        with (bookmark := self._bookmark()).on(state.storage):
            state.follow(self._course, progress)
        bookmark.end()
        return state

    def _begin(self, storage: SectorShards) -> SectorVector:
        usage, summary = self._usage, self._batch.choice.summary(self._machine.world.size)
        usage.include(summary)
        usage.note_state(storage.array.nbytes, summary.ranks_per_state)
        storage.work, self._state = usage.gates, SectorVector(storage)
        return self._state

    def _first_state(self) -> SectorShards:
        machine, start = self._machine, self._batch.job.initial
        layout = self._first_layout
        if not isinstance(start, FromSector):
            return SectorShards(machine, self._batch.job.program.qubits, layout)
        source = start.source.seen_as(start.source.layout.holding(layout.sector.held))
        source.machine, source.work = machine, self._usage.gates
        if source.layout.serves_for(layout):
            layout = source.layout
        if not (start.consume and layout == source.layout):
            source = refitted(source, layout)
        if start.consume:
            start.release()
        return source
