"""Cirq's gates and channels, against its own simulators, global phase included."""

import pickle

import cirq
import numpy as np
import pytest
import sympy

import simulator
from simulator.cirq import Simulator

Q = cirq.LineQubit.range(6)
START = cirq.testing.random_superposition(64, random_state=1)
A, B = sympy.symbols("a b")
EIGEN = ["X", "Y", "Z", "H", "CX", "CZ", "CCX", "CCZ", "Swap", "ISwap", "XX", "YY", "ZZ"]


def families(a, b):
    gates = [getattr(cirq, f"{name}PowGate") for name in EIGEN]
    return [
        *(kind(exponent=t, global_shift=s) for kind in gates for t, s in ((a, 0.3), (1, 0.2))),
        *(kind(a * b + 1) for kind in (cirq.rx, cirq.ry, cirq.rz, cirq.ms)),
        cirq.FSimGate(a, b**2),
        cirq.PhasedXPowGate(exponent=a, phase_exponent=b, global_shift=0.4),
        cirq.PhasedISwapPowGate(exponent=a, phase_exponent=2 * b),
        cirq.PhasedXZGate(x_exponent=a + 2, z_exponent=b, axis_phase_exponent=-a),
        cirq.ControlledGate(cirq.Y**a, control_values=cirq.SumOfProducts([[0, 1], [1, 0]])),
        cirq.ParallelGate(cirq.X**a, 3),
    ]


def with_symbols_elsewhere(a, b):
    return [
        cirq.PhasedFSimGate(a, b, 0.1, 0.2, 0.3),
        cirq.DiagonalGate([a, b, 0.3, 1]),
        cirq.GlobalPhaseGate(1j**a),
        cirq.PauliStringPhasorGate(cirq.DensePauliString("XYZ"), exponent_neg=a),
    ]


CONSTANT = [
    cirq.CSWAP,
    cirq.PhasedISwapPowGate(exponent=0.3, phase_exponent=0.7, global_shift=0.4),
    cirq.I,
    cirq.WaitGate(cirq.Duration(nanos=5)),
    cirq.MatrixGate(cirq.testing.random_unitary(8, random_state=1)),
    cirq.MatrixGate(cirq.testing.random_unitary(32, random_state=1)),
    cirq.QuantumFourierTransformGate(5),
    cirq.QubitPermutationGate([2, 0, 4, 1, 3]),
    cirq.DensePauliString("XYZIX", coefficient=1j),
    cirq.PauliStringPhasorGate(cirq.DensePauliString("XYZZX"), exponent_neg=0.3),
    cirq.DiagonalGate(np.arange(32) ** 1.5),
    cirq.SingleQubitCliffordGate.X_sqrt,
]


def placed(gates):
    """Each gate alone, and under a control, which shows its phase."""
    rng, operations = np.random.default_rng(0), []
    for gate in gates:
        *qubits, control = (Q[n] for n in rng.permutation(6)[: cirq.num_qubits(gate) + 1])
        plain = gate.on(*qubits)
        operations += plain, cirq.H(control), cirq.ControlledOperation([control], plain, [0])
    return cirq.Circuit(operations)


def reference(circuit, resolver=None):
    state = START.reshape((2,) * 6)
    for operation in cirq.resolve_parameters(circuit, resolver).all_operations():
        axes = [qubit.x for qubit in operation.qubits]
        matrix = cirq.unitary(operation).reshape((2,) * 2 * len(axes))
        state = cirq.targeted_left_multiply(matrix, state, axes)
    return state.ravel()


def test_constant_gates(backend_name):
    circuit = placed([*families(0.37, -1.2), *with_symbols_elsewhere(0.3, 0.9), *CONSTANT])
    result = Simulator(backend=backend_name).simulate(circuit, None, Q, START)
    np.testing.assert_allclose(result.final_state_vector, reference(circuit), atol=1e-12)


