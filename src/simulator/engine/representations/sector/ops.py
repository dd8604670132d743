"""Gates as ops that keep the number of ones. cpp/sector/op.hpp explains their form."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.readout import Masks
from simulator.caches import Cache
from simulator.circuit.arrays import Angles, Matrix, Places
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.state.sector.sector import Moves, Sector

# The columns of an op's or a term's masks.
FLIP, MASK, VALUE, SIGN = range(4)
_OP_BYTES = 200

_found = Cache[Hashable, _core.SectorOps](oversized=1)


class Listed(NamedTuple):
    """Ops or terms: a row of `masks` for each, and a row of `numbers` with its matrix or weight."""

    masks: Masks
    numbers: Matrix

    def take(self, places: Places | NDArray[np.bool_]) -> "Listed":
        return Listed(self.masks[places], self.numbers[places])

    @property
    def moves(self) -> Moves:
        """What each does to a basis state, as far as its mask tells."""
        flips, values = self.masks[:, FLIP] & self.masks[:, MASK], self.masks[:, VALUE]
        return Moves(flips & values, flips & ~values)

    def acts_in(self, sector: Sector) -> NDArray[np.bool_]:
        """Tell of each whether the fixed wires meet its condition, and stay as they are."""
        flip, mask, value, _ = self.masks.T
        differences = flip | (value ^ np.uint64(sector.fixed_ones)) & mask
        return np.asarray(differences & np.uint64(sector.fixed) == 0)

    def is_odd_in(self, sector: Sector) -> NDArray[np.bool_]:
        """Tell of each whether the fixed wires negate its sign."""
        return np.asarray(
            np.bitwise_count(self.masks[:, SIGN] & np.uint64(sector.fixed_ones)) & 1 > 0
        )


def find_ops(
    gates: GateSequence, angles: Angles, symbols: Places, held: tuple[int, ...], is_blank: bool
) -> _core.SectorOps:
    """Find the ops of some gates at one row of angles, with generators for some symbols."""
    key = gates.key, angles.tobytes(), symbols.tobytes(), held, is_blank
    if (found := _found.get(key)) is None:
        operands = gates.operands
        if held[-1] >= len(held):
            operands = np.searchsorted(held, operands).astype(np.int32)
        derivatives = gates.derivative_tables(angles[0], symbols)
        values = gates.values(angles)
        found = _core.find_sector_ops(gates.records, operands, values[0], *derivatives, is_blank)
        if found.obstacle is not None:
            gates.hand_on(angles, values)
        _found.put(key, found, angles.nbytes + (found.obstacle is None) * _OP_BYTES * len(gates))
    return found


def mixes(ops: Listed) -> NDArray[np.bool_]:
    """Tell of each op whether it moves any amplitude. Of the others only a derivative may."""
    return np.asarray((ops.masks[:, FLIP] != 0) & ops.numbers[:, 1:3].any(axis=1))


def within(ops: Listed, sector: Sector) -> tuple[Listed, Places]:
    """Return the ops that do something in a sector, without its fixed wires, and their places."""
    acts, moves = ops.acts_in(sector), ops.moves
    for wires in sector.sets:
        stays = moves.change(wires) == 0
        assert not (acts & mixes(ops) & ~stays).any(), "an op leaves the sector"
        acts &= stays
    masks, matrices = signed(ops, sector).take(acts)
    return Listed(masks & ~np.uint64(sector.fixed), matrices), np.flatnonzero(acts)


def signed(ops: Listed, sector: Sector) -> Listed:
    """Put the fixed wires' part of each sign into the matrix."""
    is_pair = ops.masks[:, FLIP, None] != 0
    negated = np.where(is_pair, ops.numbers * [1, -1, -1, 1], ops.numbers[:, ::-1])
    return Listed(ops.masks, np.where(ops.is_odd_in(sector)[:, None], negated, ops.numbers))
