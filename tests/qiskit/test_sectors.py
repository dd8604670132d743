"""Qiskit's circuits run in a sector with no option, and give what ffsim or a dense state does."""

import itertools

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import LieTrotter, MatrixExponential, SuzukiTrotter

import simulator
from simulator.qiskit import AdjointGradient, EstimatorV2, SamplerV2, SimulatorBackend

ffsim = pytest.importorskip("ffsim")

CPU = {"backend_options": {"device": "CPU"}}
# Orbitals and electrons: a dense state could hold the first, and none the second.
NARROW, WIDE = (12, (3, 2)), (22, (2, 1))
# The gates that ffsim's own simulator lacks.
OPAQUE = ["num_op_sum_jw", "dc_trotter_split_op_jw"]


def indices_of(orbitals, electrons):
    """Return the basis index of each entry of ffsim's vector."""
    count = ffsim.dim(orbitals, electrons)
    return [*map(int, ffsim.addresses_to_strings(range(count), orbitals, electrons))]


def prepared(orbitals, electrons, *gates):
    circuit = QuantumCircuit(2 * orbitals)
    for gate in (ffsim.qiskit.PrepareHartreeFockJW(orbitals, electrons), *gates):
        circuit.append(gate, circuit.qubits)
    return circuit


def lucj(orbitals, electrons):
    """Return a circuit, and ffsim's own vector for it."""
    pairs = [*itertools.pairwise(range(orbitals))], [(n, n) for n in range(0, orbitals, 4)]
    op = ffsim.random.random_ucj_op_spin_balanced(
        orbitals, interaction_pairs=pairs, with_final_orbital_rotation=True, seed=1
    )
    start = ffsim.hartree_fock_state(orbitals, electrons)
    circuit = prepared(orbitals, electrons, ffsim.qiskit.UCJOpSpinBalancedJW(op))
    return circuit, ffsim.apply_unitary(start, op, norb=orbitals, nelec=electrons)


def ffsim_gates(n):
    random, jw = ffsim.random, ffsim.qiskit
    unitary, matrix = (
        random.random_unitary(n, seed=2),
        random.random_real_symmetric_matrix(n, seed=3),
    )
    coulomb = random.random_diagonal_coulomb_hamiltonian(n, seed=4)
    factorized = random.random_double_factorized_hamiltonian(n, rank=1, seed=5)
    return {
        "rotation": [jw.OrbitalRotationJW(n, unitary)],
        "phases": [
            jw.OrbitalRotationJW(n, (unitary, None)),
            jw.DiagCoulombEvolutionJW(n, matrix, 0.3),
            jw.DiagCoulombEvolutionJW(n, matrix, 0.2, z_representation=True),
            jw.NumOpSumEvolutionJW(n, matrix[0], 0.4),
        ],
        "unbalanced": [jw.UCJOpSpinUnbalancedJW(random.random_ucj_op_spin_unbalanced(n, seed=6))],
        "split": [jw.SimulateTrotterDiagCoulombSplitOpJW(coulomb, 0.3)],
        "factorized": [jw.SimulateTrotterDoubleFactorizedJW(factorized, 0.1)],
    }


def assert_equal_but_for_a_phase(found, expected):
    overlap = np.vdot(expected, found)
    np.testing.assert_allclose(found, expected * overlap / abs(overlap), atol=1e-11)


@pytest.mark.parametrize("name", ["rotation", "phases", "unbalanced", "split", "factorized"])
def test_ffsims_gates_keep_to_their_sector(name):
    circuit = prepared(*NARROW, *ffsim_gates(NARROW[0])[name])
    result = simulator.run(simulator.from_qiskit(circuit), shots=0, backend="cpu")
    assert result.stats.representation == "sector"
    assert result.stats.simulated_amplitudes <= ffsim.dim(*NARROW)
    plain = circuit.decompose(OPAQUE, 9)
    plain.data = [own for own in plain.data if own.name != "global_phase"]
    expected = ffsim.qiskit.final_state_vector(plain).vec
    assert_equal_but_for_a_phase(result.state.amplitudes(indices_of(*NARROW)), expected)


