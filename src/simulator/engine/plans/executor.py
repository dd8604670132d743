"""Following a plan: on a state, on a state and its co-state, or only to count its work."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from simulator import _core
from simulator.backends.base import WHOLE, Part
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.structure import GateStructure
from simulator.circuit.masks import mask_of
from simulator.distributed.time_slice import TimeSlice
from simulator.engine.plans.host_stages import KeepOwn, Send, ShardAction, SwapLocal, host_stages
from simulator.engine.plans.planning import Action, Start, planned
from simulator.engine.state.operators import multiply_bits
from simulator.engine.state.page_table import PageTable
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import OpenShard, ShardedState, open_shards
from simulator.engine.state.slices import settings_of
from simulator.engine.state.work import Work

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


class PlanExecutor:
    """Carries out a plan's actions on some states that share a qubit map, and counts them.

    With no states it only counts, and with the `table` of a spilled one also what it would copy.
    `values` are the entries of the gates.
    """

    def __init__(
        self,
        states: Sequence[ShardedState],
        values: Matrix,
        work: Work,
        shard_bytes: int,
        table: PageTable | None = None,
    ) -> None:
        self.states, self.values = states, values
        self._work, self._shard_bytes, self._table = work, shard_bytes, table

    def follow(
        self, gates: GateStructure, start: Start, progress: Progress | None = None
    ) -> QubitMap:
        """Run the gates, and return the qubit map that they leave. Collective."""
        with planned(gates, start) as plan:
            for state in self.states:
                state.overwrite()
            if start.host_bits:
                self._follow_spilled(plan, start.blank, progress)
            else:
                shards = next(open_shards(self.states), ()) if self.states else ()
                for action in self._scheduled(plan, progress) if self.states else plan:
                    self._count(action, self._shard_bytes)
                    if shards:
                        self._run(action, shards)
            exit_map = plan.exit_map()
        for state in self.states:
            state.record_move(exit_map)
        return exit_map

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

    def _follow_spilled(
        self, plan: Iterable[Action], blank: bool, progress: Progress | None
    ) -> None:
        spill = self._table.spill if self._table else self.states[0].spill
        assert spill
        done = 0.0
        for stage in host_stages(plan, spill, blank):
            for action in stage.actions:
                self._count(action, self._shard_bytes * len(stage.shards) >> spill.host_bits)
            if self._table:
                self._table.count_visit(stage.shards, stage.dead, self._work)
                self._table.swap(stage.page_swaps)
                continue
            wanted = {self.states[0].high_bits | n << spill.local_bits for n in stage.shards}
            end = max([done, *(getattr(action, "progress", 0) for action in stage.actions)])
            for number, shards in enumerate(
                open_shards(self.states, True, wanted.__contains__, stage.dead)
            ):
                if progress:
                    self.states[0].machine.backend.synchronize()
                    progress(done + (end - done) * number / len(wanted))
                for action in stage.actions:
                    self._run(action, shards)
            for state in self.states:
                state.swap_pages(stage.page_swaps)
            done = end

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

    def _count(self, action: ShardAction | _Overlap, rank_bytes: int) -> None:
        # An adjoint pass takes both states at once, but anything else takes one at a time.
        repeats = max(1, len(self.states))
        if isinstance(action, _core.Pass | _core.RotationPass):
            self._work.passes += 1
        elif isinstance(action, _core.Exchange | Send):
            for _ in range(repeats):
                self._work.add_exchange(rank_bytes, len(action.swaps))
        elif isinstance(action, _Overlap):
            self._work.add_exchange(rank_bytes, len(action.exchange.swaps))
            self._work.passes += len(action.passes)
        elif isinstance(action, _core.WideGate):
            self._work.passes += repeats

    def _run(self, action: ShardAction | _Overlap, shards: Sequence[OpenShard]) -> None:
        if isinstance(action, _core.Pass):
            self.run_pass(action, shards, WHOLE)
        elif isinstance(action, _core.RotationPass):
            self.rotate(action, shards)
        elif isinstance(action, _Overlap):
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
    """Carry out an action that is no pass."""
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
