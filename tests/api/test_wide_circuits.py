"""Circuits with far more qubits than a state could hold, of which few are needed."""

import json

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap

import simulator

BELL = "qubit[127] q; bit[2] c; h q[40]; cx q[40], q[101]; c[0] = measure q[40];"
BELL += "c[1] = measure q[101];"


def test_idle_qubits_take_no_memory_and_keep_their_indices(backend_name):
    result = simulator.run(simulator.loads(BELL), backend=backend_name)
    assert result.counts.keys() == {"00", "11"}
    assert (result.stats.qubits, result.stats.simulated_qubits) == (127, 2)
    state, both = result.state, 1 << 40 | 1 << 101
    assert state.amplitudes([0, both, both | 1]) == pytest.approx([0.5**0.5, 0.5**0.5, 0])
    assert state.amplitudes(["11", "01"]) == pytest.approx([0.5**0.5, 0])
    assert state.probabilities([101, 7]) == pytest.approx([0.5, 0.5, 0, 0])
    assert state.expval(["X40 X101 Z126", "X40 X101 X3"]) == pytest.approx([1, 0])
    with pytest.raises(simulator.OutOfMemoryError, match="127 qubits"):
        np.asarray(state)


def test_a_run_goes_on_to_qubits_that_were_idle(backend_name):
    first = simulator.run(simulator.loads(BELL), backend=backend_name).state
    more = simulator.loads("qubit[127] q; cx q[101], q[3];")
    for consume in (False, True):
        state = simulator.run(more, initial_state=first, consume=consume).state
        assert state.expval(["X3 X40 X101", "Z3 Z40"]) == pytest.approx([1, 1])


def test_a_qubit_that_an_outcome_chooses_is_added_when_it_is_needed(backend_name):
    text = "qubit[90] q; bit[2] c; h q[0]; c[0] = measure q[0]; x q[80 + int(c[0])];"
    result = simulator.run(simulator.loads(text + "c[1] = measure q[81];"), backend=backend_name)
    assert result.counts.keys() == {"00", "11"}


def test_the_commands_count_only_the_qubits_in_use(cli):
    for command in ("run", "plan"):
        report = json.loads(cli(command, "-", "--json", input=BELL.encode()).stdout)
        assert (report["qubits"], report["simulated_qubits"], report["shard_bytes"]) == (127, 2, 64)


def test_the_device_holds_only_the_wires_in_use(backend_name):
    @qml.qnode(qml.device("simulator.qubit", wires=200, backend=backend_name))
    def circuit(angle):
        qml.RY(angle, 150)
        qml.CNOT([150, 3])
        return qml.expval(qml.Z(3) @ qml.Z(199))

    assert qml.grad(circuit)(qml.numpy.array(0.4)) == pytest.approx(-np.sin(0.4))


def test_twelve_qubits_transpiled_for_a_wide_chip_keep_their_values(backend_name):
    circuit = efficient_su2(12, reps=1, entanglement="circular")
    angles = np.random.default_rng(0).normal(size=circuit.num_parameters)
    chip = CouplingMap.from_heavy_hex(9)
    placed = transpile(
        circuit, basis_gates=["rz", "sx", "x", "cz"], coupling_map=chip, seed_transpiler=1
    )
    words = [SparsePauliOp("ZZ" + "I" * 10), SparsePauliOp("XIIYIIZIIXIZ")]
    out = simulator.estimate(
        placed,
        [word.apply_layout(placed.layout) for word in words],
        inputs=dict(zip(circuit.parameters, angles, strict=True)),
        backend=backend_name,
    )
    state = Statevector(circuit.assign_parameters(angles))
    assert out.stats.qubits > 127
    assert out.values == pytest.approx([state.expectation_value(w).real for w in words], abs=1e-9)


def ising_chain(qubits):
    circuit = QuantumCircuit(qubits)
    for _ in range(3):
        for qubit in range(qubits - 1):
            circuit.rzz(0.4, qubit, qubit + 1)
        circuit.rx(0.7, range(qubits))
    return circuit


def test_local_observables_of_a_long_chain_are_exact(backend_name):
    out = simulator.estimate(ising_chain(100), [f"Y{q}" for q in range(100)], backend=backend_name)
    short = Statevector(ising_chain(11))
    ends = [short.expectation_value(SparsePauliOp("Y"), [qubit]).real for qubit in range(6)]
    assert out.values == pytest.approx([*ends, *[ends[5]] * 88, *ends[::-1]], abs=1e-9)
    assert out.stats.simulated_qubits < 24


def test_only_the_light_cone_of_the_measured_qubits_is_sampled(backend_name):
    circuit = QuantumCircuit(100, 1).compose(ising_chain(100))
    circuit.measure(50, 0)
    result = simulator.sample(circuit, shots=20_000, seed=0, backend=backend_name)
    chance = Statevector(ising_chain(11)).probabilities([5])[1]
    assert result.counts["1"] / 20_000 == pytest.approx(chance, abs=0.015)
    assert result.stats.simulated_qubits <= 7


@pytest.mark.parametrize("seed", range(6))
def test_light_cones_of_random_circuits_lose_nothing(seed):
    rng, circuit = np.random.default_rng(seed), QuantumCircuit(13)
    for _ in range(70):
        a = int(rng.integers(12))
        name, operands = [("h", 1), ("s", 1), ("x", 1), ("cx", 2), ("cz", 2), ("swap", 2)][
            rng.integers(6)
        ]
        getattr(circuit, name)(*rng.permutation([a, a + 1])[:operands].tolist())
        if rng.random() < 0.5:
            getattr(circuit, rng.choice(["rx", "ry", "rz"]))(rng.normal(), a)
    state, letters = Statevector(circuit), [(p, q) for p in "XYZ" for q in range(0, 13, 2)]
    # A small state would be simulated whole.
    wide = QuantumCircuit(60).compose(circuit, range(13))
    wide.h(range(13, 60))
    found = [simulator.estimate(wide, f"{p}{q}") for p, q in letters]
    expected = [state.expectation_value(SparsePauliOp(p), [q]).real for p, q in letters]
    assert [out.values for out in found] == pytest.approx(expected, abs=1e-9)
    assert min(out.stats.simulated_qubits for out in found) < 8
