"""Rotations and excitations as steps of their own, and Hamiltonians whose zeros are skipped."""

import itertools

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import noise

import simulator
from simulator import _core
from simulator.backends.models import CPU, CUDA
from simulator.circuit.gates.gate import Angle
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.wide_gates import fermionic_double, pauli_rotation
from simulator.qiskit import SimulatorBackend
from tests.support.gate_soup import check_evolution, check_gradient
from tests.support.ladders import FLAVOURS, Ladders, actions, rotation_passes


def gates_of(circuit):
    return circuit.start().advance().operation


@pytest.mark.parametrize("seed", range(FLAVOURS))
def test_ladders_give_the_plain_state_with_its_phase(machine, seed):
    ladders = Ladders(seed, 13, 7, batch=seed % 3)
    assert rotation_passes(ladders.gates, 13, CUDA) and rotation_passes(ladders.gates, 13, CPU)
    check_evolution(machine, ladders)


@pytest.mark.parametrize("seed", range(FLAVOURS))
def test_gradients_through_ladders_match_differences(machine, seed):
    ladders = Ladders(seed, 12, 7, batch=1 + seed % 2)
    assert rotation_passes(ladders.gates.inverse, 12, adjoint=True)
    check_gradient(machine, ladders)


def hamiltonian(qubits, count, seed, real=True):
    """Terms as a molecule has them: hops with one more Z, and pairs of hops, with their strings."""
    rng, terms = np.random.default_rng(seed), []
    for number in range(count):
        ends = sorted(rng.permutation(qubits)[: 2 if number % 8 == 0 else 4].tolist())
        string = {q for a, b in zip(ends[::2], ends[1::2], strict=True) for q in range(a + 1, b)}
        others = sorted(set(range(qubits)) - set(ends))
        for extra in others if len(ends) == 2 else [None]:
            zs, weight = sorted(string ^ {extra} - {None}), rng.normal() / 10
            words = ["XX", "YY"] if len(ends) == 2 else ["XXYY", "YYXX", "XYYX", "YXXY"]
            signs = (1, 1, -1, -1)
            terms += [
                (w + "Z" * len(zs), ends + zs, s * weight)
                for w, s in zip(words, signs, strict=False)
            ]
        terms += [("XYZ", rng.permutation(qubits)[:3], rng.normal())] * (not real)
    terms += [("ZZ", (q, q + 1), rng.normal() / 10) for q in range(qubits - 1)]
    return SparsePauliOp.from_sparse_list([*terms, ("", (), 0.5)], qubits)


def trotter_step(operator, level):
    circuit = QuantumCircuit(operator.num_qubits)
    for qubit in range(circuit.num_qubits):
        circuit.ry(np.pi * (qubit % 2) if level else 0.3 + qubit, qubit)
    circuit.append(PauliEvolutionGate(operator, 0.4), circuit.qubits)
    if level is None:
        return circuit
    return transpile(circuit, basis_gates=["u", "cx"], optimization_level=level, seed_transpiler=1)


@pytest.mark.parametrize("level", [None, 0, 1, 3])
def test_a_trotter_step_is_found_however_qiskit_writes_it(backend_name, level):
    circuit = trotter_step(hamiltonian(13, 16, seed=1), level)
    passes = rotation_passes(gates_of(simulator.from_qiskit(circuit)), 13)
    # The highest levels write some blocks anew, with gates that are not Clifford ones.
    assert level == 3 or 0 < sum(one.steps for one in passes) <= 60
    found = simulator.run(circuit, shots=0, backend=backend_name).state.gather()
    np.testing.assert_allclose(found, Statevector(circuit.decompose()).data, atol=1e-12)


def test_ladders_between_measurements_and_conditions(backend_name):
    circuit, step = QuantumCircuit(13, 2), trotter_step(hamiltonian(13, 8, seed=2), 0)
    for bit in range(2):
        circuit.compose(step, inplace=True)
        circuit.measure(bit, bit)
        with circuit.if_test((bit, 1)):
            circuit.compose(step.inverse(), inplace=True)
    circuit.save_statevector(conditional=True)
    backend = SimulatorBackend(device="CPU" if backend_name == "cpu" else "GPU", seed_simulator=1)
    states = backend.run(circuit, shots=300).result().data()["statevector"]
    assert len(states) > 2
    for key, found in states.items():
        state = Statevector.from_int(0, 1 << 13)
        for bit in range(2):
            outcome = int(key, 16) >> bit & 1
            kept = state.evolve(step).data * (np.arange(1 << 13) >> bit & 1 == outcome)
            state = Statevector(kept / np.linalg.norm(kept))
            state = state.evolve(step.inverse()) if outcome else state
        np.testing.assert_allclose(found, state, atol=1e-11)


