"""Planning a sector's ops, and running them forwards or undoing them beside a co-state."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from simulator import _core
from simulator.backends.models import SectorModel, Traits
from simulator.circuit.arrays import Angles, Matrix, Places
from simulator.circuit.masks import mask_of
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.plans.planning import section_passes
from simulator.engine.representations.sector.ops import FLIP, MASK, SIGN, Listed, signed, within
from simulator.engine.state.sector.dealing import Dealer
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.sector import Sector
from simulator.engine.state.sector.shards import SectorShards
from simulator.stopwatch import Phase

# What an op in a window and a phase count towards a section, as shares of an op's `tile_cost`.
_FLIP_SHARE, _PHASE_SHARE = 1 / 2, 1 / 16


class Action(NamedTuple):
    """One of cpp/sector/plan.hpp, with `wires` as a mask of wires and its ops by their places."""

    kind: Literal["start", "window", "diagonal", "direct", "exchange"]
    wires: int
    places: Places
    cost: float

    @property
    def passes(self) -> int:
        return len(self.places) if self.kind == "direct" else int(self.kind != "exchange")


def forward_ops(found: _core.SectorOps, sector: Sector) -> Listed:
    """Return the fewest ops that do the same in a sector, with the global phase."""
    masks, matrices = within(Listed(found.masks, found.matrices), sector)[0]
    masks = np.vstack([np.zeros((1, 4), np.uint64), masks])
    matrices = np.vstack([[found.phase, 0, 0, found.phase], matrices])
    return Listed(*_core.simplify_sector_ops((masks, matrices), sector.sets))


def plan(
    ops: Listed, layout: Layout, model: SectorModel, is_blank: bool, is_adjoint: bool = False
) -> list[Action]:
    placed = layout.to_codes(ops.masks), ops.numbers
    with Phase.PLANNING:
        listed = _core.plan_sector(
            placed, layout.shape, layout.dealing.wires, is_blank, is_adjoint, model
        )
    return [
        Action(kind, layout.wires_of(code), places, cost) for kind, code, places, cost in listed
    ]


def sections(ops: Listed, layout: Layout, traits: Traits, first: int = 0) -> Iterator[Places]:
    """Cut the places of some ops, from the `first` on, into runs that are planned apart."""
    model, flips = traits.sector_model, ops.masks[:, FLIP]
    # An op that flips both of two sets takes a trip of its own, and others share their passes.
    is_direct = np.full(len(flips), len(layout.sector.sets) == 2)
    for side in (layout.rows, layout.columns):
        is_direct &= flips & np.uint64(mask_of(side)) != 0
    shared = model.tile_cost * np.where(flips != 0, _FLIP_SHARE, _PHASE_SHARE)
    spent = np.append(0, np.where(is_direct, model.direct_cost, shared).cumsum())
    allowed = section_passes(traits.on_gpu, layout.dealing.largest_shard)
    if not len(flips):
        yield np.arange(0)
    while first < len(flips):
        end = min(int(spent.searchsorted(spent[first] + allowed)), len(flips))
        yield np.arange(first, end)
        first = end


def run_ops(state: SectorShards, found: _core.SectorOps, progress: Progress | None = None) -> None:
    """Apply some gates' ops. Collective."""
    with Phase.PLANNING:
        ops, bookmark = forward_ops(found, state.layout.sector), state.bookmark
    count = len(ops.masks)
    if first := min(bookmark.steps_to_skip, count):
        state.clear()
        bookmark.note(ops.masks[:first])
        bookmark.advance(first, [state])
    for places in sections(ops, state.layout, state.machine.backend.traits, first):
        share = len(places) / max(1, count)
        _run_section(
            state, ops.take(places), found.ones, part_of(progress, first / max(1, count), share)
        )
        bookmark.note(ops.masks[places])
        if len(places):
            bookmark.advance(len(places), [state])
        first += len(places)
    state.layout = state.layout.relabelled(found.qubits, state.held)


def _run_section(state: SectorShards, ops: Listed, ones: int, progress: Progress | None) -> None:
    kernels = state.machine.backend.sectors
    for action, own in _follow([state], ops, progress):
        if action.kind == "start":
            state.mark_written()
            kernels.start(state.shard, state.layout.code_of(ones), own)
        elif action.kind == "diagonal":
            kernels.apply_phases(state.shard, own)
        else:
            kernels.apply(state.shard, state.layout.code_of(action.wires), own)


def write_blank(state: SectorShards) -> None:
    """Write out |0...0> if a state is still blank."""
    if state.blank:
        state.mark_written()
        none = Listed(np.zeros((0, 4), np.uint64), np.zeros((0, 4), np.complex128))
        state.machine.backend.sectors.start(state.shard, 0, none)


def undo_ops(
    state: SectorShards, costate: SectorShards, found: _core.SectorOps, count: int, is_last: bool
) -> Angles:
    """Undo ops on both states, and return 2 Re <costate| d state> for `count` derivatives.

    If it `is_last`, it stops at the first op that has a derivative. Collective.
    """
    earlier = np.argsort(found.qubits).tolist()
    state.layout = costate.layout = state.layout.relabelled(earlier, state.held)
    every, (owners, derivatives) = Listed(found.masks, found.matrices), found.generator_places.T
    ops, places = within(every, state.layout.sector)
    # A global phase is common to both states, and has no derivative that counts.
    is_needed = ops.masks[:, MASK] | ops.masks[:, SIGN] != 0
    is_needed &= places >= (owners.min(initial=len(every.masks)) if is_last else 0)
    order = np.flatnonzero(is_needed)[::-1]
    inverses = Listed(ops.masks[order], ops.numbers[order][:, [0, 2, 1, 3]].conj())
    kernels, crosses = state.machine.backend.sectors, np.zeros(every.numbers.shape, np.complex128)
    for action, own in _follow([state, costate], inverses):
        window = state.layout.code_of(action.wires)
        sums = kernels.apply_adjoint(state.shard, costate.shard[0], window, own)
        crosses[places[order[action.places]]] = sums
        state.machine.poll()
    crosses = signed(Listed(every.masks, crosses), state.layout.sector).numbers
    traces: Matrix = (found.generators * crosses[owners][:, [0, 2, 1, 3]]).sum(axis=1)
    return state.machine.world.sum(np.bincount(derivatives, 2 * traces.real, count).astype(float))


def _follow(
    states: Sequence[SectorShards], ops: Listed, progress: Progress | None = None
) -> Iterator[tuple[Action, Listed]]:
    """Make a plan's exchanges, and yield each other action with its ops in codes."""
    state, dealer = states[0], Dealer(states)
    model = state.machine.backend.traits.sector_model
    actions = plan(ops, state.layout, model, state.blank, is_adjoint=len(states) > 1)
    done, total = 0.0, sum(action.cost for action in actions)
    for action in actions:
        if action.kind == "exchange":
            dealer.deal(action.wires)
            continue
        masks, matrices = ops.take(action.places)
        yield action, Listed(state.layout.to_codes(masks), matrices)
        state.work.passes += action.passes
        done += action.cost
        if progress and total:
            progress(min(1.0, done / total))
