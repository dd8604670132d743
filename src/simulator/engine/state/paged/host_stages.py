"""Cutting the plan of a spilled state into stages, which each visit every shard once.

The planner takes host bits for rank bits. Trading one of them only changes which pages make up a
shard, and so ends a stage. An exchange with other ranks is work on each shard like any other.
"""

from collections.abc import Iterable, Iterator

from simulator import _core
from simulator.backends.base import Bit
from simulator.circuit.masks import mask_of
from simulator.engine.machine.spill import Spill
from simulator.engine.state.actions import KeepOwn, Send, ShardAction, SwapLocal, Swaps, Visit
from simulator.engine.state.paged.page_table import lifted


def host_stages(plan: Iterable[ShardAction], spill: Spill, blank: bool) -> Iterator[Visit]:
    """Yield each stage once the action after it has been planned."""
    cutter = _Cutter(spill, blank)
    for action in plan:
        yield from cutter.add(action)
    yield cutter.cut()
    yield cutter.cut()


class _Cutter:
    """Collects a stage's actions, and tracks which index bits are dead: in |0>, and unwritten."""

    def __init__(self, spill: Spill, blank: bool) -> None:
        self._spill = spill
        self._local = (1 << spill.local_bits) - 1
        self._host = (1 << spill.host_bits) - 1 << spill.local_bits
        self._dead = (self._local | self._host) * blank
        self._actions: list[ShardAction] = []
        self._host_swaps: list[tuple[Bit, Bit]] = []

    def add(self, action: ShardAction) -> Iterator[Visit]:
        if self._host_swaps and not self._is_beside_swaps(action):
            yield self.cut()
        if isinstance(action, _core.Exchange | _core.Split):
            self._add_move(action)
            return
        if isinstance(action, _core.Pass):
            self._dead &= ~action.tile
        elif isinstance(action, _core.Fill):
            self._dead &= ~(action.dead & self._local)
            # The shards of a dead host bit have no pages written, and so are zero as they are.
            if not action.dead & ~self._host:
                return
        self._actions.append(action)

    def cut(self) -> Visit:
        lifts, page_swaps = lifted(self._spill, self._host_swaps, self._dead)
        around: list[ShardAction] = [SwapLocal(lifts)] if lifts else []
        actions, dead = self._actions + around, _swapped(self._dead, lifts)
        numbers = range(1 << self._spill.host_bits) if actions else ()
        shards = [number for number in numbers if not number << self._spill.local_bits & dead]
        self._dead = _swapped(self._dead, self._host_swaps)
        self._actions, self._host_swaps = around, []
        return Visit(actions, shards, dead & self._local, page_swaps)

    def _is_beside_swaps(self, action: ShardAction) -> bool:
        """Whether an action is the split that completes an exchange, and so shares its cut."""
        if not isinstance(action, _core.Split):
            return False
        used = action.dead | mask_of(bit for pair in action.swaps for bit in pair)
        return not any(used >> bit & 1 for pair in self._host_swaps for bit in pair)

    def _add_move(self, move: _core.Exchange | _core.Split) -> None:
        on_host = [pair for pair in move.swaps if self._host >> pair[1] & 1]
        self._host_swaps += on_host
        if not (across := [pair for pair in move.swaps if pair not in on_host]):
            return
        if isinstance(move, _core.Exchange):
            self._actions.append(Send(across))
        else:
            self._dead = move.dead & ~mask_of(pair[0] for pair in on_host) | self._dead & self._host
            self._actions.append(KeepOwn(across, self._dead & self._local))


def _swapped(mask: int, swaps: Swaps) -> int:
    for one, other in swaps:
        mask ^= ((mask >> one ^ mask >> other) & 1) * (1 << one | 1 << other)
    return mask