@pytest.mark.parametrize(("qubits", "trajectories"), [(6, None), (12, 2)])
def test_ladders_beside_noise(backend_name, qubits, trajectories):
    """The error is certain, so that two trajectories give the exact value."""
    step, model = trotter_step(hamiltonian(qubits, 20, seed=3), 0), noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.pauli_error([("Y", 1)]), "id")
    noisy, plain = step.copy(), step.copy()
    noisy.id(2)
    plain.y(2)
    for circuit in (noisy, plain):
        circuit.compose(step, inplace=True)
    operator = hamiltonian(qubits, 3, seed=4)
    options = {"noise": model, "trajectories": trajectories, "backend": backend_name}
    found = simulator.estimate(noisy, operator, **options).values
    assert found == pytest.approx(Statevector(plain).expectation_value(operator).real, abs=1e-11)


def excitations(qubits):
    gates, half = [], qubits // 2
    for i, j, a, b in itertools.combinations(range(qubits), 4):
        if j < half <= a and i % 2 + j % 2 == a % 2 + b % 2:
            wires = (*range(i, j + 1), *range(a, b + 1))
            gates += fermionic_double(wires, Angle(0), j - i + 1).gates()
    return GateSequence(gates)


@pytest.mark.parametrize(("adjoint", "most"), [(False, 11), (True, 14)])
def test_an_excitation_is_one_step_on_an_eighth_of_the_amplitudes(adjoint, most):
    gates = excitations(16)
    planned = actions(gates.inverse if adjoint else gates, 16, adjoint=adjoint)
    assert len(planned) <= most
    assert sum(one.steps for one in planned) == len(gates.symbols) == 328
    # Of the 16 settings of a double excitation and its string, two have work.
    assert sum(one.pairs.entries for one in planned) <= 2 * 328


def test_a_word_of_any_weight_takes_one_bit_of_a_tile():
    rng, qubits = np.random.default_rng(0), tuple(range(30))
    words = ["".join(rng.choice(list("XYZ"), 30)) for _ in range(45)]
    gates = GateSequence(g for w in words for g in pauli_rotation(qubits, Angle(0), w).gates())
    assert len(actions(gates, 30)) <= 5


def test_the_published_trotter_steps_take_few_passes(outside_circuits):
    molecule, hubbard = (
        gates_of(simulator.load(outside_circuits / "evolution" / f"{name}_28.qasm"))
        for name in ("molecule", "hubbard")
    )
    assert len(actions(molecule, 28)) <= 14
    assert 0 < sum(one.steps for one in rotation_passes(molecule, 28)) <= 152
    assert len(actions(hubbard, 28)) <= 18


def test_circuits_of_narrow_gates_keep_their_route(outside_circuits):
    for path in (outside_circuits / "speed").iterdir():
        assert not rotation_passes(gates_of(simulator.load(path)), 30), path.name


def test_the_energy_of_large_sums_beside_a_small_one(backend_name, precision):
    qubits, backend = 13, backend_name
    sums = [
        hamiltonian(qubits, 40, 1),
        hamiltonian(qubits, 3, 2),
        hamiltonian(qubits, 40, 3, False),
    ]
    ansatz = QuantumCircuit(qubits).compose(trotter_step(sums[1], 0))
    ansatz.rx(angle := Parameter("angle"), range(qubits))
    rows, options = [{angle: 0.3}, {angle: 1.1}], {"backend": backend, "precision": precision}
    states = [Statevector(ansatz.assign_parameters(row)) for row in rows]
    expected = [[state.expectation_value(own).real for own in sums] for state in states]
    found = simulator.estimate(ansatz, sums, inputs=rows, **options).values
    np.testing.assert_allclose(found, expected, atol=1e-11 if precision == "double" else 1e-4)


def test_the_energy_of_a_molecule_takes_few_passes():
    operator = hamiltonian(28, 400, seed=1)
    x, z = (
        bits @ (1 << np.arange(28, dtype=np.uint64))
        for bits in (operator.paulis.x, operator.paulis.z)
    )
    words = (own[x != 0] for own in (x, z, np.bitwise_count(x & z), operator.coeffs.real))
    assert len(_core.HamiltonianPlan(*words, 28, 3)) <= 30
