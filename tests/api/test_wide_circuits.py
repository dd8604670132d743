"""Circuits with far more qubits than a state could hold, of which few are needed."""

import json

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate
from qiskit.circuit.library import efficient_su2, get_standard_gate_name_mapping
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
    text = "input int n; qubit[90] q; bit[2] c; h q[0]; c[0] = measure q[0]; x q[n + int(c[0])];"
    circuit = simulator.loads(text + "c[1] = measure q[81];")
    result = simulator.run(circuit, inputs={"n": 80}, backend=backend_name)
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


GATES = [
    gate
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and 0 < gate.num_qubits <= 3
]


def random_chain(rng, qubits):
    """Standard gates on neighbours. Special angles and repeated pairs make gates commute."""
    circuit, first = QuantumCircuit(qubits), 0
    circuit.ry(1, range(qubits))
    circuit.rz(2, range(qubits))
    for _ in range(16):
        gate = GATES[rng.integers(len(GATES))]
        angles = [rng.choice([np.pi, np.pi / 2, 0, rng.normal()]) for _ in gate.params]
        gate = gate.base_class(*angles)
        if gate.num_qubits == 1 and rng.random() < 0.3:
            gate = gate.control(ctrl_state=int(rng.integers(2)), annotated=True)
        first = first if rng.random() < 0.5 else int(rng.integers(qubits))
        circuit.append(gate, ((rng.permutation(gate.num_qubits) + first) % qubits).tolist())
    return circuit


def test_light_cones_of_random_circuits_lose_nothing():
    rng, widths = np.random.default_rng(0), []
    for _ in range(60):
        circuit = random_chain(rng, 6)
        # A small state would be simulated whole.
        wide = QuantumCircuit(30).compose(circuit, range(6))
        wide.h(range(6, 30))
        state, wide = Statevector(circuit), simulator.from_qiskit(wide)
        for weight in [1] * 8 + [2] * 4:
            letters, qubits = rng.choice(list("XYZ"), weight), rng.permutation(6)[:weight]
            out = simulator.estimate(wide, " ".join(map("{}{}".format, letters, qubits)))
            word = SparsePauliOp.from_sparse_list([("".join(letters), qubits, 1)], 6)
            assert out.values == pytest.approx(state.expectation_value(word).real, abs=1e-9)
            widths.append(out.stats.simulated_qubits)
    assert np.mean(widths) < 5
