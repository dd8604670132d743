"""A batch of states that can go back to an earlier point, by a copy or by running gates again."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from simulator.circuit.arrays import Places
from simulator.engine.paths.pending import Pending, entries_of, run_pending
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import Evolvable
from simulator.engine.representations.sharded import Restart, ShardedRepresentation
from simulator.engine.state.bookmark import NO_BOOKMARK, Bookmark
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import copy_rows, rearrange_rows

# With this many amplitudes in a shard, a batch costs much more than the calls that run it.
_CPU_AMPLITUDES, _GPU_AMPLITUDES = 1 << 22, 1 << 27
# Batches are made only so large that there is room for this many. Two are needed.
_WANTED_BATCHES = 4
# However large the states, so many may wait together if they fit.
_FEW_ROWS = 16
# Past this many entries in their rows, moves are forgotten, and going back always takes a copy.
_MOST_KEPT_ENTRIES = 1 << 21


class Move(NamedTuple):
    """Rows that start as the rows `sources` of a batch, and then take some steps."""

    sources: Places
    steps: Sequence[Pending]
    picks: Sequence[Places]


class Timeline:
    """One row that only moves forwards. A point is named by its depth, the number of moves.

    Its `bookmark` counts the steps of its one row, up to the first fork.
    """

    first_rows = 1
    bookmark = NO_BOOKMARK

    def __init__(self, state: Evolvable) -> None:
        self.state, self.depth = state, 0

    @cached_property
    def capacity(self) -> int:
        """The most rows that a move may have, unless it has no more than `first_rows`."""
        return 1

    def move(self, move: Move, *, returns: bool, progress: Progress | None = None) -> None:
        """Make a move. If the caller `returns` to this point, keep it if there is room."""
        assert not returns and len(move.sources) == 1
        self.depth += 1
        run_pending(self.state, move.steps, move.picks, 1, progress)

    def rewind(self, depth: int) -> None:
        """Go back to a point that was left with a promise to return."""
        assert depth == self.depth


class History(Timeline):
    """A batch of states with the moves that led to it.

    It owns the storage that it starts with. Copies are made only while there is room for `reserve`
    more batches beside them. A state that is not blank needs either `restart` or the memory for a
    copy in order to go back. Its methods are collective.
    """

    state: ShardedRepresentation

    def __init__(
        self,
        state: ShardedRepresentation,
        restart: Restart | None,
        reserve: int,
        most_rows: int,
        bookmark: Bookmark = NO_BOOKMARK,
    ) -> None:
        self._reserve, self._most_rows, self.bookmark = reserve, most_rows, bookmark
        self._begin(state, restart)

    def _begin(self, state: ShardedRepresentation, restart: Restart | None) -> None:
        self.state, self.depth, self.first_rows = state, 0, state.storage.batch
        self._restart = ShardedState.reset if state.is_blank else restart
        self._moves: list[Move | None] = []
        self._entries = 0
        self._copies: dict[int, ShardedState] = {}
        self._spares: list[ShardedState] = []
        # How many copies and spares there is known to be room for, and whether that is all.
        self._granted, self._memory_is_full = 0, False

    @cached_property
    def capacity(self) -> int:
        state = self._storage
        amplitudes = _GPU_AMPLITUDES if state.machine.backend.on_gpu else _CPU_AMPLITUDES
        rows = max(1, min(self._most_rows, amplitudes >> state.local_bits))
        while rows > 1 and not self._fits(rows, _WANTED_BATCHES * (1 + self._reserve)):
            rows //= 2
        return rows

    def move(self, move: Move, *, returns: bool, progress: Progress | None = None) -> None:
        state, rows = self._storage, len(move.sources)
        if returns or rows > 1:
            self.bookmark.end()
        is_kept = returns and not (state.blank and not self.depth) and self._may_keep()
        if is_kept or not rearrange_rows(state, move.sources):
            self._storage = self._spare(rows)
            copy_rows(state, self._storage, move.sources)
            if is_kept:
                self._copies[self.depth] = state
            else:
                self._spares.append(state)
        self._entries += (rows - 1) * (1 + entries_of(move.steps)) if rows > 1 else 0
        self._moves.append(None if self._is_forgetful else move)
        self.depth += 1
        with self.bookmark.on(self._storage):
            run_pending(self.state, move.steps, move.picks, state.machine.backend.threads, progress)

    def rewind(self, depth: int) -> None:
        if depth == self.depth:
            return
        for later in [held for held in self._copies if held > depth]:
            self._spares.append(self._copies.pop(later))
        start, has_copy = max(self._copies, default=0), bool(self._copies)
        self._spares.append(self._storage)
        if has_copy:
            self._storage = self._copies.pop(start)
        else:
            assert self._restart is not None
            self._storage = self._spare(self.first_rows)
            self._storage.reset()
            self._restart(self._storage)
        again = self._moves[start:depth]
        del self._moves[start:]
        self.depth = start
        for number, move in enumerate(again):
            assert move is not None
            self.move(move, returns=has_copy and not number)

    def has_room_for(self, rows: int) -> bool:
        """Tell whether a batch of so many rows can be made, and later be started from."""
        most = min(self._most_rows, max(self.capacity, _FEW_ROWS))
        return rows <= most and self._fits(rows, _WANTED_BATCHES + self._reserve)

    def start_from(self, storage: ShardedState) -> None:
        """Forget all, and own other storage instead."""
        self.bookmark.end()
        self.close()
        self._begin(type(self.state)(storage), None)

    def release(self) -> ShardedState:
        """Hand the storage as it is now to the caller."""
        return self._storage.move()

    def close(self) -> None:
        for state in (self._storage, *self._copies.values(), *self._spares):
            state.close()

    @property
    def _storage(self) -> ShardedState:
        return self.state.storage

    @_storage.setter
    def _storage(self, storage: ShardedState) -> None:
        self.state = type(self.state)(storage)

    @property
    def _is_forgetful(self) -> bool:
        return self._entries > _MOST_KEPT_ENTRIES and not self._memory_is_full

    def _spare(self, rows: int) -> ShardedState:
        for spare in reversed(self._spares):
            if spare.resize(rows):
                self._spares.remove(spare)
                return spare
        for spare in self._spares:
            if spare is not self._storage:
                spare.close()
        self._spares.clear()
        # With some rows to spare, the memory will serve again as the paths multiply.
        is_exact = rows in (1, self.first_rows) or self._storage.rank_bits
        spare = self._storage.empty_like(
            rows if is_exact else max(rows, min(self.capacity, 4 * rows))
        )
        spare.resize(rows)
        return spare

    def _may_keep(self) -> bool:
        # With no other way back, let the allocation say that it does not fit.
        if self._is_forgetful or (self._restart is None and not self._copies):
            return True
        # A batch of several rows needs one more to be rearranged into.
        rows = max(self.capacity, self.first_rows)
        needed = 1 + (rows > 1)
        wanted = len(self._copies) + needed
        if wanted > self._granted and not self._memory_is_full:
            is_there = len(self._spares) >= needed
            self._memory_is_full = not (is_there or self._fits(rows, needed + self._reserve))
            self._granted = self._granted if self._memory_is_full else wanted
        return wanted <= self._granted

    def _fits(self, rows: int, copies: int) -> bool:
        # Pinning memory for a copy of a spilled state takes far longer than a stage of gates.
        state = self._storage
        return not state.spill and state.machine.fits(
            state.bits, state.rank_bits, rows, copies, is_needed=False
        )
