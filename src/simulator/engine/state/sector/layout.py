"""How a sector's amplitudes lie in rows and columns, and over the ranks.

cpp/sector/strings.hpp explains strings and codes, and space.hpp beside it shapes and dealing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.readout import Masks, map_bits
from simulator.caches import cached
from simulator.circuit.masks import mask_of, members
from simulator.engine.state.sector.sector import Sector

ROW_SHIFT = 32
# The code of a basis state that is not in the sector, whatever else it is joined with.
OUTSIDE = np.uint64(1 << 63)
# A shard is allocated as chunks of a power of two of amplitudes, so that the dense kernels can sum
# and sample it. With about 2^8 of them, the padding is under 1%.
_CHUNKS_BITS, _LEAST_CHUNK_BITS = 8, 12


class Shape(NamedTuple):
    row_wires: int
    column_wires: int
    ones: int
    least_row_ones: int
    most_row_ones: int


class Block(NamedTuple):
    """A rank's matrix at `offset` in its shard, with the strings of its rows and columns."""

    offset: int
    rows: NDArray[np.uint32]
    columns: NDArray[np.uint32]

    @property
    def size(self) -> int:
        return len(self.rows) * len(self.columns)


@dataclass(frozen=True)
class Layout:
    """A sector whose `rows` and `columns` are these wires, lowest bit of a string first.

    The rows are dealt to `ranks` by their highest wires, but not by the lowest `undealt`.
    """

    sector: Sector
    rows: tuple[int, ...]
    columns: tuple[int, ...]
    ranks: int
    undealt: int

    @staticmethod
    def of(sector: Sector, ranks: int, widest: int = 0) -> "Layout":
        """Lay a sector out for ops that flip at most `widest` wires."""
        sides = [tuple(members(wires)) for wires in sector.sets]
        if len(sides) == 2:
            strings = [*map(math.comb, map(len, sides), sector.counts)]
            # Long rows are quicker, but many rows are easier to deal.
            columns, rows = sides[:: 1 if (strings[0] >= strings[1]) == (ranks == 1) else -1]
        else:
            wires = sides[0] if sides else ()
            columns, rows = wires[: len(wires) // 2], wires[len(wires) // 2 :]
        return Layout(sector, rows, columns, ranks, max(2, widest) if ranks > 1 else 0)

    @cached_property
    def shape(self) -> Shape:
        example, ones = self.sector.example, sum(self.sector.counts)
        least, most = max(0, ones - len(self.columns)), min(ones, len(self.rows))
        if len(self.sector.sets) == 2:
            least = most = (example & mask_of(self.rows)).bit_count()
        return Shape(len(self.rows), len(self.columns), ones, least, most)

    @cached_property
    def dealing(self) -> _core.Dealing:
        return _dealing(self.shape, self.ranks, self.undealt)

    @property
    def dealt(self) -> tuple[int, ...]:
        """The wires that decide a row's rank."""
        return self.rows[len(self.rows) - self.dealing.wires :]

    @property
    def chunks(self) -> tuple[int, int]:
        """How many chunks each rank's shard has, and log2 of their size."""
        largest = self.dealing.largest_shard
        whole = (largest - 1).bit_length()
        bits = max(whole - _CHUNKS_BITS, min(whole, _LEAST_CHUNK_BITS))
        return -(-largest >> bits), bits

    def serves_for(self, other: "Layout") -> bool:
        """Tell whether it has the same sector, and leaves as many wires undealt."""
        own, theirs = (
            {*zip(one.sector.sets, one.sector.counts, strict=True)} for one in (self, other)
        )
        is_alike = own == theirs and self.sector.fixed_ones == other.sector.fixed_ones
        return is_alike and len(self.rows) - self.dealing.wires >= min(
            other.undealt, len(self.rows)
        )

    def space(self, rank: int) -> tuple[_core.Space, list[Block]]:
        return _space(self.shape, self.ranks, self.undealt, rank)

    def to_codes(self, masks: Masks) -> Masks:
        """Turn masks of wires into codes, without the fixed wires."""
        return map_bits(masks.ravel(), self._code_of_wire).reshape(masks.shape)

    def code_of(self, wires: int) -> int:
        return sum(self._code_of_wire[wire] for wire in members(wires))

    def wires_of(self, code: int) -> int:
        return mask_of(wire for wire, bit in enumerate(self._code_of_wire) if bit & code)

    def codes_of_states(self, states: Masks, known: int) -> Masks:
        """Turn the `known` wires of some basis states into codes, or into `OUTSIDE`."""
        fixed = np.uint64(self.sector.fixed & known)
        is_outside = (states ^ np.uint64(self.sector.fixed_ones)) & fixed != 0
        return np.where(is_outside, OUTSIDE, self.to_codes(states))

    def states_of(self, block: Block) -> tuple[Masks, Masks]:
        """Return a block's rows, with the fixed wires, and its columns, as masks of wires."""
        rows, columns = (
            map_bits(strings.astype(np.uint64), [1 << wire for wire in wires])
            for strings, wires in ((block.rows, self.rows), (block.columns, self.columns))
        )
        return rows | np.uint64(self.sector.fixed_ones), columns

    def relabelled(self, wires: Sequence[int], held: tuple[int, ...]) -> "Layout":
        """Return it with each wire w at `wires[w]`, among these qubits. No amplitude moves."""
        rows, columns = (tuple(wires[wire] for wire in side) for side in (self.rows, self.columns))
        return replace(self, sector=self.sector.relabelled(wires, held), rows=rows, columns=columns)

    def holding(self, held: tuple[int, ...]) -> "Layout":
        """Return it among more qubits, which are 0."""
        return self.relabelled([*map(held.index, self.sector.held)], held)

    def dealt_by(self, wires: int) -> "Layout":
        """Return it with other dealt wires, each of which has traded places with a present one."""
        rows = list(self.rows)
        leaving = [wire for wire in self.dealt if not wires >> wire & 1]
        for old, new in zip(leaving, members(wires & ~mask_of(self.dealt)), strict=True):
            rows[self.rows.index(old)], rows[self.rows.index(new)] = new, old
        return replace(self, rows=tuple(rows))

    @cached_property
    def _code_of_wire(self) -> list[int]:
        codes = [0] * len(self.sector.held)
        for bit, wire in (*enumerate(self.columns), *enumerate(self.rows, ROW_SHIFT)):
            codes[wire] = 1 << bit
        return codes


@cached(size=lambda dealing, *_: 4 << dealing.wires)
def _dealing(shape: Shape, ranks: int, undealt: int) -> _core.Dealing:
    return _core.Dealing(shape, ranks, undealt)


def _space_bytes(found: tuple[_core.Space, list[Block]], *_: object) -> int:
    return 2 * sum(block.rows.nbytes + block.columns.nbytes for block in found[1])


@cached(_space_bytes, oversized=2)
def _space(shape: Shape, ranks: int, undealt: int, rank: int) -> tuple[_core.Space, list[Block]]:
    space = _core.Space(shape, _dealing(shape, ranks, undealt), rank)
    return space, [Block(*block) for block in space.blocks()]
