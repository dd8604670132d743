"""`PauliEvolutionGate` with `MatrixExponential`, against SciPy's exponential."""

from itertools import pairwise
from unittest import mock

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    InverseModifier,
    Parameter,
    PowerModifier,
)
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Operator, Pauli, SparseObservable, SparsePauliOp, Statevector
from qiskit.synthesis import MatrixExponential
from scipy.sparse.linalg import expm_multiply

import simulator
from simulator.circuit.circuit import single_program
from simulator.qiskit import AdjointGradient, EstimatorV2, SamplerV2, SimulatorBackend
from tests.support.backends import QISKIT_DEVICES

T, A = Parameter("t"), Parameter("a")
# Wide enough for the engine's evolution, in no order, and with a qubit to spare.
QUBITS, WIDE = 10, [4, 0, 9, 2, 7, 1, 8, 3, 6]
SPARE = 5
OBSERVABLE = SparsePauliOp.from_sparse_list([("ZX", [0, 9], 1), ("Y", [4], 0.5)], QUBITS)


def chain(width, seed=0):
    """A sum that does not split, with complex entries and an identity term."""
    words = [("", []), *((letter, [q]) for q in range(width) for letter in "XZ")]
    words += [("YZ", pair) for pair in pairwise(range(width))]
    weights = np.random.default_rng(seed).uniform(-1, 1, len(words))
    return SparsePauliOp.from_sparse_list(
        [(*word, weight) for word, weight in zip(words, weights, strict=True)], width
    )


H = chain(len(WIDE))


def exact(operator, time):
    return PauliEvolutionGate(operator, time, synthesis=MatrixExponential())


def start(angle=0.3, qubits=QUBITS, bits=0):
    circuit = QuantumCircuit(qubits, *[bits] * bool(bits))
    for qubit in range(qubits):
        circuit.ry(angle + qubit, qubit)
    return circuit


def holding(gate, places=WIDE, angle=0.3, qubits=QUBITS):
    circuit = start(angle, qubits)
    circuit.append(gate, places)
    return circuit


def evolved(operator, time, places=WIDE, angle=0.3, qubits=QUBITS, state=None):
    parts = operator if isinstance(operator, list) else [operator]
    total = sum(SparsePauliOp.from_sparse_observable(SparseObservable(own)) for own in parts)
    matrix = total.apply_layout(places, qubits).to_matrix(sparse=True)
    state = Statevector(start(angle, qubits)).data if state is None else state
    return expm_multiply(-1j * time * matrix, state)


def value(state):
    return Statevector(state).expectation_value(OBSERVABLE).real


def assert_gives(circuit, expected, backend, **inputs):
    with simulator.run(simulator.from_qiskit(circuit), inputs=inputs, backend=backend) as result:
        np.testing.assert_allclose(result.state.gather(), expected, atol=1e-10)


def scratch(circuit, **inputs):
    return single_program(simulator.from_qiskit(circuit), inputs).program.scratch


def options(device, **more):
    return {"options": {"backend_options": {"device": device, **more}}}


@pytest.mark.parametrize("width", [1, 3, 6, 9])
def test_a_time_is_a_number_or_a_parameter_at_every_width(width, backend_name):
    operator, places = chain(width), WIDE[:width]
    expected = evolved(operator, -0.7, places)
    assert_gives(holding(exact(operator, -0.7), places), expected, backend_name)
    assert_gives(holding(exact(operator, 2 * T), places), expected, backend_name, t=-0.35)
    assert scratch(holding(exact(operator, -0.7), places)) == 2 * (width > 8)


def test_a_wide_evolution_builds_no_matrix(backend_name):
    operator, places = chain(16), np.random.default_rng(0).permutation(16).tolist()
    with mock.patch.object(MatrixExponential, "synthesize", side_effect=AssertionError):
        circuit = holding(exact(operator, 0.2), places, qubits=16)
        assert_gives(circuit, evolved(operator, 0.2, places, qubits=16), backend_name)


