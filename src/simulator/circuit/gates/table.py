"""All there is to know of each standard gate.

A gate's first target is the lowest bit of its matrix index, and phases are Qiskit's. The matrix
functions take arrays of angles and return one matrix per element.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from simulator.circuit.arrays import Angles, Matrix


@dataclass(frozen=True)
class GateType:
    """A matrix on `targets` qubits, which acts when the `controls` operands before them are 1."""

    targets: int
    params: int
    matrix: Callable[..., Matrix]
    controls: int = 0

    @property
    def qubits(self) -> int:
        return self.controls + self.targets

    def derivative(self, angles: Sequence[Angles], index: int) -> Matrix:
        """Return the derivative of the matrix by one angle.

        Every entry in the table has frequencies 0, 1/2 and 1 only, so four shifts are exact.
        """

        def difference(shift: float) -> Matrix:
            before, angle, after = angles[:index], angles[index], angles[index + 1 :]
            ahead = self.matrix(*before, angle + shift, *after)
            return ahead - self.matrix(*before, angle - shift, *after)

        root = 2**0.5
        near, far = difference(np.pi / 2), difference(3 * np.pi / 2)
        derivative: Matrix = ((root + 1) * near - (root - 1) * far) / (4 * root)
        return derivative

    @cached_property
    def generator(self) -> Matrix:
        """U^dagger dU/dx for a gate of one angle x, which is constant and commutes with U."""
        zero = np.zeros(())
        generator: Matrix = self.matrix(zero).conj().T @ self.derivative([zero], 0)
        return generator


def _sparse(size: int, entries: dict[tuple[int, int], Any]) -> Matrix:
    """Return the identity, with some entries replaced."""
    matrix = np.zeros((*np.broadcast(*entries.values()).shape, size, size), np.complex128)
    matrix[..., range(size), range(size)] = 1
    for (row, column), value in entries.items():
        matrix[..., row, column] = value
    return matrix


def _fixed(rows: Any, controls: int = 0) -> GateType:
    matrix = np.array(rows, np.complex128)
    return GateType(len(matrix).bit_length() - 1, 0, lambda: matrix, controls)


def _harmonic(frequency: float, constant: Any, cosine: Any, sine: Any) -> GateType:
    """Define the gate constant + cos(frequency x) cosine + sin(frequency x) sine, of angle x."""
    terms = np.array(np.broadcast_arrays(constant, cosine, sine), np.complex128)
    size, (fixed, *waves) = terms.shape[-1], terms.reshape(3, -1)
    places = np.flatnonzero(np.any(waves, axis=0))
    assert not fixed[places].any()
    by_cos, by_sin = (wave[places] for wave in waves)

    def matrix(angle: Angles) -> Matrix:
        phase = frequency * np.asarray(angle)[..., None]
        entries = np.empty((*phase.shape[:-1], size * size), np.complex128)
        entries[...] = fixed
        entries[..., places] = np.cos(phase) * by_cos + np.sin(phase) * by_sin
        return entries.reshape(*phase.shape[:-1], size, size)

    return GateType(size.bit_length() - 1, 1, matrix)


_PAULIS = {"X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}


def _rotation(word: str) -> GateType:
    """Define exp(-i angle P / 2), with the word's first letter on the first target."""
    pauli: Matrix = np.ones((1, 1), np.complex128)
    for letter in word:
        pauli = np.kron(np.array(_PAULIS[letter]), pauli).astype(np.complex128)
    return _harmonic(0.5, 0, np.eye(len(pauli)), -1j * pauli)


def _phased(kept: Any, turned: Any) -> GateType:
    """Define the gate kept + exp(i angle) turned."""
    return _harmonic(1, kept, turned, 1j * np.asarray(turned))


def _u(theta: Any, phi: Any, lam: Any, gamma: Any = 0.0) -> Matrix:
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    # A sum of angles would lose a small one beside a huge one, and the matrix would not be unitary.
    common, row, column = np.exp(1j * gamma), np.exp(1j * phi), np.exp(1j * lam)
    entries = {
        (0, 0): cos * common,
        (0, 1): -sin * common * column,
        (1, 0): sin * common * row,
        (1, 1): cos * common * row * column,
    }
    return _sparse(2, entries)


def _givens(size: int, pair: tuple[int, int], angle: Any, phase: Any) -> Matrix:
    """Build the rotation by angle / 2 from the first basis state of `pair` towards the second."""
    first, second = pair
    cos, sin = np.cos(angle / 2), np.sin(angle / 2)
    entries = {
        (first, first): cos,
        (second, second): cos,
        (second, first): sin * phase,
        (first, second): -sin * np.conj(phase),
    }
    return _sparse(size, entries)


