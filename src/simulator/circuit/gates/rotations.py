"""Any gate as a product of Pauli rotations, up to its global phase.

A word is a pair of masks (x, z) over the gate's operands, and Y has both bits.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.gates.unitarity import deviation

Word = tuple[int, int]

# The widest diagonal and dense matrices that are taken apart, and a gate's most parts.
_DIAGONAL_QUBITS, _DENSE_QUBITS, _MOST_ROTATIONS = 10, 4, 1 << 12
# What rounding leaves of a zero, and of a unitary matrix's deviation.
_ROUNDING, _MOST_DEVIATION = 1e-14, 1e-12
# The order in which the angles act, in gates that are the identity when all are zero.
_ANGLE_ORDERS = {"u": (2, 0, 1), "cu3": (2, 0, 1), "cu": (2, 0, 1, 3), "rot": (0, 1, 2)}


class Part(NamedTuple):
    """The gate "h", "cx" with its control in `z`, or the "rotation" exp(-i angle P / 2).

    With a `parameter`, the angle is multiplied by that one of the gate's.
    """

    kind: str
    x: int
    z: int
    angle: float = 0.0
    parameter: int = -1


class _Exponential(NamedTuple):
    """Rotations by words that commute. The empty word gives the global phase."""

    angles: dict[Word, float]
    parameter: int = -1


_H, _CX = Part("h", 0, 1), Part("cx", 2, 1)
_DIRECT = {
    "h": (_H,),
    "cx": (_CX,),
    "cz": (Part("h", 0, 2), _CX, Part("h", 0, 2)),
    "swap": (_CX, Part("cx", 1, 2), _CX),
}


def parts_of(gate: Gate) -> tuple[Part, ...] | None:
    """Take a gate apart, for all values of its angles. None if it is too wide or not unitary."""
    controls, open_controls = len(gate.controls), len(gate.open_controls)
    if gate.table is None:
        return _named_parts(gate.name, controls, open_controls, gate.inverse)
    is_diagonal, targets = gate.table.ndim == 1, len(gate.qubits)
    if targets > (_DIAGONAL_QUBITS if is_diagonal else _DENSE_QUBITS):
        return None
    if deviation(gate.table) > _MOST_DEVIATION:
        return None
    has_phase = bool(controls or open_controls)
    found = [_of_diagonal(gate.table)] if is_diagonal else _of_matrix(gate.table, has_phase)
    if is_diagonal and targets <= _DENSE_QUBITS and not has_phase:
        found = _of_clifford(np.diag(gate.table)) or found
    return _controlled(found, 0, targets, controls, open_controls, gate.inverse)


def pauli_terms(matrix: Matrix) -> dict[Word, complex]:
    """Expand a matrix in Hermitian Pauli words, with its first qubit as the lowest bit."""
    indices = np.arange(len(matrix))
    overlaps = np.bitwise_count(indices[:, None] & indices)
    weights = matrix[indices[:, None] ^ indices, indices] @ (-1.0) ** overlaps / len(matrix)
    weights = weights * np.array([1, -1j, -1, 1j])[overlaps % 4]
    return {(x, z): weights[x, z] for x, z in np.argwhere(abs(weights) > _ROUNDING).tolist()}


@cache
def _named_parts(
    name: str, controls: int, open_controls: int, inverse: bool
) -> tuple[Part, ...] | None:
    kind = GATE_TYPES[name]
    if name in _DIRECT and not (controls or open_controls):
        return _DIRECT[name]
    zeros = [np.zeros(())] * kind.params
    at_zero = _of_matrix(kind.matrix(*zeros), bool(kind.controls or controls or open_controls))

    def by_angle(parameter: int) -> _Exponential:
        generator = 2j * kind.matrix(*zeros).conj().T @ kind.derivative(zeros, parameter)
        # They are all multiples of 1/16.
        terms = {word: round(own.real, 12) for word, own in pauli_terms(generator).items()}
        return _Exponential(terms, parameter)

    def about_z(parameter: int, angle: float) -> _Exponential:
        return _Exponential({(0, 1 << kind.targets - 1): angle}, parameter)

    if kind.params <= 1:
        found = [*map(by_angle, range(kind.params)), *at_zero]
    elif name in _ANGLE_ORDERS:
        found = [*map(by_angle, _ANGLE_ORDERS[name])]
    elif name == "u2":
        found = [by_angle(1), *at_zero, by_angle(1)._replace(parameter=0)]
    else:
        # The second angle turns the axis of the first.
        found = [about_z(1, -1), by_angle(0), about_z(1, 1)]
    return _controlled(found, kind.controls, kind.targets, controls, open_controls, inverse)


def _controlled(
    found: list[_Exponential],
    first_target: int,
    targets: int,
    controls: int,
    open_controls: int,
    inverse: bool,
) -> tuple[Part, ...] | None:
    """Put exponentials under the controls before and after their targets, as sums of Z words."""
    count = first_target + controls + open_controls
    if sum(len(own.angles) for own in found) << count > _MOST_ROTATIONS:
        return None
    parts, closed = [], (1 << first_target + controls) - 1
    for angles, parameter in found[::-1] if inverse else found:
        for subset in range(1 << count) if angles else ():
            on = subset % (1 << first_target) | subset >> first_target << first_target + targets
            factor = (-1) ** ((subset & closed).bit_count() + inverse) / (1 << count)
            for (x, z), angle in angles.items():
                word = x << first_target, z << first_target | on
                parts += [Part("rotation", *word, factor * angle, parameter)] * any(word)
    return tuple(parts)


def _of_matrix(matrix: Matrix, has_phase: bool) -> list[_Exponential]:
    """Factor a unitary matrix, with its global phase only if that matters."""
    if not has_phase and (turns := _of_clifford(matrix)) is not None:
        return turns
    if not (matrix - np.diag(matrix.diagonal())).any():
        return [_of_diagonal(matrix.diagonal())]
    if (whole := _of_logarithm(matrix)) is not None:
        return [whole]
    return _of_givens(matrix)


def _phases(values: Matrix) -> Matrix:
    """Return some numbers' arguments. The cut lies beside -1, which rounding would straddle."""
    return np.asarray(np.angle(values * np.exp(-1e-3j)) + 1e-3)


