"""T gates and rotations, against matrices that are written out here."""

from functools import reduce

import numpy as np
import pytest
import stim

import simulator
from simulator.sinter import twirled
from tests.stim.comparing import assert_rates

PAULIS = {"I": np.eye(2), "X": np.eye(2)[::-1], "Y": np.array([[0, -1j], [1j, 0]])}
PAULIS["Z"] = np.diag([1, -1])


def pauli(word):
    """The first letter is on qubit 0, which is the lowest bit."""
    return reduce(np.kron, [PAULIS[letter] for letter in word[::-1]])


def turn(word, half_turns):
    angle = np.pi * half_turns / 2
    return np.cos(angle) * np.eye(1 << len(word)) - 1j * np.sin(angle) * pauli(word)


U3 = turn("IZ", 0.7) @ turn("IY", 0.3) @ turn("IZ", -0.4)
MATRICES = {
    "T 0": turn("ZI", 0.25),
    "t_dag 1 1 1": turn("IZ", -0.75),
    "R_X(0.3) 0 1": turn("XI", 0.3) @ turn("IX", 0.3),
    "R_Y(-1.2) 1": turn("IY", -1.2),
    "r_z[note]( 4.1e0 ) 0": turn("ZI", 0.1),
    "U3(0.3, 0.7, -0.4) 1": U3,
    "U(0.3,0.7,-0.4) 1": U3,
    "R_XX(0.3) 0 1": turn("XX", 0.3),
    "R_YY(0.6) 1 0": turn("YY", 0.6),
    "R_ZZ(0.9) 0 1": turn("ZZ", 0.9),
    "R_PAULI(0.3) !X0*Y1": turn("XY", -0.3),
    "TPP Y0*Z1": turn("YZ", 0.25),
    "TPP_DAG X1": turn("IX", -0.25),
    "I[T] 0": turn("ZI", 0.25),
    "S[T] 0": turn("ZI", 0.25),
    "S_DAG[T] 0": turn("ZI", -0.25),
    "I[R_Z(0.123456789012)] 0": turn("ZI", 0.123456789012),
    "I[R_X(theta=-0.3*pi)] 0": turn("XI", -0.3),
    "I[U3(theta=0.3*pi, lambda=-0.4*pi, phi=0.7*pi)] 1": U3,
    "II[R_XX(0.3)] 0 1": turn("XX", 0.3),
    "SPP[T] X0*X1": turn("XX", 0.25),
    "SPP[R_PAULI(theta=0.7*pi)] Z0*Y1": turn("ZY", 0.7),
    "S[Target] 0": turn("ZI", 0.5),
    "X[T] 0": pauli("XI"),
    "I[R_Zero] 0": np.eye(4),
}
START, END = "R_Y(0.3) 0\nR_X(0.6) 1\nR_PAULI(0.2) X0*Z1", "R_X(0.4) 0\nR_Y(0.3) 1\nM 0 1"
STATE = (turn("XZ", 0.2) @ turn("IX", 0.6) @ turn("YI", 0.3))[:, 0]


@pytest.mark.parametrize("gate", MATRICES)
def test_a_gate_has_its_matrix(gate):
    circuits = [simulator.loads(f"{gate}\nI 1")]
    if "[" in gate and "note" not in gate:
        circuits.append(stim.Circuit(f"{gate}\nI 1"))
    for circuit in circuits:
        state = simulator.run(circuit, shots=0, initial_state=STATE).state.gather()
        expected = MATRICES[gate] @ STATE
        assert state == pytest.approx(expected * np.vdot(expected, state), abs=1e-12)
        assert np.linalg.norm(state) == pytest.approx(1)


@pytest.mark.parametrize("gate", MATRICES)
def test_a_gate_s_shots_have_its_probabilities(gate, representation):
    circuit, shots = simulator.loads(f"{START}\n{gate}\n{END}"), 20_000
    result = simulator.sample(circuit, shots=shots, seed=1, representation=representation)
    expected = abs(turn("IY", 0.3) @ turn("XI", 0.4) @ MATRICES[gate] @ STATE) ** 2
    assert_rates([result.counts.get(f"{n:02b}", 0) / shots for n in range(4)], expected, shots)


@pytest.mark.parametrize(
    ("gate", "matrix", "nearest"),
    [
        ("S[T] 0", turn("ZI", 0.25), "I 0"),
        ("I[R_X(-0.75)] 1", turn("IX", -0.75), "SQRT_X_DAG 1"),
        ("I[R_Y(0.8)] 0", turn("YI", 0.8), "Y 0"),
        ("II[R_ZZ(0.4)] 0 1", turn("ZZ", 0.4), "SQRT_ZZ 0 1"),
        ("SPP[R_PAULI(0.3)] !X0*Y1", turn("XY", -0.3), "SPP_DAG X0*Y1"),
        ("I[U3(0.1, 0.2, 0.2)] 0", turn("ZI", 0.2) @ turn("YI", 0.1) @ turn("ZI", 0.2), "S 0"),
    ],
)
def test_a_twirl_has_the_pauli_errors_of_what_rounding_leaves(gate, matrix, nearest):
    clifford, shots = stim.Circuit(f"{nearest}\nI 1"), 50_000
    rest = matrix @ clifford.to_tableau().to_unitary_matrix(endian="little").conj().T
    circuit = stim.Circuit("H 2 3\nCX 2 0 3 1") + clifford.inverse() + twirled(stim.Circuit(gate))
    circuit += stim.Circuit("CX 2 0 3 1\nH 2 3\nM 0 2 1 3")
    errors = circuit.compile_sampler(seed=1).sample(shots) @ [1, 2, 4, 8]
    words = [first + second for second in "IXZY" for first in "IXZY"]
    expected = [abs(np.trace(pauli(word) @ rest) / 4) ** 2 for word in words]
    assert_rates(np.bincount(errors, minlength=16) / shots, expected, shots)
