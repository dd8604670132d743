"""Following a plan: on a state, on a state and its co-state, or only to count its work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from simulator import _core
from simulator.backends.base import WHOLE, Part
from simulator.circuit.gate_table import Matrix
from simulator.circuit.layouts import Layout
from simulator.circuit.masks import mask_of
from simulator.distributed.time_slice import TimeSlice
from simulator.engine.plans.planning import Action, Start, planned
from simulator.engine.state.operators import multiply_bits
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import ShardedState, Work
from simulator.engine.state.windows import settings_of

# Called with the share of the work that is done.
Progress = Callable[[float], object]

# An exchange travels in 2 ** _PART_BITS parts, and passes run on each while the next is under way.
_PART_BITS = 2
# A part's bits lie at or above this one, so that it is made of long runs of amplitudes.
_LOWEST_PART_BIT = 8
# Below this size, the extra messages of overlaps and of turns cost more than they save.
_LEAST_OVERLAPPED_BITS = 24
# Even a slow link has delivered a part by the time that this many passes have run on one.
_MOST_OVERLAPPED_PASSES = 8


class _Overlap(NamedTuple):
    exchange: _core.Exchange
    passes: list[_core.Pass]
    part_bits: list[int]


class Follower:
    """Carries out a plan's actions on some states that share a qubit map, and counts them.

    With no states it only counts. `values` are the entries of the gates.
    """

    def __init__(
        self, states: Sequence[ShardedState], values: Matrix, work: Work, shard_bytes: int
    ) -> None:
        self.states, self.values = states, values
        self._work, self._shard_bytes = work, shard_bytes

    def follow(self, gates: Layout, start: Start, progress: Progress | None = None) -> QubitMap:
        """Run the gates, and return the qubit map that they leave. Collective."""
        with planned(gates, start) as plan:
            for state in self.states:
                state.overwrite()
            for action in self._scheduled(plan, progress) if self.states else plan:
                self._run(action)
            exit_map = plan.exit_map()
        for state in self.states:
            state.record_move(exit_map)
        return exit_map

    def run_pass(self, tile_pass: _core.Pass, within: Part) -> None:
        """Run a pass on this rank's shards."""
        for state in self.states:
            state.machine.backend.apply(
                tile_pass, self.values, state.shard, state.high_bits, within
            )

    def rotate(self, rotations: _core.RotationPass) -> None:
        """Run a pass of rotations on this rank's shards."""
        for state in self.states:
            backend = state.machine.backend
            shard = backend.readout.shard(state.shard, state.high_bits)
            matrices = rotations.matrices(self.values, backend.threads)
            backend.readout.rotate(shard, rotations.pairs, matrices)

    def _scheduled(
        self, plan: Iterable[Action], progress: Progress | None
    ) -> Iterator[Action | _Overlap]:
        """Yield each action when its time has come, with exchanges overlapped where that pays."""
        state, *others = self.states
        world, backend = state.machine.world, state.machine.backend
        large = state.local_bits >= _LEAST_OVERLAPPED_BITS and not others
        # On a shared GPU, an overlapped exchange would only compete with the passes.
        overlaps = large and not state.machine.has_shared_gpu
        queue = [rank for rank in state.machine.sharers if not rank >> state.rank_bits]
        sharers = queue if large and state.active else [world.rank]
        time_slice, done = TimeSlice(world, sharers, backend.synchronize), 0.0
        for action in _with_overlaps(plan, state.local_bits) if overlaps else plan:
            if progress:
                backend.synchronize()
                progress(done)
                done = getattr(action, "progress", done)
            if isinstance(action, _core.Exchange):
                time_slice.end()
            else:
                time_slice.begin()
            yield action
        time_slice.end()

    def _run(self, action: Action | _Overlap) -> None:
        """Count an action, and carry it out."""
        active = [state for state in self.states if state.active]
        # An adjoint pass takes both states at once, but anything else takes one at a time.
        repeats = max(1, len(self.states))
        if isinstance(action, _core.Pass):
            self._work.passes += 1
            if active:
                self.run_pass(action, WHOLE)
        elif isinstance(action, _core.RotationPass):
            self._work.passes += 1
            if active:
                self.rotate(action)
        elif isinstance(action, _core.Exchange):
            for _ in range(repeats):
                self._work.add_exchange(self._shard_bytes, len(action.swaps))
            for state in active:
                state.send(action.swaps)
        elif isinstance(action, _Overlap):
            self._work.add_exchange(self._shard_bytes, len(action.exchange.swaps))
            self._work.passes += len(action.passes)
            for state in active:
                self._run_overlapped(state, action)
        else:
            self._work.passes += repeats * isinstance(action, _core.WideGate)
            for state in active:
                _run_on_shard(state, action, self.values)

    def _run_overlapped(self, state: ShardedState, overlap: _Overlap) -> None:
        bits = overlap.part_bits[-_PART_BITS:]
        for value in settings_of(bits):
            part = Part(mask_of(bits), value)
            state.send(overlap.exchange.swaps, part)
            for tile_pass in overlap.passes:
                self.run_pass(tile_pass, part)


def _run_on_shard(
    state: ShardedState, action: _core.WideGate | _core.Fill | _core.Split, values: Matrix
) -> None:
    backend = state.machine.backend
    if isinstance(action, _core.WideGate):
        size = 1 << len(action.targets)
        matrices = values[:, action.offset : action.offset + size * size].reshape(-1, size, size)
        part = Part(action.control_mask, action.control_value)
        if len(matrices) == 1 or (matrices == matrices[0]).all():
            multiply_bits(state, matrices[0], action.targets, part)
        else:
            for row, matrix in enumerate(matrices):
                multiply_bits(state.row(row), matrix, action.targets, part)
    elif isinstance(action, _core.Split):
        own = sum((state.high_bits >> high & 1) << local for local, high in action.swaps)
        backend.copy_part(state.shard, action.dead, own, 0)
    elif state.high_bits & action.dead:
        backend.clear(state.shard)
    elif action.dead % (1 << state.local_bits):
        backend.zero_where_any(state.shard, action.dead)


def _with_overlaps(actions: Iterable[Action], local_bits: int) -> Iterator[Action | _Overlap]:
    """Join each exchange with the passes after it, for as long as they leave some bits alone."""
    overlap: _Overlap | None = None
    for action in actions:
        if overlap:
            if isinstance(action, _core.Pass) and len(overlap.passes) < _MOST_OVERLAPPED_PASSES:
                untouched = action.live & ~action.tile
                spare = [bit for bit in overlap.part_bits if untouched >> bit & 1]
                if len(spare) >= _PART_BITS:
                    overlap = _Overlap(overlap.exchange, [*overlap.passes, action], spare)
                    continue
            yield overlap if overlap.passes else overlap.exchange
            overlap = None
        if isinstance(action, _core.Exchange):
            traded = {local for local, _ in action.swaps}
            spare = [bit for bit in range(_LOWEST_PART_BIT, local_bits) if bit not in traded]
            overlap = _Overlap(action, [], spare)
        else:
            yield action
    if overlap:
        yield overlap if overlap.passes else overlap.exchange