@pytest.mark.parametrize("level", [0, 1])
def test_a_transpiled_circuit_keeps_to_its_sector(level):
    circuit, expected = lucj(*NARROW)
    circuit = ffsim.qiskit.PRE_INIT.run(circuit)
    circuit = transpile(circuit, basis_gates=["cz", "rz", "sx", "x"], optimization_level=level)
    result = simulator.run(circuit, shots=0, backend="cpu")
    assert result.stats.representation == "sector"
    assert_equal_but_for_a_phase(result.state.amplitudes(indices_of(*NARROW)), expected)


@pytest.mark.parametrize("system", [NARROW, WIDE])
def test_the_back_end_saves_from_a_sector(system):
    (circuit, vector), indices = lucj(*system), indices_of(*system)
    chances, bits = np.abs(vector) ** 2, np.array(indices)
    circuit.save_amplitudes(indices)
    circuit.save_amplitudes_squared(indices[-5:])
    circuit.save_probabilities([0, system[0]])
    circuit.save_probabilities_dict([1], label="listed")
    circuit.save_expectation_value(SparsePauliOp("Z"), [1])
    circuit.save_expectation_value_variance(SparsePauliOp("Z"), [1])
    circuit.save_density_matrix([1, 2])
    circuit.measure_all()
    result = SimulatorBackend(device="CPU").run(circuit, shots=100).result()
    data, filled = result.data(), chances @ (bits >> 1 & 1)
    assert result.results[0].metadata["representation"] == "sector"
    assert {int(key, 2) for key in result.get_counts()} <= {*indices}
    assert_equal_but_for_a_phase(data["amplitudes"], vector)
    np.testing.assert_allclose(data["amplitudes_squared"], chances[-5:], atol=1e-12)
    keys = (bits & 1) + 2 * (bits >> system[0] & 1)
    np.testing.assert_allclose(data["probabilities"], np.bincount(keys, chances), atol=1e-12)
    assert data["listed"][1] == pytest.approx(filled)
    assert data["expectation_value"] == pytest.approx(1 - 2 * filled)
    assert data["expectation_value_variance"][1] == pytest.approx(4 * filled * (1 - filled))
    diagonal = np.diag(data["density_matrix"].data)
    np.testing.assert_allclose(diagonal, np.bincount(bits >> 1 & 3, chances), atol=1e-12)


@pytest.mark.usefixtures("early_search")
def test_a_whole_state_is_saved_with_its_zeros_or_refused_for_its_size():
    circuit, vector = lucj(9, (3, 2))
    circuit.save_statevector()
    result = SimulatorBackend(device="CPU").run(circuit).result()
    whole = result.get_statevector().data
    assert result.results[0].metadata["representation"] == "sector"
    assert_equal_but_for_a_phase(whole[indices_of(9, (3, 2))], vector)
    assert np.count_nonzero(whole) <= len(vector)
    circuit, _ = lucj(*WIDE)
    circuit.save_statevector()
    with pytest.raises(simulator.OutOfMemoryError, match="44 qubits"):
        SimulatorBackend(device="CPU").run(circuit).result()


@pytest.mark.parametrize("system", [NARROW, WIDE])
def test_the_sampler_and_the_estimator_read_a_sector(system):
    (circuit, vector), qubits, shots = lucj(*system), 2 * system[0], 20_000
    model = ffsim.fermi_hubbard_1d(system[0], tunneling=1, interaction=4, periodic=True)
    energy = np.vdot(vector, ffsim.linear_operator(model, *system) @ vector).real
    leaving = SparsePauliOp.from_sparse_list([("X", [0], 1)], qubits)
    pub = circuit, [ffsim.qiskit.jordan_wigner(model, system[0]), leaving]
    (estimated,) = EstimatorV2(options=CPU).run([pub]).result()
    np.testing.assert_allclose(estimated.data.evs, [energy, 0], atol=1e-10)
    circuit.measure_all()
    (sampled,) = SamplerV2(seed=1, options=CPU).run([circuit], shots=shots).result()
    chances = dict(zip(indices_of(*system), np.abs(vector) ** 2, strict=True))
    counts = sampled.data.meas.get_int_counts()
    mean = sum(chances[index] * count for index, count in counts.items()) / shots
    assert mean == pytest.approx(np.sum(np.abs(vector) ** 4), rel=0.03)
    for result in (estimated, sampled):
        assert result.metadata["simulator_metadata"]["representation"] == "sector"