OPERATORS = {
    "list": ([H, SparseObservable("0+IrIXIIl"), chain(9, 1)], 2),
    "projectors": (SparseObservable.from_list([("1+IIIIIZ0", 0.4), ("1XYZXYZX-", 0.9)]), 0),
    "commuting": (SparsePauliOp(["X" * 9, "YY" + "X" * 7, "IZZIIIIII", "I" * 9], [1, 2, 3, 4]), 0),
    "cancelling": (SparsePauliOp(["X" * 9, "Z" * 9, "X" * 9], [0.5, 0.8, -0.5]), 0),
    "separate": (chain(3).tensor(SparsePauliOp("I" * 6)) + chain(4).apply_layout(None, 9), 0),
    "signed": ([Pauli("-" + "Y" * 9), Pauli("Z" * 9)], 2),
    "identity": (SparsePauliOp("I" * 9, 0.6), 0),
    "one projector": (SparseObservable("101010101"), 0),
    "zero": (SparsePauliOp("X" * 9, 0), 0),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_any_operator_evolves_and_takes_more_states_only_if_it_must(name, backend_name):
    operator, states = OPERATORS[name]
    expected = evolved(operator, 0.6)
    assert_gives(holding(exact(operator, 0.6)), expected, backend_name)
    assert_gives(holding(exact(operator, T)), expected, backend_name, t=0.6)
    assert scratch(holding(exact(operator, 0.6))) == states


def wrapped(gate):
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    return circuit.to_gate()


@pytest.mark.parametrize(
    ("modify", "factor", "control"),
    [
        (lambda gate: gate.inverse(), -1, ""),
        (lambda gate: gate.power(2.5), 2.5, ""),
        (lambda gate: gate.control(), 1, "1"),
        (lambda gate: gate.control(ctrl_state=0).inverse(), -1, "0"),
        (lambda gate: wrapped(wrapped(gate)).inverse(), -1, ""),
        (lambda gate: AnnotatedOperation(gate, PowerModifier(-3)), -3, ""),
        (lambda gate: wrapped(gate).control(annotated=True), 1, "1"),
        (lambda g: AnnotatedOperation(g, [InverseModifier(), ControlModifier(1, 0)]), -1, "0"),
    ],
)
def test_a_modified_evolution_has_qiskits_meaning(modify, factor, control, backend_name):
    for width in 3, 9:
        operator, places = chain(width), [SPARE] * len(control) + WIDE[:width]
        whole = SparseObservable(operator) ^ SparseObservable(control)
        expected = evolved(whole, 0.4 * factor, places)
        assert_gives(holding(modify(exact(operator, 0.4)), places), expected, backend_name)
        assert_gives(holding(modify(exact(operator, T)), places), expected, backend_name, t=0.4)


def test_an_annotated_root_is_that_of_the_matrix(backend_name):
    root = Operator(exact(chain(5), 2.0).definition).power(0.5)
    circuit = holding(AnnotatedOperation(exact(chain(5), T), PowerModifier(0.5)), WIDE[:5])
    assert_gives(circuit, Statevector(start()).evolve(root, WIDE[:5]).data, backend_name, t=2.0)


def test_a_time_too_long_for_a_series_takes_a_matrix_or_is_refused():
    assert scratch(holding(exact(H, 1e6))) == 0
    circuit = holding(exact(chain(14), 1e6), range(14), qubits=14)
    with pytest.raises(simulator.InputError, match="shorter time"):
        simulator.run(simulator.from_qiskit(circuit))


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (SparseObservable.from_list([("X", 1), ("Z", np.inf)]), "real and finite"),
        (SparseObservable("+" * 30), "from an evolution's projectors"),
    ],
)
def test_an_operator_that_cannot_evolve_is_refused(operator, message):
    width = operator.num_qubits
    with pytest.raises(simulator.InputError, match=message):
        simulator.from_qiskit(holding(exact(operator, 1), range(width), qubits=width))


def check_sweeps_and_gradients(backend_name, width=9):
    operator, places = chain(width), WIDE[:width]
    circuit = holding(exact(operator, T * T + A), places, angle=A)
    rows = np.array([[0.3, 0.5], [-0.2, 0.0], [0.0, 0.0]])

    def expected(row):
        return value(evolved(operator, row[1] ** 2 + row[0], places, angle=row[0]))

    slopes = [[(expected(r + h) - expected(r - h)) / 2e-5 for h in 1e-5 * np.eye(2)] for r in rows]
    found = simulator.estimate(
        simulator.from_qiskit(circuit),
        OBSERVABLE,
        inputs=[{A: a, T: t} for a, t in rows],
        gradient=True,
        backend=backend_name,
    )
    np.testing.assert_allclose(found.values, [*map(expected, rows)], atol=1e-10)
    np.testing.assert_allclose(
        np.transpose([found.gradients[p] for p in (A, T)]), slopes, atol=1e-7
    )
    if device := QISKIT_DEVICES.get(backend_name):
        gradient = AdjointGradient(EstimatorV2(**options(device)))
        found = gradient.run([circuit], [OBSERVABLE], rows[:1]).result().gradients
        np.testing.assert_allclose(found, slopes[:1], atol=1e-7)


@pytest.mark.parametrize("width", [3, 9])
def test_sweeps_and_gradients_go_through_the_time_and_other_gates(width, backend_name):
    check_sweeps_and_gradients(backend_name, width)