def _excitation(targets: int, outer_phase: int) -> GateType:
    """Define a gate that moves particles from the later half of its targets to the earlier half."""
    size, second = 1 << targets, (1 << targets // 2) - 1
    first = second << targets // 2
    rest = _sparse(size, {(first, first): 0, (second, second): 0})
    sine = 1j * outer_phase * rest
    sine[second, first], sine[first, second] = 1, -1
    constant = rest * (not outer_phase)
    return _harmonic(0.5, constant, np.eye(size) - constant, sine)


def _swap_times(factor: Any) -> Matrix:
    return _sparse(4, {(1, 1): 0, (2, 2): 0, (1, 2): factor, (2, 1): factor})


_X, _Y, _Z = (np.array(_PAULIS[letter]) for letter in "XYZ")
_H = (_X + _Z) / np.sqrt(2)
_SX = np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2
_RCCX = _sparse(8, {(3, 3): 0, (7, 7): 0, (3, 7): -1j, (7, 3): 1j, (5, 5): -1})
_RC3X = _sparse(16, {(3, 3): 1j, (11, 11): -1j, (7, 7): 0, (15, 15): 0, (7, 15): 1, (15, 7): -1})
_RX, _RY, _RZ = (_rotation(letter) for letter in "XYZ")
_P = _phased(np.diag([1, 0]), np.diag([0, 1]))

GATE_TYPES: dict[str, GateType] = {
    "gphase": _phased(0, [[1]]),
    "id": _fixed(np.eye(2)),
    "x": _fixed(_X),
    "y": _fixed(_Y),
    "z": _fixed(_Z),
    "h": _fixed(_H),
    "s": _fixed(np.diag([1, 1j])),
    "sdg": _fixed(np.diag([1, -1j])),
    "t": _fixed(np.diag([1, np.exp(0.25j * np.pi)])),
    "tdg": _fixed(np.diag([1, np.exp(-0.25j * np.pi)])),
    "sx": _fixed(_SX),
    "sxdg": _fixed(_SX.conj()),
    "rx": _RX,
    "ry": _RY,
    "rz": _RZ,
    "p": _P,
    "r": GateType(1, 2, lambda theta, phi: _givens(2, (0, 1), theta, -1j * np.exp(1j * phi))),
    "u": GateType(1, 3, _u),
    "u2": GateType(1, 2, lambda phi, lam: _u(np.pi / 2, phi, lam)),
    "rot": GateType(1, 3, lambda phi, theta, omega: _u(theta, omega, phi, -phi / 2 - omega / 2)),
    "swap": _fixed(_swap_times(1)),
    "iswap": _fixed(_swap_times(1j)),
    "pswap": _phased(_swap_times(0), _swap_times(1) - _swap_times(0)),
    "dcx": _fixed(np.eye(4)[[0, 3, 1, 2]]),
    "ecr": _fixed((np.kron(np.eye(2), _X) - np.kron(_X, _Y)) / np.sqrt(2)),
    "rxx": _rotation("XX"),
    "ryy": _rotation("YY"),
    "rzz": _rotation("ZZ"),
    "rzx": _rotation("ZX"),
    "xx_plus_yy": GateType(2, 2, lambda a, beta: _givens(4, (1, 2), a, -1j * np.exp(1j * beta))),
    "xx_minus_yy": GateType(2, 2, lambda a, beta: _givens(4, (0, 3), a, -1j * np.exp(1j * beta))),
    "single_excitation": _excitation(2, 0),
    "single_excitation_plus": _excitation(2, 1),
    "single_excitation_minus": _excitation(2, -1),
    "double_excitation": _excitation(4, 0),
    "double_excitation_plus": _excitation(4, 1),
    "double_excitation_minus": _excitation(4, -1),
    "rccx": _fixed(_RCCX),
    "rc3x": _fixed(_RC3X),
    "cx": _fixed(_X, 1),
    "cy": _fixed(_Y, 1),
    "cz": _fixed(_Z, 1),
    "ch": _fixed(_H, 1),
    "cs": _fixed(np.diag([1, 1j]), 1),
    "csdg": _fixed(np.diag([1, -1j]), 1),
    "csx": _fixed(_SX, 1),
    "cswap": _fixed(_swap_times(1), 1),
    "crx": GateType(1, 1, _RX.matrix, 1),
    "cry": GateType(1, 1, _RY.matrix, 1),
    "crz": GateType(1, 1, _RZ.matrix, 1),
    "cp": GateType(1, 1, _P.matrix, 1),
    "cu3": GateType(1, 3, _u, 1),
    "cu": GateType(1, 4, _u, 1),
    "ccx": _fixed(_X, 2),
    "ccz": _fixed(_Z, 2),
    "c3x": _fixed(_X, 3),
    "c3sx": _fixed(_SX, 3),
    "c4x": _fixed(_X, 4),
}
