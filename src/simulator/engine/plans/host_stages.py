"""Cutting the plan of a spilled state into stages, which each visit every shard once.

The planner takes host bits for rank bits. Trading one of them only changes which pages make up a
shard, and so ends a stage. An exchange with other ranks is work on each shard like any other.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from simulator import _core
from simulator.backends.base import Bit
from simulator.circuit.masks import mask_of
from simulator.engine.machine.spill import Spill
from simulator.engine.plans.planning import Action
from simulator.engine.state.page_table import Swaps, lifted


class Send(NamedTuple):
    """The part of an exchange that goes to other ranks."""

    swaps: Swaps


class KeepOwn(NamedTuple):
    """The part of a split that is between ranks."""

    swaps: Swaps
    dead: int


class SwapLocal(NamedTuple):
    """Trades pairs of bits within each shard."""

    swaps: Swaps


ShardAction: TypeAlias = Action | Send | KeepOwn | SwapLocal


class HostStage(NamedTuple):
    """Actions on some shards, which leave the `dead` local bits in |0>, and then swaps of pages."""

    actions: list[ShardAction]
    shards: list[int]
    dead: int
    page_swaps: Swaps


def host_stages(plan: Iterable[Action], spill: Spill, blank: bool) -> Iterator[HostStage]:
    """Yield each stage once the action after it has been planned."""
    cutter = _Cutter(spill, blank)
    for action in plan:
        yield from cutter.add(action)
    yield cutter.cut()
    yield cutter.cut()


class _Cutter:
    """Collects a stage's actions, and follows which index bits are dead: in |0>, and unwritten."""

    def __init__(self, spill: Spill, blank: bool) -> None:
        self._spill = spill
        self._local = (1 << spill.local_bits) - 1
        self._host = (1 << spill.host_bits) - 1 << spill.local_bits
        self._dead = (self._local | self._host) * blank
        self._actions: list[ShardAction] = []
        self._host_swaps: list[tuple[Bit, Bit]] = []

    def add(self, action: Action) -> Iterator[HostStage]:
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

    def cut(self) -> HostStage:
        lifts, page_swaps = lifted(self._spill, self._host_swaps, self._dead)
        around: list[ShardAction] = [SwapLocal(lifts)] if lifts else []
        actions, dead = self._actions + around, _swapped(self._dead, lifts)
        numbers = range(1 << self._spill.host_bits) if actions else ()
        shards = [number for number in numbers if not number << self._spill.local_bits & dead]
        self._dead = _swapped(self._dead, self._host_swaps)
        self._actions, self._host_swaps = around, []
        return HostStage(actions, shards, dead & self._local, page_swaps)

    def _is_beside_swaps(self, action: Action) -> bool:
        """Whether it is the split that completes an exchange, and so can share its cut."""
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
