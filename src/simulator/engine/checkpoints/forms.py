"""Each kind of storage as a flat vector, in an order that does not depend on the ranks.

A dense state's order is that of its index. A sector's is by the ones in a row's string, then by
that string, and then by the column's.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import DeviceArray
from simulator.engine.checkpoints.parts import Extents
from simulator.engine.machine.machine import Machine
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sector.layout import Layout
from simulator.engine.state.sector.sector import Sector
from simulator.engine.state.sector.shards import SectorShards
from simulator.engine.state.sharded import ShardedState

# What a checkpoint says of a state, beside its amplitudes.
Form = dict[str, Any]


class FlatView(ABC):
    """One row of a state."""

    @staticmethod
    def of(storage: object) -> "FlatView":
        if isinstance(storage, SectorShards):
            return _FlatSector(storage)
        assert isinstance(storage, ShardedState) and storage.batch == 1
        return _FlatDense(storage)

    @property
    @abstractmethod
    def form(self) -> Form: ...

    @property
    @abstractmethod
    def extents(self) -> Extents:
        """Those of this rank, in the order of `shards`."""

    @property
    @abstractmethod
    def shard_size(self) -> int: ...

    @property
    def amplitudes(self) -> int:
        """How many this rank has."""
        return self.shard_size

    @abstractmethod
    def shards(self, writes: bool) -> Iterator[tuple[DeviceArray, Extents]]:
        """Yield this rank's amplitudes as flat arrays, each with its extents."""

    @abstractmethod
    def adopt(self, form: Form) -> None:
        """Prepare to be overwritten by a saved state that it `suits`. Collective."""

    def suits(self, form: Form) -> bool:
        return all(self.form[key] == form[key] for key in ("kind", "qubits", "held"))


class _FlatDense(FlatView):
    def __init__(self, state: ShardedState) -> None:
        self._state = state

    @property
    def form(self) -> Form:
        state = self._state
        about = {"qubits": state.qubits, "held": [*state.held], "blank": state.blank}
        return {"kind": "dense", **about, "bits": state.qubit_map.positions}

    @property
    def extents(self) -> Extents:
        own = [self._state.high_bits, 1 << self._state.own_bits]
        return np.array([own] * self._state.active, np.int64).reshape(-1, 2)

    @property
    def shard_size(self) -> int:
        return 1 << self._state.local_bits

    @property
    def amplitudes(self) -> int:
        return 1 << self._state.own_bits

    def shards(self, writes: bool) -> Iterator[tuple[DeviceArray, Extents]]:
        for shard in self._state.shards(writes=writes):
            yield shard.array[0], np.array([[shard.high_bits, self.shard_size]], np.int64)

    def adopt(self, form: Form) -> None:
        self._state.reset()
        self._state.record_move(QubitMap(self._state.held, tuple(form["bits"])))
        if not form["blank"]:
            self._state.overwrite()


class _FlatSector(FlatView):
    def __init__(self, state: SectorShards) -> None:
        self._state = state

    @property
    def form(self) -> Form:
        state, layout = self._state, self._state.layout
        return {
            "kind": "sector",
            "qubits": state.qubits,
            "held": [*state.held],
            "blank": state.blank,
            "sets": layout.sector.sets,
            "counts": layout.sector.counts,
            "fixed_ones": layout.sector.fixed_ones,
            "rows": layout.rows,
            "columns": layout.columns,
        }

    @property
    def extents(self) -> Extents:
        shape, found = self._state.layout.shape, [np.zeros((0, 2), np.int64)]
        for block in self._state.blocks:
            ones, width = int(block.rows[0]).bit_count(), len(block.columns)
            before = sum(
                math.comb(shape.row_wires, own) * math.comb(shape.column_wires, shape.ones - own)
                for own in range(shape.least_row_ones, ones)
            )
            numbers = _numbers(block.rows, shape.row_wires)
            (firsts,) = np.nonzero(np.diff(numbers, prepend=-2) != 1)
            lengths = np.diff(firsts, append=len(numbers))
            found.append(np.column_stack([before + numbers[firsts] * width, lengths * width]))
        return np.concatenate(found)

    @property
    def shard_size(self) -> int:
        return sum(block.size for block in self._state.blocks)

    def shards(self, writes: bool) -> Iterator[tuple[DeviceArray, Extents]]:
        if self.shard_size:
            yield self._state.array.reshape(-1)[: self.shard_size], self.extents

    def adopt(self, form: Form) -> None:
        state = self._state
        state.lay_out(_layout(form, state.layout.ranks, state.layout.undealt))
        if not form["blank"]:
            state.mark_written()


def allocated(
    form: Form, machine: Machine, widest: int, copies: int
) -> ShardedState | SectorShards:
    """Make a blank state that suits a form. The last arguments are those of a `ShardedState`."""
    if form["kind"] == "dense":
        return ShardedState(machine, form["qubits"], 1, widest, form["held"], copies)
    ranks = machine.world.size
    return SectorShards(machine, form["qubits"], _layout(form, ranks, 2 * (ranks > 1)))


def _layout(form: Form, ranks: int, undealt: int) -> Layout:
    held, sets, counts = (tuple(form[key]) for key in ("held", "sets", "counts"))
    sector = Sector(held, sets, counts, form["fixed_ones"])
    return Layout(sector, tuple(form["rows"]), tuple(form["columns"]), ranks, undealt)


def _numbers(strings: NDArray[np.uint32], wires: int) -> NDArray[np.int64]:
    """Return the place of each string among all that have as many ones, in rising order."""
    numbers, ones = np.zeros((2, len(strings)), np.int64)
    for wire in range(wires):
        is_set = strings >> wire & 1
        ones += is_set
        numbers += is_set * np.array([math.comb(wire, k) for k in range(wire + 2)])[ones]
    return numbers
