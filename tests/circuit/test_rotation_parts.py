"""Gates as products of Pauli rotations, multiplied out again with NumPy and SciPy."""

from functools import reduce

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import unitary_group

from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.rotations import parts_of
from simulator.circuit.gates.table import GATE_TYPES

LETTERS = np.array([np.eye(2), [[0, 1], [1, 0]], [[1, 0], [0, -1]], [[0, -1j], [1j, 0]]])


def word(x, z, qubits):
    return reduce(
        np.kron,
        (LETTERS[(x >> q & 1) + 2 * (z >> q & 1)] for q in reversed(range(qubits))),
        np.eye(1),
    )


def product(gate):
    qubits = len(gate.operands)
    total = identity = np.eye(1 << qubits)
    for kind, x, z, angle, parameter in parts_of(gate):
        if kind == "h":
            factor = (word(z, 0, qubits) + word(0, z, qubits)) / np.sqrt(2)
        elif kind == "cx":
            factor = (
                identity - (identity - word(0, z, qubits)) @ (identity - word(x, 0, qubits)) / 2
            )
        else:
            angle *= 1 if parameter < 0 else gate.params[parameter]
            factor = np.cos(angle / 2) * identity - 1j * np.sin(angle / 2) * word(x, z, qubits)
        total = factor @ total
    return total


def assert_is(gate, matrix, own_controls=0):
    """The matrix acts on the operands after the gate's own controls, up to a global phase."""
    matrix = matrix.conj().T if gate.inverse else matrix
    ones = (1 << own_controls) - 1 | (1 << len(gate.controls)) - 1 << len(gate.qubits)
    acting = ones | np.arange(len(matrix)) << own_controls
    expected = np.eye(1 << len(gate.operands), dtype=complex)
    expected[np.ix_(acting, acting)] = matrix
    found = product(gate)
    assert np.abs(found * np.vdot(found, expected) / len(found) - expected).max() < 1e-12


def variants(gate):
    last = len(gate.qubits)
    yield from (gate, gate.inverted(), gate._replace(controls=(last,)))
    if last < 4:
        yield gate._replace(controls=(last,), open_controls=(last + 1,), inverse=True)


def is_clifford(gate):
    return all(abs(np.sin(2 * part.angle)) < 1e-13 for part in parts_of(gate))


@pytest.mark.parametrize("name", GATE_TYPES)
def test_every_named_gate_is_the_product_of_its_parts(name):
    kind = GATE_TYPES[name]
    angles = np.random.default_rng(1).uniform(-7, 7, kind.params)
    for gate in variants(Gate(name, tuple(range(kind.qubits)), tuple(angles))):
        assert_is(gate, kind.matrix(*angles), kind.controls)


@pytest.mark.parametrize("qubits", [1, 2, 3])
def test_any_narrow_matrix_is_the_product_of_its_parts(qubits):
    rng, size = np.random.default_rng(qubits), 1 << qubits
    commuting = expm(0.3j * word(size - 1, 0, qubits) + 0.2j * word(size - 1, size - 2, qubits))
    for matrix in (
        unitary_group.rvs(size, random_state=rng),
        np.eye(size)[rng.permutation(size)],
        commuting,
    ):
        for gate in variants(Gate("matrix", tuple(range(qubits)), table=matrix.astype(complex))):
            assert_is(gate, matrix)
    entries = np.exp(1j * rng.uniform(-4, 4, size))
    for gate in variants(Gate("diagonal", tuple(range(qubits)), table=entries)):
        assert_is(gate, np.diag(entries))


@pytest.mark.parametrize("qubits", [1, 2, 3, 4])
def test_a_clifford_matrix_takes_only_quarter_turns(qubits):
    rng = np.random.default_rng(qubits)
    for _ in range(10):
        turns = (word(*rng.integers(1 << qubits, size=2), qubits) for _ in range(12))
        matrix = reduce(
            np.matmul, (np.exp(0.3j) * (np.eye(len(p)) - 1j * p) / np.sqrt(2) for p in turns)
        )
        assert_is(gate := Gate("matrix", tuple(range(qubits)), table=matrix), matrix)
        assert is_clifford(gate)


def test_a_toffoli_gate_takes_seven_rotations_and_an_x_under_one_control_none():
    assert len(parts_of(Gate("ccx", (0, 1, 2)))) == 7
    assert is_clifford(Gate("matrix", (0,), open_controls=(1,), table=LETTERS[1]))


def test_what_is_not_unitary_or_too_wide_has_no_parts():
    assert parts_of(Gate("matrix", (0,), table=np.diag([1, 1 + 1e-9j + 1e-9]))) is None
    assert (
        parts_of(Gate("matrix", (0, 1, 2, 3, 4), table=unitary_group.rvs(32, random_state=0)))
        is None
    )
    assert parts_of(Gate("x", (0,), controls=tuple(range(1, 20)))) is None
