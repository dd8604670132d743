"""Executing a plan on a state, or on a state and its co-state."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from simulator import _core
from simulator.backends.base import WHOLE, Part
from simulator.circuit.arrays import Matrix
from simulator.circuit.masks import mask_of
from simulator.distributed.time_slice import TimeSlice
from simulator.engine.plans.planning import Plan
from simulator.engine.state.actions import (
    Action,
    KeepOwn,
    Overlap,
    Send,
    ShardAction,
    SwapLocal,
    Visit,
)
from simulator.engine.state.operators import multiply_bits
from simulator.engine.state.sharded import OpenShard, ShardedState, visit_shards
from simulator.engine.state.slices import settings_of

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


def part_of(progress: Progress | None, start: float, share: float) -> Progress | None:
    """Return the progress of work that takes a `share` of the whole, from `start` on."""
    return None if progress is None else lambda fraction: progress(start + share * fraction)


class PlanExecutor:
    """Carries out a plan on some states that share a qubit map, and adds to the first one's work.

    `values` are the entries of the gates.
    """

    def __init__(self, states: Sequence[ShardedState], values: Matrix) -> None:
        self.states, self.values = states, values

    def execute(self, plan: Plan, progress: Progress | None = None) -> None:
        """Run a plan, and give the states the qubit map that it leaves. Collective."""
        first, done = self.states[0], 0.0
        for state in self.states:
            state.overwrite()
        for visit in first.store.visits(self._scheduled(plan), plan.start.blank):
            visit.add_to(first.work, first.shard_bytes >> first.host_bits, len(self.states))
            done = self._visit(visit, progress, done)
        exit_map = plan.exit_map()
        for state in self.states:
            state.record_move(exit_map)

    def run_pass(self, tile_pass: _core.Pass, shards: Sequence[OpenShard], within: Part) -> None:
        """Run a pass on a shard of each state."""
        backend = self.states[0].machine.backend
        for shard in shards:
            backend.apply(tile_pass, self.values, shard.array, shard.high_bits, within)

    def rotate(self, rotations: _core.RotationPass, shards: Sequence[OpenShard]) -> None:
        """Run a pass of rotations on a shard of each state."""
        backend = self.states[0].machine.backend
        matrices = rotations.matrices(self.values, backend.threads)
        for shard in shards:
            backend.readout.rotate(shard.operand, rotations.pairs, matrices)

    def _visit(self, visit: Visit, progress: Progress | None, done: float) -> float:
        """Run a visit after a share `done` of the plan, and return the share that is done then."""
        end = done
        if progress:
            end = max([done, *(getattr(action, "progress", 0) for action in visit.actions)])
        for turn, shards in enumerate(visit_shards(self.states, visit)):
            if progress:
                progress(done + (end - done) * turn / len(visit.shards))
            for action in visit.actions:
                self._run(action, shards)
        return end

    def _scheduled(self, plan: Iterable[Action]) -> Iterable[Action | Overlap]:
        """Overlap exchanges with passes, or take turns on a shared GPU, where that pays."""
        state, *others = self.states
        # Both need each action to run on all of a rank's amplitudes as soon as it is drawn.
        if others or state.local_bits < max(_LEAST_OVERLAPPED_BITS, state.own_bits):
            return plan
        # On a shared GPU, an overlapped exchange would only compete with the passes.
        if state.machine.has_shared_gpu:
            return _in_turns(plan, state) if state.active else plan
        return _with_overlaps(plan, state.local_bits)

    def _run(self, action: ShardAction, shards: Sequence[OpenShard]) -> None:
        if isinstance(action, _core.Pass):
            self.run_pass(action, shards, WHOLE)
        elif isinstance(action, _core.RotationPass):
            self.rotate(action, shards)
        elif isinstance(action, Overlap):
            bits = action.part_bits[-_PART_BITS:]
            for value in settings_of(bits):
                part = Part(mask_of(bits), value)
                self.states[0].send(action.exchange.swaps, part)
                for tile_pass in action.passes:
                    self.run_pass(tile_pass, shards, part)
        else:
            for state, shard in zip(self.states, shards, strict=True):
                _run_on_shard(state, shard, action, self.values)


def _run_on_shard(
    state: ShardedState, shard: OpenShard, action: ShardAction, values: Matrix
) -> None:
    """Carry out any action other than a pass."""
    backend = state.machine.backend
    if isinstance(action, _core.Exchange | Send):
        state.send_shard(shard, action.swaps)
    elif isinstance(action, _core.Split | KeepOwn):
        own = sum((shard.high_bits >> high & 1) << local for local, high in action.swaps)
        backend.copy_part(shard.array, action.dead, own, 0)
    elif isinstance(action, SwapLocal):
        state.swap_local(shard, action.swaps)
    elif isinstance(action, _core.WideGate):
        size = 1 << len(action.targets)
        matrices = values[:, action.offset : action.offset + size * size].reshape(-1, size, size)
        part = Part(action.control_mask, action.control_value)
        if len(matrices) == 1 or (matrices == matrices[0]).all():
            multiply_bits(state, shard, matrices[0], action.targets, part)
        else:
            for row, matrix in enumerate(matrices):
                own_row = shard._replace(array=shard.array[row : row + 1])
                multiply_bits(state, own_row, matrix, action.targets, part)
    elif isinstance(action, _core.Fill):
        if shard.high_bits & action.dead:
            backend.clear(shard.array)
        elif action.dead % (1 << state.local_bits):
            backend.zero_where_any(shard.array, action.dead)


def _in_turns(actions: Iterable[Action], state: ShardedState) -> Iterator[Action]:
    """Yield the actions between two exchanges while this rank has its GPU to itself."""
    machine = state.machine
    sharers = [rank for rank in machine.sharers if not rank >> state.rank_bits]
    time_slice = TimeSlice(machine.world, sharers, machine.backend.synchronize)
    for action in actions:
        if isinstance(action, _core.Exchange):
            time_slice.end()
        else:
            time_slice.begin()
        yield action
    time_slice.end()


def _with_overlaps(actions: Iterable[Action], local_bits: int) -> Iterator[Action | Overlap]:
    """Join each exchange with the passes after it, for as long as they leave some bits alone."""
    overlap: Overlap | None = None
    for action in actions:
        if overlap:
            if isinstance(action, _core.Pass) and len(overlap.passes) < _MOST_OVERLAPPED_PASSES:
                untouched = action.live & ~action.tile
                spare = [bit for bit in overlap.part_bits if untouched >> bit & 1]
                if len(spare) >= _PART_BITS:
                    overlap = Overlap(overlap.exchange, [*overlap.passes, action], spare)
                    continue
            yield overlap if overlap.passes else overlap.exchange
            overlap = None
        if isinstance(action, _core.Exchange):
            traded = {local for local, _ in action.swaps}
            spare = [bit for bit in range(_LOWEST_PART_BIT, local_bits) if bit not in traded]
            overlap = Overlap(action, [], spare)
        else:
            yield action
    if overlap:
        yield overlap if overlap.passes else overlap.exchange
