"""What holds of a standard gate's entries at all angles, in the codes of cpp/plan/ir/pattern.hpp.

In each angle an entry has only the frequencies 0, 1/2 and 1, and its squared modulus none above 2.
Nine equal steps over the period determine such functions, so what holds on that grid holds always.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from simulator.caches import cached
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.table import GATE_TYPES, GateType

Pattern = NDArray[np.int8]

# From `_SHARED` up, entries with one code are equal, and its negative stands for their negative.
# An odd code has the modulus 1.
ZERO, ONE, ANYTHING, _SHARED = 0, 1, 2, 4

_POINTS = 9
_ROUNDING = 1e-15


def gate_pattern(gate: Gate) -> Pattern:
    """Return the pattern of a standard gate's matrix, over all values of its symbols."""
    angles = tuple(None if isinstance(angle, Symbol) else angle for angle in gate.params)
    pattern = _pattern(gate.name, angles)
    return pattern.T if gate.inverse else pattern


def spanning_matrices(pattern: Pattern) -> NDArray[np.float64]:
    """Return matrices that span all matrices with this pattern."""
    codes = np.unique(np.abs(pattern[pattern != ZERO]))[:, None, None]
    return np.asarray(np.sign(pattern) * (np.abs(pattern) == codes), np.float64)


def half_frequencies(kind: GateType, place: int) -> list[int]:
    """List the frequencies that a gate's entries have in one of its angles, doubled."""
    samples = np.moveaxis(_on_grid(kind, [None] * kind.params), place, 0).reshape(_POINTS, -1)
    spectrum = np.abs(np.fft.fft(samples, axis=0)).max(axis=1)
    return [round(half) for half in np.fft.fftfreq(_POINTS, 1 / _POINTS)[spectrum > 1e-9]]


def _on_grid(kind: GateType, angles: Sequence[float | None]) -> Matrix:
    """Compute a gate's matrices, with an axis for each angle. One that is None spans the grid."""
    grid = np.arange(_POINTS) * 2 * math.tau / _POINTS
    axes = [grid if angle is None else np.array([angle], float) for angle in angles]
    return kind.matrix(*np.meshgrid(*axes, indexing="ij"))


@cached()
def _pattern(name: str, angles: tuple[float | None, ...]) -> Pattern:
    size = 1 << GATE_TYPES[name].targets
    entries = _on_grid(GATE_TYPES[name], angles).reshape(-1, size * size).T
    is_zero, is_one = (np.abs(entries - number).max(axis=1) < _ROUNDING for number in (0, 1))
    codes, unknown = is_one.astype(np.int8), entries[~is_zero & ~is_one]
    equal, opposite = (
        np.abs(unknown[:, None] - sign * unknown).max(axis=2) < _ROUNDING for sign in (1, -1)
    )
    if len(unknown):
        firsts = (equal | opposite).argmax(axis=1)
        is_phase = np.abs(np.abs(unknown) - 1).max(axis=1) < 4 * _ROUNDING
        signs = np.where(equal[range(len(firsts)), firsts], 1, -1)
        codes[~is_zero & ~is_one] = signs * (_SHARED + 2 * firsts + is_phase[firsts])
    return np.asarray(codes.reshape(size, size), np.int8)
