"""Real powers of gates, with eigenphases taken in (-pi, pi] as OpenQASM 3 prescribes."""

import functools
import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence

# Gates whose power is the same gate at another angle, and the period of that angle.
PERIODS = {
    **dict.fromkeys(["gphase", "p", "cp"], math.tau),
    **dict.fromkeys(["rx", "ry", "rz", "crx", "cry", "crz"], 2 * math.tau),
    **dict.fromkeys(["rxx", "ryy", "rzz", "rzx"], 2 * math.tau),
}

# An eigenphase this close to -pi is pi with a rounding error.
_BRANCH_TOLERANCE = 1e-12
# Up to this angle and exponent, floats keep a power within about 1e-11. Beyond, fractions are used.
_LARGEST_ROUNDED = 4096
# A fraction p/q is simple if the root of pq is below this. Few angles are that near one by chance.
_SIMPLICITY = 2**16
# An eigenvalue this close to a root of unity, of at most this order, is that root.
_EIGENPHASE_ERROR, _LARGEST_ORDER = 5e-14, 4096


def scaled_angle(angle: float, exponent: float, period: float) -> float:
    """Multiply an angle's principal value by an exponent, which may be an integer of any size."""
    if abs(exponent) > _LARGEST_ROUNDED or abs(angle) > _LARGEST_ROUNDED:
        return period * _scaled_fraction(_fraction_of_period(angle, period, exponent), exponent)
    principal = math.remainder(angle, period)
    if principal < _BRANCH_TOLERANCE - period / 2:
        principal += period
    return principal * exponent


def _scaled_eigenphase(phase: float, exponent: float) -> float:
    """Scale a computed eigenphase, whose error, unlike an angle's, does not shrink with it."""
    if abs(exponent) > _LARGEST_ROUNDED:
        simple = Fraction(phase / math.tau).limit_denominator(_LARGEST_ORDER)
        if abs(simple * math.tau - phase) < _EIGENPHASE_ERROR:
            return math.tau * _scaled_fraction(simple, exponent)
    return scaled_angle(phase, exponent, math.tau)


def _scaled_fraction(fraction: Fraction, exponent: float) -> float:
    """Multiply the principal value of a fraction of a period, and drop the whole periods."""
    principal = fraction - round(fraction)
    if principal < _BRANCH_TOLERANCE / math.tau - 0.5:
        principal += 1
    scaled = principal * Fraction(exponent)
    return float(scaled - round(scaled))


def _fraction_of_period(angle: float, period: float, exponent: float) -> Fraction:
    """Divide an angle by its period, with the digits that the exponent will bring forward.

    An angle that is a simple fraction of pi but for its rounding is taken to be that fraction.
    """
    rough = angle / period
    if 0 < abs(rough) < _LARGEST_ROUNDED:
        simple = Fraction(rough).limit_denominator(int(_SIMPLICITY / math.sqrt(abs(rough))))
        if abs(simple - rough) <= 2 * math.ulp(rough):
            return simple
    bits = int(abs(angle)).bit_length() + int(abs(exponent)).bit_length()
    # In steps of 128, so that few values of pi are ever computed.
    return Fraction(angle) / (round(period / math.pi) * _pi(128 * (bits // 128 + 2)))


@functools.cache
def _pi(bits: int) -> Fraction:
    """Compute pi to all but the last few of `bits` binary places, by Machin's formula."""

    def arccot(x: int) -> int:
        total, power, n = 0, (1 << bits) // x, 1
        while power:
            total += power // n if n % 4 == 1 else -(power // n)
            power, n = power // (x * x), n + 2
        return total

    return Fraction(16 * arccot(5) - 4 * arccot(239), 1 << bits)


def matrix_of(gates: Iterable[Gate], qubits: int) -> Matrix:
    """Multiply out gates, whose angles are numbers, on qubits 0 to `qubits` - 1."""
    sequence = GateSequence(gates)
    values, operands = sequence.values()[0], iter(sequence.operands.tolist())
    # One axis per qubit, the highest first, and then the columns.
    product = np.eye(1 << qubits, dtype=np.complex128).reshape((2,) * qubits + (-1,))
    for place, (targets, controls, open_controls, *_) in enumerate(sequence.records.tolist()):
        axes = [qubits - 1 - next(operands) for _ in range(targets + controls + open_controls)]
        part = np.moveaxis(product, axes[::-1], range(len(axes)))
        part = part[(0,) * open_controls + (1,) * controls]
        _, table = sequence.table_of(place, values)
        matrix = np.diag(table) if table.ndim == 1 else table
        part[...] = (matrix @ part.reshape(len(matrix), -1)).reshape(part.shape)
    return product.reshape(1 << qubits, -1)


def matrix_power(unitary: Matrix, exponent: float) -> Matrix:
    # The eigenvectors of `eig` are not orthogonal where eigenvalues repeat. Those of the Cayley
    # transform are; its pole is put in the widest gap of the spectrum.
    phases = np.sort(np.angle(np.linalg.eigvals(unitary)))
    gaps = np.diff(phases, append=phases[0] + math.tau)
    turned = unitary * np.exp(-1j * (phases + gaps / 2)[gaps.argmax()])
    identity = np.eye(len(unitary))
    vectors = np.linalg.eigh(1j * np.linalg.solve(identity - turned, identity + turned))[1]
    eigenphases = np.angle((vectors.conj() * (unitary @ vectors)).sum(axis=0))
    scaled = np.array([_scaled_eigenphase(phase, exponent) for phase in eigenphases.tolist()])
    power: Matrix = (vectors * np.exp(1j * scaled)) @ vectors.conj().T
    return power