def _of_diagonal(entries: Matrix) -> _Exponential:
    indices = np.arange(len(entries))
    signs = (-1.0) ** np.bitwise_count(indices[:, None] & indices)
    angles = signs @ _phases(entries) * (-2 / len(entries))
    return _Exponential({(0, z): own for z, own in enumerate(angles) if abs(own) > _ROUNDING})


def _of_generator(generator: Matrix) -> _Exponential:
    """Write exp(G) for an anti-Hermitian G whose words commute."""
    return _Exponential({word: own.real for word, own in pauli_terms(2j * generator).items()})


def _of_logarithm(matrix: Matrix) -> _Exponential | None:
    values, vectors = np.linalg.eig(matrix)
    if np.linalg.cond(vectors) > 10:
        return None
    found = _of_generator(vectors * 1j * _phases(values) @ np.linalg.inv(vectors))
    return None if any(_anticommute(*pair) for pair in combinations(found.angles, 2)) else found


def _of_givens(matrix: Matrix) -> list[_Exponential]:
    """Clear the matrix's columns by phases and real rotations of two basis states."""
    left, undone = matrix.astype(np.complex128), list[_Exponential]()
    for column in range(len(left) - 1):
        entries = np.where(abs(left[:, column]) > _ROUNDING, left[:, column], 1)
        phases = entries / abs(entries)
        left /= phases[:, None]
        undone.append(_of_diagonal(phases))
        for row in range(column + 1, len(left)):
            angle = np.arctan2(left[row, column].real, left[column, column].real)
            cos, sin, generator = np.cos(angle), np.sin(angle), np.zeros_like(left)
            left[[column, row]] = np.array([[cos, sin], [-sin, cos]]) @ left[[column, row]]
            generator[row, column], generator[column, row] = angle, -angle
            undone.append(_of_generator(generator))
    return [_of_diagonal(left.diagonal()), *undone[::-1]]


def _of_clifford(matrix: Matrix) -> list[_Exponential] | None:
    """Undo a Clifford matrix by quarter turns, which bring back each qubit's Z and X in turn."""
    size, left, undone = len(matrix), matrix, list[_Exponential]()
    for place in range(size.bit_length() - 1):
        z, x = (0, 1 << place), (1 << place, 0)
        later = [(a, b) for a in range(0, size, 1 << place) for b in range(0, size, 1 << place)]
        for goal, kept in ((z, (0, 0)), (x, z)):
            image = pauli_terms(left @ _matrix(goal, size) @ left.conj().T)
            if len(image) != 1:
                return None
            for axis in _axes_between(next(iter(image)), goal, kept, later):
                left = (np.eye(size) - 1j * _matrix(axis, size)) @ left / np.sqrt(2)
                undone.append(_Exponential({axis: -np.pi / 2}))
    terms = pauli_terms(left)
    return [_Exponential({max(terms, key=lambda word: abs(terms[word])): np.pi}), *undone[::-1]]


def _axes_between(start: Word, goal: Word, kept: Word, words: list[Word]) -> Iterator[Word]:
    """Yield the axes of quarter turns that take one word to another, and commute with `kept`."""
    stops = [start, goal] if start != goal else []
    if stops and not _anticommute(start, goal):
        between = (w for w in words if _anticommute(w, start) and _anticommute(w, goal))
        stops.insert(1, next(w for w in between if _anticommute(w, kept) == any(kept)))
    for (x, z), (next_x, next_z) in pairwise(stops):
        yield x ^ next_x, z ^ next_z


def _anticommute(first: Word, second: Word) -> bool:
    return bool((first[0] & second[1] ^ first[1] & second[0]).bit_count() & 1)


def _matrix(word: Word, size: int) -> Matrix:
    (x, z), columns, matrix = word, np.arange(size), np.zeros((size, size), np.complex128)
    matrix[columns ^ x, columns] = 1j ** (x & z).bit_count() * (-1.0) ** np.bitwise_count(
        columns & z
    )
    return matrix
