"""The executor of programs, which takes all rows down the paths that measurements open.

Paths advance together as the rows of a batch of states. Their steps stay pending until a
probability has to be read, and so join into few passes. Paths that outgrow the batch are cut into
branch batches, and that tree is walked depth first. A static program is one basic block, and a
large state is the same walk with one path at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks, map_bits
from simulator.circuit.arrays import Reals, distinct_rows
from simulator.circuit.events import (
    Apply,
    Collapse,
    Cursor,
    Evolve,
    Finish,
    Initialize,
    Read,
    Snapshot,
    Step,
)
from simulator.engine.paths.blocks import BasicBlock, next_blocks
from simulator.engine.paths.branch_batch import BranchBatch
from simulator.engine.paths.history import Move, Timeline
from simulator.engine.paths.pending import Evolving, Parametrized, Pending, Tabulated, entries_of
from simulator.engine.paths.postponing import due_at_end, due_before
from simulator.engine.paths.records import Ending, PathRecords
from simulator.engine.paths.series import LEAST_SNAPSHOTS, Series, series_from
from simulator.engine.paths.splitting import Splitter
from simulator.engine.paths.table import PathTable
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import Evolvable, Projection

# Outcomes are read from the joint distribution of this many qubits at a time.
_MOST_JOINT_QUBITS = 8
# The bounds on what waits in host memory: steps, and their entries for a batch.
_MOST_PENDING, _MOST_ENTRIES = 32, 1 << 21


class Wanted(NamedTuple):
    """What the receiver of the paths needs of them.

    Attributes:
        observed: The qubits that it reads besides the bits, or None if every collapse must happen.
        only_samples: It takes nothing but samples in the computational basis. So the states need
            no normalising, and the final Pauli frame can be applied to the sampled bits instead.
        on_snapshot: Is given some paths, which are the normalised rows of a state.
        on_series: Is given one path, its snapshots of one point, and a state with a row for each.
    """

    observed: frozenset[int] | None = None
    only_samples: bool = False
    on_snapshot: Callable[[Snapshot, Evolvable, PathTable], None] | None = None
    on_series: Callable[[PathTable, list[Snapshot], Evolvable], None] | None = None


class IdleQubitsTouched(Exception):
    """A path has reached gates on qubits that the state does not hold."""

    def __init__(self, qubits: frozenset[int]) -> None:
        self.qubits = qubits


class BranchExecutor:
    """Walks the branch batches of one program, with no noise. Collective.

    A method that returns False has put the batch's paths among those that wait, in smaller batches.
    """

    def __init__(
        self,
        history: Timeline,
        splitter: Splitter,
        wanted: Wanted,
        progress: Progress | None = None,
    ) -> None:
        self._history, self._splitter = history, splitter
        self._wanted, self._progress = wanted, progress
        self._places = {qubit: place for place, qubit in enumerate(history.state.held)}
        self._waiting: list[BranchBatch] = []

    def endings(self, cursor: Cursor, shares: NDArray[Any]) -> Iterator[tuple[Evolvable, Ending]]:
        """Yield the paths that some shot takes, if `shares` has each row's shots, or else all.

        An ending's paths are the rows of the state that comes with it, until the next is drawn.
        Shots that a postselection rejects are dropped.
        """
        self._history.rewind(0)
        self._splitter.least, self._whole = cursor.least_probability, shares
        (owners,) = shares.nonzero()
        settled = frozenset(self._places if self._history.state.is_blank else ())
        paths = PathTable.start(shares[owners], owners, owners)
        self._start_blocks(BranchBatch(paths, settled), [cursor])
        return self._walk()

    def _walk(self) -> Iterator[tuple[Evolvable, Ending]]:
        while self._waiting:
            batch = self._waiting.pop()
            self._history.rewind(batch.depth)
            if not self._take_due_steps(batch):
                continue
            if isinstance(batch.end, Read):
                self._answer(batch, batch.end)
            elif batch.end and (ending := self._finish(batch, batch.end)):
                yield self._history.state, ending

    def _wait(self, batches: Sequence[BranchBatch]) -> None:
        # The smallest share goes first, so at most log2(shots) points are ever waited at.
        if batches[1:]:
            batches = sorted(batches, key=lambda batch: -batch.paths.shares.sum())
        self._waiting += batches

    def _start_blocks(self, batch: BranchBatch, cursors: Sequence[Cursor]) -> None:
        """Put paths in their next basic blocks. Their `members` are places among the cursors."""
        blocks, batches = next_blocks(cursors), []
        for block in blocks:
            own = batch
            if cursors[1:]:
                numbers = np.full(len(cursors), -1)
                numbers[block.members] = range(len(block.members))
                members = numbers[batch.paths.members]
                own = batch.with_paths(np.flatnonzero(members >= 0)) if blocks[1:] else batch
                own.paths.members = members[members >= 0]
            own.block, own.place = block, 0
            own.due = self._schedule(own, block)
            batches.append(own)
        self._wait(batches)

    def _schedule(self, batch: BranchBatch, block: BasicBlock) -> Sequence[Any]:
        """Set the batch's end, and return the steps that have to come before it."""
        steps, end = [*batch.loose, *block.steps], block.ends[0]
        if isinstance(end, Read):
            due, batch.loose = due_before(end, steps)
        else:
            due, end = due_at_end(end, steps, batch.collapsed, self._wanted.observed)
        for step in due:
            if not isinstance(step, Collapse | Snapshot) and (
                idle := step.touched.difference(self._places)
            ):
                raise IdleQubitsTouched(idle)
        batch.end = end
        return due

    def _take_due_steps(self, batch: BranchBatch) -> bool:
        while batch.place < len(batch.due):
            if len(batch.pending) >= _MOST_PENDING and not self._flush(batch):
                return False
            if not self._take(batch, batch.due[batch.place]):
                return False
        return True

    def _take(self, batch: BranchBatch, step: Step) -> bool:
        """Take the next step, or make it pending."""
        if isinstance(step, Collapse):
            return self._collapse(batch)
        if isinstance(step, Apply):
            gates = Parametrized(self._history.state.encode(step.operation), step.angles)
            batch.add(gates, batch.picks_for(step))
        elif isinstance(step, Evolve):
            batch.add(Evolving(step.operation, step.times), batch.picks_for(step))
        elif isinstance(step, Initialize):
            batch.add(methodcaller("initialize", step))
        elif self._wanted.on_snapshot:
            if not self._flush(batch, normalizes=True):
                return False
            self._history.bookmark.end()
            if self._take_series(batch):
                return True
            self._wanted.on_snapshot(step, self._history.state, batch.paths)
        if batch.settled and not isinstance(step, Snapshot):
            batch.settled -= step.touched
        batch.place += 1
        return True

    def _take_series(self, batch: BranchBatch) -> bool:
        """Take all the next snapshots and gates of a single path at once, if there are many."""
        on_series, history = self._wanted.on_series, self._history
        if not on_series or len(batch.paths) > 1 or len(batch.due) - batch.place < LEAST_SNAPSHOTS:
            return False
        if steps := series_from(batch.due, batch.place, history.state, history.capacity):
            batch.add(series := Series(steps, partial(on_series, batch.paths)))
            batch.settled, batch.place = batch.settled - series.touched, batch.place + len(steps)
            self._flush(batch)
        return bool(steps)

    def _flush(self, batch: BranchBatch, normalizes: bool = False, is_last: bool = False) -> bool:
        """Carry out the pending steps, which gives each path a state of its own."""
        if normalizes and batch.has_shrunk:
            batch.add(methodcaller("normalize"))
            batch.has_shrunk = False
        count = len(batch.paths)
        if count > self._history.first_rows and count > (most := self._most_paths(batch.pending)):
            self._cut(batch, most)
            return False
        paths = batch.paths = batch.paths.near_their_sources()
        self._history.bookmark.note(paths.settled)
        self._history.bookmark.note(paths.outcomes[paths.outcomes > 0])
        self._history.move(
            Move(paths.sources, batch.pending, paths.picks),
            returns=bool(self._waiting) and self._waiting[-1].depth == batch.depth,
            progress=self._reporter(batch, is_last),
        )
        batch.depth, batch.pending = self._history.depth, ()
        paths.sources, paths.picks = np.arange(count), []
        return True

    def _cut(self, batch: BranchBatch, most: int) -> None:
        parts = np.array_split(np.arange(len(batch.paths)), -(-len(batch.paths) // most))
        self._wait([batch.with_paths(part) for part in parts])

    def _most_paths(self, steps: Sequence[Pending]) -> int:
        return max(1, min(self._history.capacity, _MOST_ENTRIES // max(1, entries_of(steps))))

    def _next_collapses(self, batch: BranchBatch) -> tuple[list[Collapse], list[int]]:
        """Return the collapses that can be drawn together, and their qubits that are open."""
        run: list[Collapse] = []
        qubits: list[int] = []
        for place in range(batch.place, len(batch.due)):
            step = batch.due[place]
            if not isinstance(step, Collapse) or len(qubits) == _MOST_JOINT_QUBITS:
                break
            # A postselected outcome may be very rare, so it is judged by itself.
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
        norms, uncertain = self._split(batch, qubits) if qubits else (np.ones(len(batch.paths)), [])
        paths, before = batch.paths, batch.paths.settled
        for step in run:
            bit = 1 << self._places[step.qubit] if step.qubit in self._places else 0
            outcomes = paths.settled & bit != 0
            if step.postselect is not None:
                kept = np.flatnonzero(outcomes == step.postselect)
                paths, before = paths.take(kept), before[kept]
                norms, outcomes = norms[kept], outcomes[kept]
            if step.serial is not None:
                paths.flip(step.serial, outcomes)
                batch.collapsed.add(step.serial)
            if step.reset:
                paths.settled = paths.settled & ~bit
        batch.paths, batch.place = paths, batch.place + len(run)
        batch.settled = batch.settled.union(qubits)
        moved, projections = int(np.bitwise_or.reduce(before ^ paths.settled)), []
        for qubit in dict.fromkeys(step.qubit for step in run if step.qubit in self._places):
            place = self._places[qubit]
            if (is_reset := bool(moved >> place & 1)) or qubit in uncertain:
                found, left = before >> place & 1, paths.settled >> place & 1
                projections.append(Projection(qubit, found, left, is_reset))
        if projections:
            gates = Tabulated(*self._history.state.project(projections, norms))
            batch.add(gates, np.arange(len(paths)))
        return bool(len(paths))

    def _split(self, batch: BranchBatch, qubits: list[int]) -> tuple[Reals, list[int]]:
        """Settle some qubits. Return the paths' squared norms, and the qubits that were open."""
        bookmark, state = self._history.bookmark, self._history.state
        weights = bookmark.read(lambda: state.outcome_probabilities(qubits))[batch.paths.sources]
        paths, parents, columns = self._splitter.split(batch.paths, weights)
        bits = [1 << self._places[qubit] for qubit in qubits]
        found = map_bits(columns.astype(np.uint64), bits).view(np.int64)
        paths.settled, batch.paths = paths.settled & ~sum(bits) | found, paths
        sources, possible = np.nonzero(weights)
        varying = int(np.bitwise_or.reduce(possible ^ weights.argmax(axis=1)[sources]))
        return weights[parents, columns], [q for bit, q in enumerate(qubits) if varying >> bit & 1]

    def _answer(self, batch: BranchBatch, read: Read) -> None:
        """Make a cursor for each distinct answer, and start their basic blocks."""
        assert batch.block
        for serial, error in read.readout_errors.items():
            if serial not in batch.misread:
                batch.paths = self._splitter.misread(batch.paths, serial, error)
                batch.misread.add(serial)
        paths, cursors = batch.paths, []
        numbers, rows = batch.block.merged[paths.members], paths.owners * read.by_row
        table = np.column_stack([numbers, rows, paths.read(read.serials)])
        firsts, paths.members = distinct_rows(table)
        for number, row, *outcomes in table[firsts].tolist():
            cursors.append(batch.block.cursors[number].copy())
            cursors[-1].answer(dict(zip(read.serials, outcomes, strict=True)), row)
        if cursors:
            self._start_blocks(batch, cursors)

    def _finish(self, batch: BranchBatch, finish: Finish) -> Ending | None:
        pending = batch.pending
        # A move even with nothing pending, since the receiver may change the state.
        if not self._flush(batch, normalizes=not self._wanted.only_samples, is_last=True):
            return None
        self._history.bookmark.end()
        if report := self._reporter(batch, is_last=True):
            report(1.0)
        assert batch.block
        paths, ends = batch.paths, [end.bits for end in batch.block.ends if isinstance(end, Finish)]
        bits, tail = np.array(ends, np.uint8), finish.tail
        if batch.collapsed or ends[1:]:
            known = {bit: own for bit, own in finish.serials.items() if own in batch.collapsed}
            bits = bits[paths.members]
            bits[:, list(known)] ^= paths.read(list(known.values()))
        if tail or batch.misread:
            errors = {s: own for s, own in finish.readout_errors.items() if s not in batch.misread}
            finish = replace(finish, readout_errors=errors, tail=())
        after_sampling = frozenset[int]().union(*(step.touched for step in tail))
        packed = np.packbits(bits, axis=1, bitorder="little")
        records = PathRecords(finish, packed, paths.shares, after_sampling)
        return Ending(records, paths.owners, tail, self._flips(batch, pending))

    def _flips(self, batch: BranchBatch, last_steps: Sequence[Pending]) -> Masks | None:
        """Return the held qubits whose samples have to be flipped in each path, if any do."""
        return None

    def _others(self) -> list[BranchBatch]:
        """Return the batches that are yet to be walked."""
        return self._waiting

    def _reporter(self, batch: BranchBatch, is_last: bool) -> Progress | None:
        """Turn the progress of a batch's last gates into the share of all paths that is done."""
        if (progress := self._progress) is None:
            return None
        whole = self._whole.sum(dtype=float)
        share, *others = (own.paths.shares.sum() / whole for own in (batch, *self._others()))
        done = max(1 - share - sum(others), 0)
        return lambda fraction: progress(done + share * fraction * is_last)
