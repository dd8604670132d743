"""Pauli sums in a sector, as the terms of cpp/sector/terms.hpp.

Terms that leave the sector add nothing to an expectation value, and are dropped from it. Terms that
flip a dealt qubit need the rows of other ranks, whose shards visit in turn.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from simulator import _core
from simulator.backends.readout import map_bits
from simulator.caches import cached
from simulator.circuit.arrays import Places, Reals
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.representations.sector.ops import FLIP, MASK, SIGN, VALUE, Listed
from simulator.engine.state.sector.layout import ROW_SHIFT, Layout
from simulator.engine.state.sector.sector import Moves
from simulator.engine.state.sector.shards import SectorShard, SectorShards

# Terms whose weights add up to this share of the words that flip are their rounding.
_ROUNDING = 1e-14
_TERM_BYTES, _WORD_BYTES = 56, 150
_IDENTITY = PauliSum.word(0, 0)


@cached(lambda terms, paulis, _: _TERM_BYTES * len(terms.masks) + _WORD_BYTES * len(paulis), 2)
def terms_of(paulis: PauliSum, held: tuple[int, ...]) -> Listed:
    """List the terms that flip no qubit but those held."""
    kept, x, z, y_counts = paulis.within(held)
    return Listed(*_core.sector_terms(x, z, y_counts, paulis.coefficients[kept].astype(complex)))


def moves_of(paulis: PauliSum, held: tuple[int, ...], allowed: float = 0) -> Moves | None:
    """Return an operator's moves, or None if it has a flip too wide to list them.

    They leave out its smallest terms, as far as those have a norm within rounding or `allowed`.
    """
    terms = terms_of(paulis, held)
    sizes = np.abs(terms.numbers[:, 0])
    order = sizes.argsort()
    words = paulis.within(held)
    rounded = np.abs(paulis.coefficients[words.terms[words.x != 0]]).sum()
    allowed = max(allowed, _ROUNDING * float(rounded))
    counted = terms.take(order[~(sizes[order].cumsum() <= allowed)])
    return None if (counted.masks[:, FLIP] != counted.masks[:, MASK]).any() else counted.moves


class _Placed(NamedTuple):
    """The terms of some sums as the kernels take them, and the sum that each is from."""

    terms: Listed
    owners: Places


def placed(terms: Listed, source: Layout, target: Layout) -> _Placed:
    """Keep the terms that lead from one sector to the other, and sort them by their moves.

    `owners` are their places among those given.
    """
    sector, moves = target.sector, terms.moves
    acts, is_wide = terms.acts_in(sector), terms.masks[:, FLIP] & ~terms.masks[:, MASK] != 0
    for wires, before, after in zip(sector.sets, source.sector.counts, sector.counts, strict=True):
        acts &= is_wide | (moves.change(wires) == after - before)
    (places,) = acts.nonzero()
    codes = target.to_codes(terms.masks[places])
    halves = codes.astype(np.uint32), codes >> np.uint64(ROW_SHIFT)
    keys = [half[:, column] for half in halves for column in (VALUE, MASK, FLIP)]
    order = np.lexsort([halves[0][:, SIGN], *keys])
    weights = np.where(terms.is_odd_in(sector)[:, None], -terms.numbers, terms.numbers)
    return _Placed(Listed(codes[order], weights[places[order]]), places[order])


def _placed_bytes(found: _Placed, sums: Sequence[PauliSum], *_: object) -> int:
    return _TERM_BYTES * len(found.owners) + _WORD_BYTES * sum(map(len, sums))


@cached(_placed_bytes, oversized=2)
def _placed_sums(sums: tuple[PauliSum, ...], source: Layout, target: Layout) -> _Placed:
    parts = [terms_of(paulis, target.sector.held) for paulis in sums]
    terms, places = placed(Listed(*map(np.concatenate, zip(*parts, strict=True))), source, target)
    owners = np.repeat(np.arange(len(parts)), [len(part.masks) for part in parts])
    return _Placed(terms, owners[places])


def apply_paulis(
    source: SectorShards, target: SectorShards, paulis: PauliSum, *, keep: bool
) -> None:
    """Write or add the part of a sum's image that is in the target's sector. Collective."""
    _apply(source, target, _placed_sums((paulis,), source.layout, target.layout).terms, keep)


def apply_combination(
    source: SectorShards,
    target: SectorShards,
    parts: Combination,
    factors: Reals,
    constant: float,
    *,
    accumulate: bool,
) -> None:
    """Apply a combination that keeps the sector, with `constant` in place of its own."""
    target.layout = source.layout
    (masks, weights), owners = _placed_sums((*parts.words, _IDENTITY), source.layout, source.layout)
    scaled = Listed(masks, weights * np.append(factors, constant)[owners, None])
    _apply(source, target, scaled, accumulate)


def apply_diagonal(
    source: SectorShards, target: SectorShards, entries: Reals, qubits: Sequence[int]
) -> None:
    """Add the source times a diagonal on some qubits, of which the first is the lowest bit."""
    if source.blocks:
        keys = [table_keys(source, qubits, number) for number in range(len(source.blocks))]
        rows, columns = map(np.concatenate, zip(*keys, strict=True))
        source.machine.backend.sectors.add_scaled(
            source.shard, target.shard, rows, columns, entries
        )


def table_keys(state: SectorShards, qubits: Sequence[int], block: int) -> list[np.ndarray]:
    """Return what each row and each column of a block adds to the index of a table over qubits."""
    bits = {qubit: 1 << bit for bit, qubit in enumerate(qubits)}
    by_wire = [bits.get(qubit, 0) for qubit in state.held]
    return [map_bits(side, by_wire) for side in state.layout.states_of(state.blocks[block])]


def matrix_element(bra: SectorShards, paulis: PauliSum, ket: SectorShards) -> complex:
    """Return <bra|sum|ket>, for states with the same rows and columns. Collective."""
    return sum_terms(bra, _placed_sums((paulis,), ket.layout, bra.layout).terms, ket)


def expectation(state: SectorShards, paulis: PauliSum) -> float:
    """Return the value of a Hermitian sum, from one of each two terms that undo each other."""
    terms = _placed_sums((paulis,), state.layout, state.layout).terms
    gained, lost = terms.moves
    masks, weights = terms.take(gained >= lost)
    doubled = weights * np.where(masks[:, MASK, None], 2, 1)
    return sum_terms(state, Listed(masks, doubled), state).real


def sum_terms(bra: SectorShards, terms: Listed, ket: SectorShards) -> complex:
    """Return the matrix element of some placed terms. Collective."""
    if not len(terms.masks):
        return 0j
    kernels = ket.machine.backend.sectors
    own = sum(kernels.matrix_element(bra.shard, terms, one) for one in _sources(ket, bra, terms))
    return complex(ket.machine.world.sum(np.array([own], complex))[0])


def _apply(source: SectorShards, target: SectorShards, terms: Listed, keep: bool) -> None:
    target.mark_written()
    for shard in _sources(source, target, terms):
        source.machine.backend.sectors.add_image(shard, target.shard, terms, keep)
        keep = True


def _sources(source: SectorShards, target: SectorShards, terms: Listed) -> Iterator[SectorShard]:
    """Yield the shards that some placed terms read for this rank's rows of the target."""
    dealt = np.uint64(source.layout.code_of(mask_of(source.layout.dealt)))
    is_local = source.layout == target.layout and not (terms.masks[:, FLIP] & dealt).any()
    source.work.passes += 1 if is_local else source.layout.ranks
    return source.visits(only_own=is_local)
