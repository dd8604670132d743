"""A state that can be taken back to an earlier point, from a copy or by running gates again."""

from collections.abc import Callable, Sequence

from simulator.circuit.events import Apply, Initialize
from simulator.engine.plans.evolve import carry_out
from simulator.engine.plans.follower import Progress
from simulator.engine.state.sharded import ShardedState

# Writes the initial amplitudes into a state.
Restart = Callable[[ShardedState], None]


class History:
    """A state with the steps that led to it. A point is named by its depth, the number of steps.

    Copies are made only while there is room for `reserve` more states beside them.
    """

    def __init__(self, state: ShardedState, restart: Restart | None, reserve: int = 0) -> None:
        self._reserve = reserve
        self.state = state
        self._original = state
        self._restart = ShardedState.reset if state.blank else restart
        self._steps: list[Sequence[Apply | Initialize]] = []
        self._copies: dict[int, ShardedState] = {}
        self._spares: list[ShardedState] = []
        self._memory_is_full = False

    @property
    def depth(self) -> int:
        return len(self._steps)

    def step(self, step: Sequence[Apply | Initialize], progress: Progress | None = None) -> None:
        """Run gates, reporting the progress of the last of them."""
        self._steps.append(step)
        for part in step:
            carry_out(self.state, part, progress if part is step[-1] else None)

    def remember(self) -> None:
        """Prepare to come back to this point, with a copy if there is room for one."""
        if self.depth in self._copies:
            return
        if not self._spares:
            # With no other way back, let the allocation say that it does not fit.
            essential = self._restart is None and not self._copies
            if not essential and not self._has_room():
                return
            self._spares.append(self.state.empty_like())
        self._copies[self.depth] = self._spares.pop()
        self._copies[self.depth].assign(self.state)

    def rewind(self, depth: int, *, for_the_last_time: bool) -> None:
        """Go back to a remembered point."""
        if depth == self.depth:
            return
        for later in [held for held in self._copies if held > depth]:
            self._spares.append(self._copies.pop(later))
        start = max(self._copies, default=0)
        if for_the_last_time and depth in self._copies:
            self._spares.append(self.state)
            self.state = self._copies.pop(depth)
        elif self._copies:
            self.state.assign(self._copies[start])
        else:
            assert self._restart is not None
            self.state.reset()
            self._restart(self.state)
        again = self._steps[start:depth]
        del self._steps[start:]
        for step in again:
            self.step(step)

    def close(self) -> None:
        """Free every state but the one that was handed in."""
        for state in (self.state, *self._copies.values(), *self._spares):
            if state is not self._original:
                state.close()

    def _has_room(self) -> bool:
        if not self._memory_is_full:
            state = self.state
            self._memory_is_full = not state.machine.fits(
                state.bits, state.rank_bits, 1, 1 + self._reserve
            )
        return not self._memory_is_full