@pytest.mark.parametrize("gates", [families, with_symbols_elsewhere])
def test_a_sweep_of_symbols(gates):
    circuit, sweep = (
        placed(gates(A, B)),
        cirq.Zip(cirq.Points("a", [0.3, 1]), cirq.Points("b", [-1.1, 2])),
    )
    for result, resolver in zip(
        Simulator().simulate_sweep(circuit, sweep, Q, START), sweep, strict=True
    ):
        assert result.params == resolver
        np.testing.assert_allclose(
            result.final_state_vector, reference(circuit, resolver), atol=1e-12
        )


def test_from_cirq_numbers_line_qubits_and_differentiates_symbols():
    circuit = cirq.Circuit(cirq.ry(A * sympy.cos(B))(Q[3]), cirq.X(Q[1]))
    converted = pickle.loads(pickle.dumps(simulator.from_cirq(circuit)))
    assert (converted.qubits, converted.inputs) == (4, ("a", "b"))
    for own in (converted, circuit):
        found = simulator.estimate(own, cirq.Z(Q[3]), inputs={A: 0.5, "b": 0.2}, gradient=True)
        angle = 0.5 * np.cos(0.2)
        assert found.values == pytest.approx(np.cos(angle))
        assert found.gradients["b"] == pytest.approx(np.sin(angle) * 0.5 * np.sin(0.2))


def test_an_inverted_measurement_changes_the_bits_and_not_the_state():
    grid = cirq.GridQubit.rect(1, 2)
    circuit = cirq.Circuit(cirq.X(grid[1]), cirq.measure(*grid, key="m", invert_mask=(1, 1)))
    result = simulator.run(circuit, shots=3)
    assert result.counts == {"01": 3}
    assert result.state.gather().tolist() == [0, 0, 1, 0]
    assert result.state.amplitudes(result.counts).tolist() == [1]
    assert simulator.sample(circuit, shots=3, noise=simulator.Noise(readout=1)).counts == {"10": 3}


def test_channels_and_noise_models_give_the_values_of_a_density_matrix(backend_name):
    unitary = cirq.testing.random_unitary(4, random_state=2)
    circuit = cirq.testing.random_circuit(Q[:3], 5, 1, random_state=3) + cirq.Circuit(
        cirq.depolarize(0.2, 2)(Q[2], Q[0]),
        cirq.generalized_amplitude_damp(0.3, 0.4)(Q[1]),
        cirq.MixedUnitaryChannel([(0.3, unitary), (0.7, np.eye(4))])(Q[1], Q[0]),
        cirq.bit_flip(0.3)(Q[0]).controlled_by(Q[2]),
        cirq.H(Q[2]).with_probability(0.4),
        cirq.reset(Q[0]),
        cirq.H(Q[0]),
    )
    sums = [cirq.X(Q[0]) * cirq.Y(Q[1]) * (1 + 2j) + 3, cirq.Z(Q[1]) - cirq.X(Q[2])]
    noise = cirq.amplitude_damp(0.05)
    oracle = cirq.DensityMatrixSimulator(dtype=np.complex128, noise=noise)
    matrix = oracle.simulate(circuit).final_density_matrix
    found = Simulator(noise=noise, backend=backend_name).simulate_expectation_values(circuit, sums)
    np.testing.assert_allclose(found, [np.trace(own.matrix(Q[:3]) @ matrix) for own in sums])


@pytest.mark.parametrize(
    ("operation", "words"),
    [
        (cirq.XPowGate(dimension=3)(cirq.LineQid(9, 3)), "has 3 levels"),
        (cirq.testing.SingleQubitGate()(Q[0]), "no unitary, Kraus operators or decomposition"),
        (cirq.KrausChannel([np.diag([1, 0.5])])(Q[0]), "not trace-preserving"),
        (cirq.X(Q[0]).with_classical_controls("m"), "comes before its measurement 'm'"),
        (cirq.rx(float("nan"))(Q[0]), "finite"),
        (cirq.DiagonalGate([A, B])(Q[0]), "Give them values first"),
    ],
)
def test_what_cannot_be_simulated_is_refused(operation, words):
    with pytest.raises(simulator.InputError, match=words):
        simulator.from_cirq(cirq.Circuit(operation))
