"""Following a program down its paths, which part at measurements and at noise.

Paths advance together as the rows of a batch. Their steps stay pending until a probability has to
be read, and so join into few passes. Rows that outgrow a batch are cut into batches, and that tree
is walked depth first. A large state is the same walk with one row at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks, map_bits
from simulator.circuit.arrays import Matrix
from simulator.circuit.events import Apply, Collapse, Cursor, Finish, Initialize, Read, Snapshot
from simulator.engine.paths import collapsing
from simulator.engine.paths.blocks import next_blocks
from simulator.engine.paths.branch_batch import BranchBatch, NoisyStep, Wanted, normalize, prepared
from simulator.engine.paths.history import History, Move
from simulator.engine.paths.pending import (
    SKIP,
    Evolving,
    Noisy,
    Pending,
    Tabulated,
    entries_per_row,
)
from simulator.engine.paths.postponing import due_at_end, due_before
from simulator.engine.paths.records import Ending, PathRecords
from simulator.engine.paths.rows import Rows, distinct_rows
from simulator.engine.paths.trajectories import NoiseSegment, Trajectories
from simulator.engine.plans.evolution import times_of
from simulator.engine.plans.evolve import initialize
from simulator.engine.plans.executor import Progress
from simulator.engine.readout.probabilities import marginal, squared_norms
from simulator.engine.representations.density.doubling import doubled
from simulator.engine.representations.density.matrix import Density
from simulator.engine.state.sharded import ShardedState

# Outcomes are read from the joint distribution of this many qubits at a time.
_MOST_JOINT_QUBITS = 8
# The bounds on what waits in host memory: steps, their entries for a batch, and drawn errors.
_MOST_PENDING, _MOST_ENTRIES, _MOST_ERRORS = 32, 1 << 21, 1 << 18

# States are normalised again below this squared norm, long before single precision would underflow.
_LEAST_NORM = 1e-6


class IdleQubitsTouched(Exception):
    """A path has reached gates on qubits that the state does not hold."""

    def __init__(self, qubits: frozenset[int]) -> None:
        self.qubits = qubits


def require_held(state: ShardedState, qubits: frozenset[int]) -> None:
    if idle := qubits.difference(state.held):
        raise IdleQubitsTouched(idle)


class BranchExecutor:
    """A depth-first walk over the batches of one program. Collective.

    A method that returns False has put the batch's rows among those that wait, in smaller batches.
    """

    def __init__(
        self,
        history: History,
        wanted: Wanted,
        rng: np.random.Generator,
        on_snapshot: Callable[[Snapshot, ShardedState, NDArray[Any]], None],
        progress: Progress | None = None,
    ) -> None:
        """`on_snapshot` is given normalised paths as the rows of a state, and their shares."""
        self._on_snapshot = on_snapshot
        self._history, self._wanted, self._rng, self._progress = history, wanted, rng, progress
        state = history.state
        self._offset = state.qubits // 2 if wanted.is_density else 0
        held = Density(state).held if wanted.is_density else state.held
        self._places = {qubit: place for place, qubit in enumerate(held)}
        self._waiting: list[BranchBatch] = []

    def endings(self, cursor: Cursor, shots: int | None) -> Iterator[Ending]:
        """Yield the paths that some shot takes, or with None all paths.

        Each is normalised, unless the receiver only takes samples. Shots that a postselection
        rejects are dropped.
        """
        self._history.rewind(0)
        self._splitter = collapsing.Splitter(self._rng, cursor.least_probability)
        self._whole = shots or 1
        settled = frozenset(self._places if self._history.state.blank else ())
        self._start_blocks(BranchBatch(Rows.one(shots), settled), [cursor])
        while self._waiting:
            batch = self._waiting.pop()
            self._history.rewind(batch.depth)
            if not self._take_due_steps(batch):
                continue
            if isinstance(batch.end, Read):
                self._answer(batch, batch.end)
            elif batch.end and (ending := self._finish(batch, batch.end)):
                yield ending

    def _wait(self, batches: Sequence[BranchBatch]) -> None:
        # The smallest share goes first, so at most log2(shots) points are ever waited at.
        self._waiting += sorted(batches, key=lambda batch: -batch.rows.shares.sum())

    def _start_blocks(self, batch: BranchBatch, cursors: Sequence[Cursor]) -> None:
        """Put rows on their next blocks. Their `members` are places among the cursors."""
        blocks, batches = next_blocks(cursors), []
        for block in blocks:
            numbers = np.full(len(cursors), -1)
            numbers[block.members] = range(len(block.members))
            own, members = batch, numbers[batch.rows.members]
            if blocks[1:]:
                own = batch.with_rows(batch.rows.take(np.flatnonzero(members >= 0)))
            own.rows.members, steps = members[members >= 0], [*own.loose, *block.steps]
            if isinstance(end := block.ends[0], Read):
                due, own.loose = due_before(end, steps)
            else:
                due, end = due_at_end(end, steps, own.collapsed, self._wanted.observed)
            own.block, own.end, own.place = block, end, 0
            for step in due:
                if isinstance(step, Apply | Initialize):
                    require_held(self._history.state, step.touched)
            own.due = [*prepared(due, self._wanted, self._places, is_last=isinstance(end, Finish))]
            batches.append(own)
        self._wait(batches)

    def _take_due_steps(self, batch: BranchBatch) -> bool:
        while batch.place < len(batch.due):
            if len(batch.pending) >= _MOST_PENDING and not self._flush(batch):
                return False
            step = batch.due[batch.place]
            if isinstance(step, Collapse):
                if not self._collapse(batch):
                    return False
                continue
            if isinstance(step, Snapshot):
                if not self._snapshot(batch, step):
                    return False
                continue
            if isinstance(step, NoisyStep):
                if not self._draw_errors(batch, *step):
                    return False
            else:
                self._add_step(batch, step)
            batch.settled -= (step.apply if isinstance(step, NoisyStep) else step).touched
            batch.place += 1
        return True

    def _add_step(self, batch: BranchBatch, step: Apply | Initialize) -> None:
        if isinstance(step, Initialize):
            return batch.add(partial(_initialize, step, self._wanted.is_density))
        picks = None if step.only is None else np.where(batch.takers(step), 0, SKIP)
        if gate := step.gates.evolution:
            time = times_of(gate, step.angles)
            return batch.add(Evolving(gate, time, self._wanted.is_density), picks)
        gates = Tabulated(step.gates, step.gates.values(step.angles))
        if self._offset:
            structure = doubled(step.gates, self._offset)
            gates = Tabulated(structure, structure.values(gates.table))
        batch.add(gates, picks)

    def _snapshot(self, batch: BranchBatch, step: Snapshot) -> bool:
        batch.normalize()
        if not self._flush(batch):
            return False
        self._on_snapshot(step, self._history.state, batch.rows.shares)
        batch.place += 1
        return True

    def _flush(self, batch: BranchBatch, is_last: bool = False) -> bool:
        """Carry out the pending steps, which gives each row a state of its own."""
        rows = batch.rows
        if len(rows) > 1 and len(rows) > (most := self._most_rows(batch.pending)):
            parts = np.array_split(np.arange(len(rows)), -(-len(rows) // most))
            self._wait([batch.with_rows(rows.take(part)) for part in parts])
            return False
        rows = batch.rows = rows.near_their_sources()
        self._history.move(
            Move(rows.sources, batch.pending, rows.picks),
            returns=bool(self._waiting) and self._waiting[-1].depth == batch.depth,
            progress=self._reporter(batch, is_last),
        )
        batch.depth, batch.pending = self._history.depth, ()
        rows.sources, rows.picks = np.arange(len(rows)), []
        return True

    def _most_rows(self, steps: Sequence[Pending]) -> int:
        return max(1, min(self._history.capacity, _MOST_ENTRIES // max(1, entries_per_row(steps))))

    def _next_collapses(self, batch: BranchBatch) -> tuple[list[Collapse], list[int]]:
        """The collapses that can be drawn together, and those of their qubits that are open."""
        run: list[Collapse] = []
        qubits: list[int] = []
        for place in range(batch.place, len(batch.due)):
            step = batch.due[place]
            # A postselected outcome may be very rare, so it is judged by itself.
            if not isinstance(step, Collapse) or len(qubits) == _MOST_JOINT_QUBITS:
                break
            if run and (run[0].postselect, step.postselect) != (None, None):
                break
            run.append(step)
            is_open = step.qubit in self._places and step.qubit not in batch.settled
            qubits += [step.qubit] * (is_open and step.qubit not in qubits)
        return run, qubits

    def _collapse(self, batch: BranchBatch) -> bool:
        """Draw the outcomes of the next collapses. Their projections become pending."""
        run, qubits = self._next_collapses(batch)
        if qubits and batch.pending and not self._flush(batch):
            return False
        norms, uncertain = self._split(batch, qubits) if qubits else (np.ones(len(batch.rows)), [])
        rows, before = batch.rows, batch.rows.settled
        for step in run:
            bit = 1 << self._places[step.qubit] if step.qubit in self._places else 0
            outcomes = rows.settled & bit != 0
            if step.postselect is not None:
                kept = np.flatnonzero(outcomes == step.postselect)
                rows, before = rows.take(kept), before[kept]
                norms, outcomes = norms[kept], outcomes[kept]
            if step.serial is not None:
                rows.flip(step.serial, outcomes)
                batch.collapsed.add(step.serial)
            if step.reset:
                rows.settled = rows.settled & ~bit
        batch.rows, batch.place = rows, batch.place + len(run)
        batch.settled = batch.settled.union(qubits)
        moved, projections = int(np.bitwise_or.reduce(before ^ rows.settled)), []
        for qubit in dict.fromkeys(step.qubit for step in run if step.qubit in self._places):
            place = self._places[qubit]
            if (is_reset := bool(moved >> place & 1)) or qubit in uncertain:
                found, left = before >> place & 1, rows.settled >> place & 1
                projections.append(collapsing.Projection(qubit, found, left, is_reset))
        if projections:
            gates = collapsing.projectors(projections, norms, self._offset)
            batch.add(gates, np.arange(len(rows)))
        return bool(len(rows))

    def _split(
        self, batch: BranchBatch, qubits: list[int]
    ) -> tuple[NDArray[np.float64], list[int]]:
        """Settle some qubits. Return the rows' squared norms, and the qubits that were in doubt."""
        state, is_density = self._history.state, self._wanted.is_density
        weights = Density(state).marginal(qubits) if is_density else marginal(state, qubits)
        precision = state.machine.backend.precision
        weights = collapsing.without_rounding(weights[batch.rows.sources], precision, is_density)
        rows, parents, columns = self._splitter.split(batch.rows, weights)
        bits = [1 << self._places[qubit] for qubit in qubits]
        found = map_bits(columns.astype(np.uint64), bits).view(np.int64)
        rows.settled, batch.rows = rows.settled & ~sum(bits) | found, rows
        sources, possible = np.nonzero(weights)
        varying = int(np.bitwise_or.reduce(possible ^ weights.argmax(axis=1)[sources]))
        return weights[parents, columns], [q for bit, q in enumerate(qubits) if varying >> bit & 1]

    def _draw_errors(self, batch: BranchBatch, apply: Apply, segment: NoiseSegment) -> bool:
        """Split the rows by their errors in a segment, which becomes pending."""
        shots = batch.rows.shares
        if (total := int(shots.sum())) > 1 and total * segment.mean_errors > _MOST_ERRORS:
            first = np.diff(np.minimum(np.cumsum(shots), total // 2), prepend=0)
            halves = [(np.flatnonzero(own), own) for own in (first, shots - first)]
            self._wait([batch.with_rows(batch.rows.take(n, own[n])) for n, own in halves])
            return False
        if segment.neg_log_acceptance and batch.pending and not self._flush(batch):
            return False
        given, takers, shots = (
            apply.gates.values(apply.angles),
            batch.takers(apply),
            batch.rows.shares,
        )
        if takers.any():
            scales = [1.0]
            squared_norms = partial(self._squared_norms, batch, segment, given, scales)
            drawn, others = (
                segment.draw(shots * takers, self._rng, squared_norms),
                np.flatnonzero(~takers),
            )
            parents, shots = np.r_[drawn.parents, others], np.r_[drawn.shots, shots[others]]
            batch.rows = batch.rows.take(parents, shots)
            picks = np.r_[np.arange(len(drawn.shots)), np.full(len(others), SKIP)]
            batch.add(Noisy(segment, given, drawn), picks)
            batch.has_shrunk |= bool(segment.neg_log_acceptance)
            if min(scales) < _LEAST_NORM:
                batch.add(normalize)
        return True

    def _squared_norms(
        self,
        batch: BranchBatch,
        segment: NoiseSegment,
        given: Matrix,
        scales: list[float],
        drawn: Trajectories,
    ) -> NDArray[np.float64]:
        """The share of its squared norm that each of some proposals would leave a state.

        The least norm that it starts from is added to `scales`.
        """
        before: list[NDArray[np.float64]] = []
        after: list[NDArray[np.float64]] = []
        steps: list[Pending] = [Noisy(segment, given, drawn), partial(_note_norms, after)]
        steps[:0] = [partial(_note_norms, before)] * batch.has_shrunk
        count = len(drawn.shots)
        batches = -(-count // self._most_rows(steps)) if count > 1 else 1
        for picks in np.array_split(np.arange(count), batches):
            sources = batch.rows.sources[drawn.parents[picks]]
            self._history.move(Move(sources, steps, [picks] * len(steps)), returns=True)
            self._history.rewind(batch.depth)
        starts = np.concatenate(before or [np.ones(1)])
        scales.append(starts.min())
        return np.asarray(np.concatenate(after) / starts)

    def _answer(self, batch: BranchBatch, read: Read) -> None:
        """Make a cursor for each distinct answer, and start their blocks."""
        assert batch.block
        for serial, error in read.readout_errors.items():
            if serial not in batch.misread:
                batch.rows = self._splitter.misread(batch.rows, serial, error)
                batch.misread.add(serial)
        rows = batch.rows
        table = np.column_stack([batch.block.merged[rows.members], rows.read(read.serials)])
        firsts, rows.members = distinct_rows(table)
        cursors = []
        for number, *outcomes in table[firsts].tolist():
            cursors.append(batch.block.cursors[number].copy())
            cursors[-1].answer(dict(zip(read.serials, outcomes, strict=True)))
        self._start_blocks(batch, cursors)

    def _finish(self, batch: BranchBatch, finish: Finish) -> Ending | None:
        noisy = [step for step in batch.pending if isinstance(step, Noisy)]
        if not self._wanted.takes_flips:
            batch.normalize()
        # A move even with nothing pending, since the receiver may change the state.
        if not self._flush(batch, is_last=True):
            return None
        if report := self._reporter(batch, is_last=True):
            report(1.0)
        assert batch.block
        rows, ends = batch.rows, [end.bits for end in batch.block.ends if isinstance(end, Finish)]
        bits = np.array(ends, np.uint8)
        known = {bit: s for bit, s in finish.serials.items() if s in batch.collapsed}
        if known or ends[1:]:
            bits = bits[rows.members]
            bits[:, list(known)] ^= rows.read(list(known.values()))
        readout_errors = {
            s: error for s, error in finish.readout_errors.items() if s not in batch.misread
        }
        records = PathRecords(
            replace(finish, readout_errors=readout_errors, tail=()),
            np.packbits(bits, axis=1, bitorder="little"),
            rows.shares,
            frozenset[int]().union(*(step.touched for step in finish.tail)),
        )
        return Ending(self._history.state, records, finish.tail, self._flips(batch, noisy))

    def _flips(self, batch: BranchBatch, noisy: Sequence[Noisy]) -> Masks | None:
        last = batch.due[-1] if batch.due else None
        if not isinstance(last, NoisyStep) or last.apply.only is not None or not noisy:
            return None
        assert noisy[-1].flips is not None
        columns = [1 << self._places[qubit] for qubit in last.segment.qubits.tolist()]
        return map_bits(noisy[-1].flips, columns)

    def _reporter(self, batch: BranchBatch, is_last: bool) -> Progress | None:
        """Turn the progress of a batch's last gates into the share of all paths that is done."""
        if (progress := self._progress) is None:
            return None
        share, *others = (c.rows.shares.sum() / self._whole for c in (batch, *self._waiting))
        done = max(1 - share - sum(others), 0)
        return lambda fraction: progress(done + share * fraction * is_last)


def _initialize(step: Initialize, is_density: bool, state: ShardedState) -> None:
    if is_density:
        Density(state).initialize(step)
    else:
        initialize(state, step)


def _note_norms(found: list[NDArray[np.float64]], state: ShardedState) -> None:
    found.append(squared_norms(state))
