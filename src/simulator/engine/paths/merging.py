"""The executor for mixed states, whose paths merge again.

A collapse whose outcome is never read is a channel, and opens no path. Paths that come to the same
`Read` with the same live classical values wait at a junction, as one weighted sum of their states.
The junction that is earliest in the program goes on first, when no other path is under way.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from simulator.caches import cached
from simulator.circuit.arrays import Places, Reals, distinct_rows
from simulator.circuit.events import Apply, Collapse, Finish, Forgetful, Forgotten, Read
from simulator.circuit.gates.gate import channel_gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.noise.channels import DEPHASING, RESET
from simulator.engine.paths.blocks import BasicBlock, next_blocks
from simulator.engine.paths.branch_batch import BranchBatch
from simulator.engine.paths.executor import BranchExecutor
from simulator.engine.paths.history import History
from simulator.engine.paths.records import Ending
from simulator.engine.paths.table import PathTable
from simulator.engine.representations.base import Evolvable
from simulator.engine.state.operators import apply_diagonal
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import copy_rows

# With more, the paths' values really do differ, and further ones go on by themselves.
_MOST_JUNCTIONS = 256


class _Junction(NamedTuple):
    """Paths that wait at one `Read`, each in a row of `storage`."""

    time: tuple[int, ...]
    batch: BranchBatch
    storage: ShardedState


class MergingExecutor(BranchExecutor):
    """Walks a program with a `Forgetful` cursor, on a representation that takes channels."""

    _history: History

    def _walk(self) -> Iterator[tuple[Evolvable, Ending]]:
        self._junctions: dict[Hashable, _Junction] = {}
        try:
            yield from super()._walk()
            while self._junctions:
                first = min(self._junctions, key=lambda key: self._junctions[key].time)
                _, batch, storage = self._junctions.pop(first)
                self._history.start_from(storage)
                super()._answer(batch, cast(Read, batch.end))
                yield from super()._walk()
        finally:
            for junction in self._junctions.values():
                junction.storage.close()

    def _schedule(self, batch: BranchBatch, block: BasicBlock) -> Sequence[Any]:
        steps, end, due = [*super()._schedule(batch, block)], batch.end, []
        live: set[int] | None = set() if isinstance(end, Finish) else None
        if isinstance(end, Read) and not end.by_row:
            batch.forgotten = [cast(Forgetful, cursor).forget() for cursor in block.cursors]
            live = {serial for own in batch.forgotten for serial in own.serials}
            steps, batch.loose = [*steps, *batch.loose], ()
        for step in steps:
            if not isinstance(step, Collapse) or _opens_paths(step, live):
                due.append(step)
            elif step.qubit in self._places:
                due.append(Apply(_as_channel(step.qubit, step.reset)))
        return due

    def _answer(self, batch: BranchBatch, read: Read) -> None:
        if read.by_row:
            return super()._answer(batch, read)
        if batch.pending and not self._flush(batch):
            return
        assert batch.block
        numbers = batch.block.merged[batch.paths.members]
        for number in np.unique(numbers).tolist():
            own, forgotten = batch.with_paths(np.flatnonzero(numbers == number)), batch.forgotten
            (own.block,) = next_blocks([batch.block.cursors[number]])
            _renumber(own, forgotten[number])
            if not self._join(own, forgotten[number].time):
                super()._answer(own, cast(Read, own.end))

    def _join(self, batch: BranchBatch, time: tuple[int, ...]) -> bool:
        """Add paths to their junction, if there is room."""
        assert batch.block
        key = batch.block.cursors[0].key, frozenset(batch.collapsed), frozenset(batch.misread)
        parts = [(batch.paths, self._history.state.storage)]
        if earlier := self._junctions.get(key):
            parts.append((earlier.batch.paths, earlier.storage))
        elif len(self._junctions) == _MOST_JUNCTIONS:
            return False
        shares, owners, outcomes = (
            np.concatenate([getattr(paths, column) for paths, _ in parts])
            for column in ("shares", "owners", "outcomes")
        )
        firsts, groups = distinct_rows(np.column_stack([owners, outcomes]))
        if not self._history.has_room_for(len(firsts)):
            return False
        totals = np.asarray(np.bincount(groups, shares), float)
        storage = _mixture(parts, groups, shares / totals[groups])
        paths = PathTable.start(totals, owners[firsts], np.arange(len(firsts)))
        paths.outcomes = outcomes[firsts]
        merged = replace(batch, paths=paths, settled=frozenset(), depth=0)
        self._junctions[key] = _Junction(time, merged, storage)
        if earlier:
            earlier.storage.close()
        return True

    def _others(self) -> list[BranchBatch]:
        return [*self._waiting, *(junction.batch for junction in self._junctions.values())]


def _opens_paths(collapse: Collapse, live: set[int] | None) -> bool:
    """Whether its outcome matters, where `live` has the serials that may be read, if known."""
    is_read = collapse.serial is not None and (live is None or collapse.serial in live)
    return is_read or collapse.decides_a_result


@cached()
def _as_channel(qubit: int, reset: bool) -> GateSequence:
    return GateSequence([channel_gate(RESET if reset else DEPHASING, [qubit])])


def _renumber(batch: BranchBatch, forgotten: Forgotten) -> None:
    """Give paths the serials of their one cursor, and drop the outcomes that it has forgotten."""
    assert batch.block
    paths, serials = batch.paths, forgotten.serials
    kept = [serial for serial in serials if serial in batch.collapsed]
    bits = np.zeros((len(paths), 1 + max((serials[own] for own in kept), default=0)), np.uint8)
    bits[:, [serials[own] for own in kept]] = paths.read(kept)
    paths.outcomes = np.packbits(bits, axis=1, bitorder="little")
    paths.members, batch.end = np.zeros(len(paths), np.intp), batch.block.ends[0]
    batch.collapsed = {serials[own] for own in kept}
    batch.misread = {serials[own] for own in batch.misread if own in serials}


def _mixture(
    parts: Sequence[tuple[PathTable, ShardedState]], groups: Places, weights: Reals
) -> ShardedState:
    """Add up the states of some paths by group. The parts' paths are counted in turn."""
    count, first, is_written = int(groups.max()) + 1, 0, False
    total = parts[0][1].empty_like(count)
    with closing(total.empty_like()) as summands:
        for paths, storage in parts:
            left = np.arange(first, first + len(paths))
            # Each round takes one path of every group.
            while len(left):
                targets, places = np.unique(groups[left], return_index=True)
                rows, factors = np.zeros(count, np.intp), np.zeros((count, 1))
                rows[targets] = paths.sources[left[places] - first]
                factors[targets, 0] = weights[left[places]]
                copy_rows(storage, summands, rows)
                apply_diagonal(summands, total, factors, (), accumulate=is_written)
                left, is_written = np.delete(left, places), True
            first += len(paths)
    return total
