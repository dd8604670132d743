"""Real powers of gates, with eigenphases taken in (-pi, pi] as OpenQASM 3 prescribes."""

import math
from collections.abc import Iterable

import numpy as np

from simulator.circuit.gate import Gate
from simulator.circuit.gate_table import Matrix
from simulator.circuit.sequence import GateSequence

# Gates whose power is the same gate at another angle, and the period of that angle.
PERIODS = {
    **dict.fromkeys(["gphase", "p", "cp"], math.tau),
    **dict.fromkeys(["rx", "ry", "rz", "crx", "cry", "crz"], 2 * math.tau),
    **dict.fromkeys(["rxx", "ryy", "rzz", "rzx"], 2 * math.tau),
}

# An eigenphase this close to -pi is pi with a rounding error.
_BRANCH_TOLERANCE = 1e-12


def scaled_angle(angle: float, exponent: float, period: float) -> float:
    principal = math.remainder(angle, period)
    if principal < _BRANCH_TOLERANCE - period / 2:
        principal += period
    scaled = principal * exponent
    if not math.isfinite(scaled):
        raise OverflowError
    return scaled


def matrix_of(gates: Iterable[Gate], qubits: int) -> Matrix:
    """The product of gates, whose angles are numbers, on qubits 0 to `qubits` - 1."""
    sequence = GateSequence(gates)
    values, operands = sequence.values()[0], iter(sequence.operands.tolist())
    # One axis per qubit, the highest first, and then the columns.
    product = np.eye(1 << qubits, dtype=np.complex128).reshape((2,) * qubits + (-1,))
    for gate, record in zip(sequence.gates, sequence.records.tolist(), strict=True):
        targets, controls, open_controls, _, offset = record
        axes = [qubits - 1 - next(operands) for _ in range(targets + controls + open_controls)]
        part = np.moveaxis(product, axes[::-1], range(len(axes)))
        part = part[(0,) * open_controls + (1,) * controls]
        size = 1 << targets
        if gate.name == "diagonal":
            matrix = np.diag(values[offset : offset + size])
        else:
            matrix = values[offset : offset + size * size].reshape(size, size)
        part[...] = (matrix @ part.reshape(size, -1)).reshape(part.shape)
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
    scaled = np.array([scaled_angle(phase, exponent, math.tau) for phase in eigenphases.tolist()])
    power: Matrix = (vectors * np.exp(1j * scaled)) @ vectors.conj().T
    return power
