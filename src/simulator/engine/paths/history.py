"""A batch that can be taken back to an earlier point, from a copy or by running gates again."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from simulator.engine.paths.pending import Pending, entries_per_row, run_pending
from simulator.engine.paths.rows import Places
from simulator.engine.plans.executor import Progress
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import copy_rows, rearrange_rows

# Writes the initial amplitudes into a state.
Restart = Callable[[ShardedState], None]

# With this many amplitudes in a shard, a batch costs much more than the calls that run it.
_CPU_AMPLITUDES, _GPU_AMPLITUDES = 1 << 22, 1 << 27
# Batches are made only so large that there is room for this many. Two are needed.
_WANTED_BATCHES = 4
# Past this many entries in their rows, moves are forgotten, and going back always takes a copy.
_MOST_KEPT_ENTRIES = 1 << 21


class Move(NamedTuple):
    """Rows that start as the rows `sources` of a batch, and then take some steps."""

    sources: Places
    steps: Sequence[Pending]
    picks: Sequence[Places]


class History:
    """A batch with the moves that led to it. A point is named by its depth, the number of moves.

    It owns the state that it starts with, of one row. Copies are made only while there is room for
    `reserve` more batches beside them. A state that is not blank needs either `restart` or the
    memory for a copy in order to go back. Its methods are collective.
    """

    def __init__(
        self, state: ShardedState, restart: Restart | None, reserve: int, most_rows: int
    ) -> None:
        self.state = state
        self._reserve, self._most_rows = reserve, most_rows
        self._restart = ShardedState.reset if state.blank else restart
        self._moves: list[Move | None] = []
        self._entries = 0
        self._copies: dict[int, ShardedState] = {}
        self._spares: list[ShardedState] = []
        # How many copies and spares there is known to be room for, and whether that is all.
        self._granted, self._memory_is_full = 0, False

    @property
    def depth(self) -> int:
        return len(self._moves)

    @cached_property
    def capacity(self) -> int:
        """The most rows that a move may have."""
        state = self.state
        amplitudes = _GPU_AMPLITUDES if state.machine.backend.on_gpu else _CPU_AMPLITUDES
        rows = max(1, min(self._most_rows, amplitudes >> state.local_bits))
        while rows > 1 and not self._fits(rows, _WANTED_BATCHES * (1 + self._reserve)):
            rows //= 2
        return rows

    def move(self, move: Move, *, returns: bool, progress: Progress | None = None) -> None:
        """Make a move. If the caller `returns` to this point, keep it if there is room."""
        state, rows = self.state, len(move.sources)
        is_kept = returns and not (state.blank and not self.depth) and self._may_keep(rows)
        if is_kept or not rearrange_rows(state, move.sources):
            self.state = self._spare(rows)
            copy_rows(state, self.state, move.sources)
            if is_kept:
                self._copies[self.depth] = state
            else:
                self._spares.append(state)
        self._entries += (rows - 1) * (1 + entries_per_row(move.steps))
        self._moves.append(None if self._is_forgetful else move)
        run_pending(self.state, move.steps, move.picks, progress)

    def rewind(self, depth: int) -> None:
        """Go back to a point that was left with a promise to return."""
        if depth == self.depth:
            return
        for later in [held for held in self._copies if held > depth]:
            self._spares.append(self._copies.pop(later))
        start, has_copy = max(self._copies, default=0), bool(self._copies)
        self._spares.append(self.state)
        if has_copy:
            self.state = self._copies.pop(start)
        else:
            assert self._restart is not None
            self.state = self._spare(1)
            self.state.reset()
            self._restart(self.state)
        again = self._moves[start:depth]
        del self._moves[start:]
        for number, move in enumerate(again):
            assert move is not None
            self.move(move, returns=has_copy and not number)

    def release(self) -> ShardedState:
        """Hand the state as it is now to the caller."""
        return self.state.move()

    def close(self) -> None:
        for state in (self.state, *self._copies.values(), *self._spares):
            state.close()

    @property
    def _is_forgetful(self) -> bool:
        return self._entries > _MOST_KEPT_ENTRIES and not self._memory_is_full

    def _spare(self, rows: int) -> ShardedState:
        for spare in reversed(self._spares):
            if spare.resize(rows):
                self._spares.remove(spare)
                return spare
        for spare in self._spares:
            if spare is not self.state:
                spare.close()
        self._spares.clear()
        # With some rows to spare, the memory will serve again as the paths multiply.
        is_exact = rows == 1 or self.state.rank_bits
        spare = self.state.empty_like(rows if is_exact else min(self.capacity, 4 * rows))
        spare.resize(rows)
        return spare

    def _may_keep(self, rows: int) -> bool:
        # With no other way back, let the allocation say that it does not fit.
        if self._is_forgetful or (self._restart is None and not self._copies):
            return True
        # A batch of several rows needs one more to be rearranged into.
        needed = 1 + (self.capacity > 1)
        wanted = len(self._copies) + needed
        if wanted > self._granted and not self._memory_is_full:
            is_there = len(self._spares) >= needed
            self._memory_is_full = not (
                is_there or self._fits(self.capacity, needed + self._reserve)
            )
            self._granted = self._granted if self._memory_is_full else wanted
        return wanted <= self._granted

    def _fits(self, rows: int, copies: int) -> bool:
        # Pinning memory for a copy of a spilled state takes far longer than a stage of gates.
        state = self.state
        return not state.spill and state.machine.fits(state.bits, state.rank_bits, rows, copies)