def check_control_flow(backend_name):
    circuit, other = start(bits=1), chain(9, 1)
    circuit.append(exact(H, 0.3), WIDE)
    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.append(exact(other, T), WIDE[::-1])
    with circuit.for_loop(range(3)) as turn:
        circuit.append(exact(H, 0.1 * turn), WIDE)
    first, is_one = evolved(H, 0.3), np.arange(1 << QUBITS) & 1
    branches = first * (1 - is_one), evolved(other, 0.5, WIDE[::-1], state=first * is_one)
    ends = [evolved(H, 0.3, state=branch) for branch in branches]
    given = {"inputs": {T: 0.5}, "backend": backend_name}
    found = simulator.estimate(simulator.from_qiskit(circuit), OBSERVABLE, **given)
    assert found.values == pytest.approx(sum(map(value, ends)), abs=1e-10)
    circuit.measure(0, 0)
    counts = simulator.sample(simulator.from_qiskit(circuit), shots=10_000, seed=1, **given).counts
    chance = sum(np.abs(end) ** 2 @ is_one for end in ends)
    assert counts["1"] / 10_000 == pytest.approx(chance, abs=0.025)


def test_evolutions_run_in_branches_and_loops_beside_measurements(backend_name):
    check_control_flow(backend_name)


def test_evolutions_run_on_two_ranks(check_on_ranks):
    check_on_ranks(2)


def test_gates_that_differ_only_in_operator_or_synthesis_stay_apart(device):
    gates = [exact(H, 0.4), exact(chain(9, 1), 0.4), PauliEvolutionGate(H, 0.4)]
    expected = [value(evolved(H, 0.4)), value(evolved(chain(9, 1), 0.4))]
    expected.append(value(Statevector(holding(gates[2].definition))))
    pubs = [(holding(own), OBSERVABLE) for own in (*gates, *map(wrapped, gates))]
    estimator = EstimatorV2(**options(device))
    together = [result.data.evs for result in estimator.run(pubs).result()]
    alone = [estimator.run([pub]).result()[0].data.evs for pub in pubs]
    np.testing.assert_allclose([together, alone], [expected * 2] * 2, atol=1e-10)


def test_the_sampler_binds_a_time(device):
    circuit = holding(exact(H, T))
    circuit.measure_all()
    sampler = SamplerV2(seed=1, **options(device))
    bits = sampler.run([(circuit, [[0.0], [0.9]])], shots=10_000).result()[0].data.meas
    expected = [[Statevector(evolved(H, t)).probabilities([q])[1] for q in WIDE] for t in (0, 0.9)]
    found = bits.to_bool_array(order="little").mean(axis=1)[:, WIDE]
    np.testing.assert_allclose(found, expected, atol=0.025)


def test_transpiling_keeps_the_gate_only_if_the_target_is_given_it(device):
    backend = SimulatorBackend(device=device)
    for width, name in (3, "unitary"), (9, "PauliEvolution"):
        circuit = holding(exact(chain(width), 0.4), WIDE[:width])
        circuit.save_statevector()
        circuit = transpile(circuit, backend, optimization_level=0)
        assert name in circuit.count_ops()
        found = backend.run(circuit).result().get_statevector()
        np.testing.assert_allclose(found, evolved(chain(width), 0.4, WIDE[:width]), atol=1e-10)
        if name == "unitary":
            backend.target.add_instruction(PauliEvolutionGate, name="PauliEvolution")


@pytest.mark.parametrize("name", ["label", "hamiltonian", "unitary", "ry"])
def test_a_noise_model_sees_the_gates_of_qiskits_definition(name, device):
    noise = pytest.importorskip("qiskit_aer.noise")
    model, places = noise.NoiseModel(), [2, 0, 4, 1, 3]
    word = "X" if name == "ry" else "IZIXY"
    model.add_all_qubit_quantum_error(
        noise.pauli_error([(word, 0.2), ("I" * len(word), 0.8)]), name
    )
    gate = PauliEvolutionGate(chain(5), T, "label", MatrixExponential())
    defined = exact(chain(5), 0.4).definition.to_gate(label="label")
    pubs = [(holding(gate, places, qubits=5), chain(5, 1), [0.4])]
    pubs.append((holding(defined, places, qubits=5), chain(5, 1)))
    noisy = EstimatorV2(**options(device, noise_model=model)).run(pubs).result()
    ideal = EstimatorV2(**options(device)).run(pubs).result()
    assert noisy[0].data.evs == pytest.approx(noisy[1].data.evs, abs=1e-10)
    assert abs(noisy[0].data.evs - ideal[0].data.evs) > 1e-3