def test_the_gradient_on_44_qubits_is_that_of_one_particles_amplitudes():
    qubits, rng = 44, np.random.default_rng(0)
    places = [*range(qubits - 1), *range(qubits - 1)]
    angles, weights = rng.uniform(2, 3, len(places)), rng.normal(size=qubits)
    circuit = QuantumCircuit(qubits)
    circuit.x(0)
    for low, angle in zip(places, ParameterVector("w", len(places)), strict=True):
        circuit.append(XXPlusYYGate(angle, 0.4), [low, low + 1])
    terms = [("Z", [qubit], weight) for qubit, weight in enumerate(weights)]
    observable = SparsePauliOp.from_sparse_list(terms, qubits)

    def value(angles):
        vector = np.eye(qubits, dtype=complex)[0]
        for low, angle in zip(places, angles, strict=True):
            vector[low : low + 2] = (
                XXPlusYYGate(angle, 0.4).to_matrix()[1:3, 1:3] @ vector[low : low + 2]
            )
        return weights @ (1 - 2 * np.abs(vector) ** 2)

    job = AdjointGradient(EstimatorV2(options=CPU)).run([circuit], [observable], [angles])
    steps = 1e-5 * np.eye(len(places))[::7]
    expected = [(value(angles + step) - value(angles - step)) / 2e-5 for step in steps]
    np.testing.assert_allclose(job.result().gradients[0][::7], expected, atol=1e-8)


def xxz(qubits):
    bonds = itertools.pairwise(range(qubits))
    terms = [(p * 2, own, 0.7 if p == "Z" else 1) for own in bonds for p in "XYZ"]
    return SparsePauliOp.from_sparse_list(terms, qubits)


def hubbard(qubits):
    """Return a ring with blocked spins, with the XX and the YY of each hop side by side."""
    sites, terms = qubits // 2, []
    for first in (0, sites):
        for a, b in [*itertools.pairwise(range(sites)), (0, sites - 1)]:
            span = range(first + a, first + b + 1)
            terms += [(p + "Z" * (b - a - 1) + p, span, -0.5) for p in "XY"]
    for up in range(sites):
        terms += [("ZZ", [up, up + sites], 1), ("Z", [up], -1), ("Z", [up + sites], -1)]
    return SparsePauliOp.from_sparse_list(terms, qubits)


@pytest.mark.parametrize("model", [xxz, hubbard])
@pytest.mark.parametrize(
    "synthesis", [LieTrotter(reps=2), SuzukiTrotter(), MatrixExponential()], ids=type
)
@pytest.mark.usefixtures("early_search")
def test_an_evolution_gate_has_the_dense_values_and_gradients(model, synthesis):
    hamiltonian, circuit = model(18), QuantumCircuit(18)
    circuit.x([0, 4, 9, 15])
    gate = PauliEvolutionGate(hamiltonian, Parameter("t"), synthesis=synthesis)
    circuit.append(gate, circuit.qubits)
    observable = " + ".join(f"{qubit}*Z{qubit}" for qubit in range(18)) + " + X0 Y1 - Y0 X1"
    options = {"inputs": {"t": 0.2}, "gradient": True, "backend": "cpu"}
    found, dense = (
        simulator.estimate(circuit, observable, representation=name, **options)
        for name in ("auto", "dense")
    )
    assert found.stats.representation == "sector"
    assert found.values == pytest.approx(dense.values, abs=1e-9)
    assert found.gradients["t"] == pytest.approx(dense.gradients["t"], abs=1e-9)


def test_a_refusal_names_the_instruction_that_prevents_a_sector():
    circuit, _ = lucj(*WIDE)
    circuit.name = "ansatz"
    circuit.ry(0.3, 7)
    with pytest.raises(simulator.OutOfMemoryError, match=r"ry on qubit 7.*<ansatz>:2\)"):
        simulator.run(circuit, backend="cpu")
