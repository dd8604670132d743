"""Running gates on a sharded state, by following their plan."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from simulator import _core
from simulator.backends.base import Bit, Part
from simulator.backends.movement import copy_part, zero_where_any
from simulator.circuit.gate_table import Angles, Matrix
from simulator.circuit.sequence import GateSequence
from simulator.distributed.time_slice import TimeSlice
from simulator.engine.plans.planning import Action, Plan, Start, grows_from_blank, planned
from simulator.engine.state.operators import apply_matrix
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather, scatter
from simulator.engine.state.windows import mask_of, settings_of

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


def evolve(
    state: ShardedState,
    gates: GateSequence,
    angles: Angles | None = None,
    progress: Callable[[float], object] | None = None,
) -> None:
    """Collective. `angles` has one row, or one for each state of the batch."""
    if not len(gates):
        return
    values = gates.values(angles)
    if not state.qubits:
        return scatter(state, gather(state) * values.prod(axis=1, keepdims=True))
    if not grows_from_blank(state.machine.backend.model(state.local_bits)):
        state.materialize()
    with planned(gates, Start.of(state)) as plan:
        state.overwrite()
        _follow(state, plan, values, progress)
        state.positions = plan.exit_positions()


def _follow(
    state: ShardedState, plan: Plan, values: Matrix, progress: Callable[[float], object] | None
) -> None:
    world, backend = state.machine.world, state.machine.backend
    large = state.local_bits >= _LEAST_OVERLAPPED_BITS
    # On a shared GPU, an overlapped exchange would only compete with the passes.
    overlaps = large and not state.machine.has_shared_gpu
    queue = [rank for rank in state.machine.sharers if not rank >> state.rank_bits]
    time_slice = TimeSlice(
        world, queue if large and state.active else [world.rank], backend.synchronize
    )
    done = 0.0
    for action in _with_overlaps(plan, state.local_bits) if overlaps else plan:
        if progress:
            backend.synchronize()
            progress(done)
            done = getattr(action, "progress", done)
        if isinstance(action, _Overlap):
            _run_overlapped(state, action, values)
            continue
        if isinstance(action, _core.Exchange):
            time_slice.end()
        else:
            time_slice.begin()
        run_action(state, action, values)
    time_slice.end()


def run_action(state: ShardedState, action: Action, values: Matrix) -> None:
    """Leaves the qubit map meaningless: the plan knows it, and gives it at the end."""
    backend = state.machine.backend
    if isinstance(action, _core.Exchange):
        state.exchange(action.swaps)
    elif isinstance(action, _core.WideGate):
        _run_wide_gate(state, action, values)
    elif isinstance(action, _core.Pass):
        state.work.passes += 1
        if state.active:
            backend.apply(action, values, state.shard, state.high_bits)
    elif state.active and isinstance(action, _core.Fill):
        _run_fill(state, action)
    elif state.active and isinstance(action, _core.Split):
        _run_split(state, action)


def _run_wide_gate(state: ShardedState, gate: _core.WideGate, values: Matrix) -> None:
    size = 1 << len(gate.targets)
    matrix = values[0, gate.offset : gate.offset + size * size].reshape(size, size)
    state.positions = [Bit(bit) for bit in range(state.qubits)]
    apply_matrix(state, matrix, gate.targets, gate.control_mask, gate.control_value)
    state.work.passes += 1


def _run_fill(state: ShardedState, fill: _core.Fill) -> None:
    if state.high_bits & fill.dead:
        state.machine.backend.clear(state.shard)
    elif fill.dead % (1 << state.local_bits):
        zero_where_any(state.machine.backend, state.shard, fill.dead)


def _run_split(state: ShardedState, split: _core.Split) -> None:
    own = sum((state.high_bits >> high & 1) << local for local, high in split.swaps)
    copy_part(state.machine.backend, state.shard, split.dead, own, 0)


def _with_overlaps(actions: Iterable[Action], local_bits: int) -> Iterator[Action | _Overlap]:
    """Joins each exchange with the passes after it, for as long as they leave some bits alone."""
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


def _run_overlapped(state: ShardedState, overlap: _Overlap, values: Matrix) -> None:
    bits = overlap.part_bits[-_PART_BITS:]
    for value in settings_of(bits):
        part = Part(mask_of(bits), value)
        state.send(overlap.exchange.swaps, part)
        for tile_pass in overlap.passes if state.active else ():
            state.machine.backend.apply(tile_pass, values, state.shard, state.high_bits, part)
    state.record_exchange(overlap.exchange.swaps)
    state.work.passes += len(overlap.passes)
