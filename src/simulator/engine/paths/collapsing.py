"""Splitting rows between the outcomes of measurements and of readout errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.gates.structure import slots
from simulator.circuit.noise.model import ReadoutError
from simulator.engine.paths.pending import Tabulated
from simulator.engine.paths.rows import Places, Rows
from simulator.engine.representations.density.doubling import both_sides

# An outcome less likely than this is the rounding error of one that cannot happen.
_NEGLIGIBLE = {"double": 1e-24, "single": 1e-10}
# A density matrix has its rounding errors in the probabilities themselves.
_NEGLIGIBLE_IN_A_MATRIX = {"double": 1e-15, "single": 1e-7}

_Reals = NDArray[np.float64]


class Splitter(NamedTuple):
    """Shares rows out. With no shots, paths up to the `least` probability are dropped."""

    rng: np.random.Generator
    least: float

    def split(self, rows: Rows, weights: _Reals) -> tuple[Rows, Places, Places]:
        """The rows that take each column of `weights`, with their parents and their columns."""
        chances = weights / weights.sum(axis=1, keepdims=True)
        if rows.shares.dtype.kind == "f":
            shares = rows.shares[:, None] * chances
            parents, columns = np.nonzero(shares > self.least)
        else:
            shares = self.rng.multinomial(rows.shares, chances)
            # Shots that rounding has left over go to the last column, though it may be impossible.
            stray = np.flatnonzero(shares[:, -1] * (chances[:, -1] == 0))
            shares[stray, chances[stray].argmax(axis=1)] += shares[stray, -1]
            shares[stray, -1] = 0
            parents, columns = np.nonzero(shares)
        return rows.take(parents, shares[parents, columns]), parents, columns

    def misread(self, rows: Rows, serial: int, error: ReadoutError) -> Rows:
        """Draw the readout error of an outcome, which changes no state."""
        chances = np.array(error)[rows.read([serial])]
        rows, _, is_flipped = self.split(rows, np.hstack([1 - chances, chances]))
        rows.flip(serial, is_flipped)
        return rows


def without_rounding(weights: _Reals, precision: str, is_density: bool) -> _Reals:
    negligible = (_NEGLIGIBLE_IN_A_MATRIX if is_density else _NEGLIGIBLE)[precision]
    return np.where(weights > negligible * weights.sum(axis=1, keepdims=True), weights, 0)


class Projection(NamedTuple):
    """In each row, a qubit is `found` in a basis state and `left` in one."""

    qubit: int
    found: NDArray[np.int64]
    left: NDArray[np.int64]
    is_reset: bool


def projectors(projections: Sequence[Projection], norms: _Reals, offset: int) -> Tabulated:
    """The gates that carry out projections, which leave these squared norms, and normalise.

    A density matrix has its column qubits from `offset` on, and a pure state has 0.
    """
    sizes = [4 if projection.is_reset else 2 for projection in projections]
    table, rows, first = np.zeros((len(norms), sum(sizes)), complex), np.arange(len(norms)), 0
    for (_, found, left, is_reset), size in zip(projections, sizes, strict=True):
        table[rows, first + found + 2 * is_reset * left] = 1 if first else norms**-0.5
        first += size
    qubits = tuple(projection.qubit for projection in projections)
    dense = tuple(projection.is_reset for projection in projections)
    if offset:
        return Tabulated(slots(both_sides(qubits, offset), dense * 2), np.hstack([table, table]))
    return Tabulated(slots(qubits, dense), table)
