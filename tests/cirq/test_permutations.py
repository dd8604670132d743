"""Arithmetic gates, and others that give no matrix, against `cirq.Simulator`."""

import cirq
import numpy as np
import pytest

import simulator
from simulator.cirq import Simulator

Q = cirq.LineQubit.range(17)


class Arithmetic(cirq.ArithmeticGate):
    def __init__(self, function, *registers):
        self.function, self.own = function, registers

    def registers(self):
        return self.own

    def with_registers(self, *registers):
        return Arithmetic(self.function, *registers)

    def apply(self, *values):
        return self.function(*values)


class OnVectors(cirq.Gate):
    """Applies a function along the first axis of a matrix, whose columns are states."""

    def __init__(self, qubits, function):
        self.qubits, self.function = qubits, function

    def _num_qubits_(self):
        return self.qubits

    def _apply_unitary_(self, args):
        moved = args.with_axes_transposed_to_start().target_tensor
        moved[...] = self.function(moved.reshape(1 << self.qubits, -1)).reshape(moved.shape)
        return args.target_tensor


class ParityPhase(cirq.Gate):
    def _num_qubits_(self):
        return 5

    def _decompose_with_context_(self, qubits, context):
        (ancilla,) = context.qubit_manager.qalloc(1)
        gathering = [cirq.CX(qubit, ancilla) for qubit in qubits]
        return [gathering, cirq.T(ancilla), gathering]


class GatelessOperation(cirq.Operation):
    qubits = (Q[4], Q[1])

    def with_qubits(self, *qubits):
        raise NotImplementedError

    def _unitary_(self):
        return cirq.testing.random_unitary(4, random_state=1)


def assert_same_state(operations, qubits, backend="cpu"):
    start = cirq.testing.random_superposition(1 << qubits, random_state=1)
    arguments = cirq.Circuit(operations), None, Q[:qubits], start
    expected = cirq.Simulator(dtype=np.complex128).simulate(*arguments).final_state_vector
    found = Simulator(backend=backend).simulate(*arguments).final_state_vector
    np.testing.assert_allclose(found, expected, atol=1e-13)


def test_arithmetic_wraps_around_and_keeps_the_registers_that_it_omits(backend_name):
    gates = [
        Arithmetic(lambda a, b: a + b, [2] * 2, [2]),
        Arithmetic(lambda a, b: a - 5 * b, [2] * 3, [2] * 3),
        Arithmetic(lambda a, k, b: (a * k, k, b - a), [2] * 3, 2**70 + 3, [2] * 2),
        Arithmetic(lambda a, b: [b, a], [2] * 3, [2] * 3),
        Arithmetic(lambda a, none: a, [2] * 5, []),
    ]
    rng, operations = np.random.default_rng(0), []
    for gate in gates:
        *qubits, control = (Q[n] for n in rng.permutation(7)[: cirq.num_qubits(gate) + 1])
        operations += gate.on(*qubits), gate.controlled(control_values=[0]).on(control, *qubits)
    assert_same_state(operations, 7, backend_name)


def test_order_finding_on_17_qubits_gives_the_multiples_of_a_quarter():
    power = Arithmetic(
        lambda target, exponent, base, n: (
            target * pow(base, exponent, n) % n if target < n else target
        ),
        [2] * 4,
        [2] * 13,
        7,
        15,
    )
    circuit = cirq.Circuit(cirq.X(Q[3]), cirq.H.on_each(Q[4:]), power.on(*Q))
    circuit += cirq.qft(*Q[4:], inverse=True), cirq.measure(*Q[4:], key="phase")
    found = Simulator(seed=1).run(circuit, repetitions=100).histogram(key="phase")
    assert set(found) == {0, 2048, 4096, 6144}


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        (Arithmetic(lambda a: 2 * a, [2] * 2), r"Arithmetic is no permutation.*\[0\] and \[2\]"),
        (Arithmetic(lambda a, k: a % k, [2] * 6, 63), r"\[0, 63\] and \[63, 63\] both to \[0, 63"),
        (Arithmetic(lambda a, k: (a, k + a), [2] * 6, 3), "constant register from 3 to 4"),
        (Arithmetic(lambda a: (a, a), [2]), "1 register, but its apply gives 2"),
        (Arithmetic(lambda a: a / 2, [2]), "must give whole numbers"),
    ],
)
def test_arithmetic_that_is_not_reversible_is_refused(gate, words):
    with pytest.raises(simulator.InputError, match=words):
        simulator.from_cirq(cirq.Circuit(gate.on(*Q[: cirq.num_qubits(gate)])))


@pytest.mark.parametrize(
    "gate", [Arithmetic(lambda a: a + 1, [2] * 50), OnVectors(50, np.negative)]
)
def test_a_table_that_cannot_fit_is_refused_before_it_is_filled(gate):
    with pytest.raises(simulator.OutOfMemoryError, match="on 50 qubits needs"):
        simulator.from_cirq(cirq.Circuit(gate.on(*cirq.LineQubit.range(50))))


def test_a_gate_that_only_applies_itself_keeps_its_small_entries():
    def turned(states):
        result = np.roll(states, 1, axis=0)
        result[[3, 9]] = cirq.unitary(cirq.rx(1e-9)) @ result[[3, 9]]
        return result

    fourier = OnVectors(3, lambda states: np.fft.fft(states, axis=0, norm="ortho"))
    assert_same_state([OnVectors(5, turned).on(*Q[:5]), fourier.on(Q[4], Q[0], Q[2])], 5)


def test_an_operation_needs_no_gate():
    assert_same_state(GatelessOperation(), 5)


def test_decompositions_share_the_ancillas_that_they_allocate(backend_name):
    operations = [ParityPhase().on(*Q[:5]), cirq.H(Q[2]), ParityPhase().on(*Q[1:6])]
    operations.append(ParityPhase().on(*Q[1:6]).controlled_by(Q[0]))
    parity = cirq.DiagonalGate([np.pi / 4 * (n.bit_count() % 2) for n in range(32)])
    plain = [parity.on(*Q[:5]), cirq.H(Q[2]), parity.on(*Q[1:6]), parity.controlled().on(*Q[:6])]
    start = cirq.testing.random_superposition(64, random_state=1)
    found = Simulator(backend=backend_name).simulate(cirq.Circuit(operations), initial_state=start)
    expected = cirq.Circuit(plain).unitary() @ start
    np.testing.assert_allclose(found.final_state_vector, expected, atol=1e-13)
    assert simulator.from_cirq(cirq.Circuit(operations)).qubits == 7


def check_permutations(backend):
    test_arithmetic_wraps_around_and_keeps_the_registers_that_it_omits(backend)
    test_decompositions_share_the_ancillas_that_they_allocate(backend)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)
