"""Noise from Aer's models and their JSON, from Qiskit's instructions and from Braket's pragmas."""

import json
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit import Instruction, Parameter
from qiskit.circuit.library import CXGate, RZXGate, XGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    SuperOp,
    pauli_basis,
    random_quantum_channel,
    random_unitary,
)
from qiskit_aer import noise

import simulator
from tests.support import noise_oracle as oracle
from tests.support.reading import assert_refused

DAMPING = noise.amplitude_damping_error(0.3)


def assert_leaves(density, circuit, model=None, **options):
    """Compare the values of all Pauli words."""
    words = pauli_basis(density.num_qubits)
    labels = [
        " ".join(f"{letter}{q}" for q, letter in enumerate(word.to_label()[::-1])) for word in words
    ]
    found = simulator.estimate(circuit, labels, noise=model, backend="cpu", **options).values
    expected = [density.expectation_value(word).real for word in words]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


def assert_as_in_aer(circuit, model=None):
    assert_leaves(oracle.aer_density(circuit, model), circuit, model)


def tilted(qubits):
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.u(1 + qubit / 2, 0.3, 0.2, qubit)
    return circuit


def model_with(error, names):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(error, names)
    return model


def test_json_gives_what_the_model_does_without_aer(tmp_path):
    rng, path = np.random.default_rng(1), tmp_path / "model.json"
    circuit, model = oracle.random_circuit(rng, 3), oracle.random_model(rng, 3)
    path.write_text(json.dumps(model.to_dict(serializable=True)), "utf-8-sig")
    for source in (path, str(path), model.to_dict()):
        assert_leaves(oracle.aer_density(circuit, model), circuit, source)
    script = (
        "import sys, simulator; circuit = simulator.loads('qubit q; h q; rx(1) q; id q;');"
        "simulator.sample(circuit, noise=sys.argv[1]); sys.exit('qiskit' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_a_label_replaces_the_name():
    circuit, model = tilted(2), model_with(DAMPING, ["slow", "unitary"])
    model.add_all_qubit_quantum_error(noise.reset_error(0, 0.2), "x")
    circuit.append(XGate(label="slow"), [0])
    circuit.append(XGate(label="other"), [0])
    circuit.x(1)
    circuit.unitary(random_unitary(2, seed=1), [1])
    assert_as_in_aer(circuit, model)


def test_errors_may_hold_any_gates_and_lindblad_generators():
    circuit = tilted(3)
    circuit.cx(2, 0)
    circuit.ccx(1, 2, 0)
    turned = QuantumCircuit(2)
    turned.append(RZXGate(0.4), [1, 0])
    turned.append(CXGate(), [0, 1])
    turned.reset(1)
    model = model_with(noise.QuantumError([(turned, 0.3), (QuantumCircuit(2), 0.7)]), "cx")
    lindblad = noise.PauliLindbladError(["XIZ", "IYY", "IIX"], [0.1, 0.2, 0.05])
    model.add_all_qubit_quantum_error(lindblad, "ccx")
    assert_as_in_aer(circuit, model)


@pytest.fixture(scope="module")
def chip():
    return GenericBackendV2(3, seed=1)


def test_a_chips_model_relaxes_during_delays(chip):
    circuit = tilted(3)
    circuit.cx(0, 1)
    circuit.delay(40, 0, "us")
    circuit.delay(160_000, 2)
    circuit, model = (
        transpile(circuit, chip, seed_transpiler=1),
        noise.NoiseModel.from_backend(chip),
    )
    density = oracle.aer_density(circuit, model)
    assert_leaves(density, circuit, model)
    assert_leaves(density, simulator.loads(qasm3.dumps(circuit)), model)
    with pytest.raises(AssertionError):
        assert_leaves(density, circuit, model.to_dict())


def test_a_physical_qubit_takes_its_own_errors_and_waits_in_a_loop(chip):
    model, circuit = noise.NoiseModel.from_backend(chip), QuantumCircuit(3)
    for _ in range(2):
        circuit.delay(30, 2, "us")
        circuit.sx(2)
    expected = oracle.aer_density(circuit, model).probabilities([2]) @ [1, -1]
    for wait in ("delay[30us] $2; delay[1us] $1;", "delay[30us];"):
        looped = simulator.loads(f"for int i in [0:1] {{ {wait} sx $2; }}")
        found = simulator.estimate(looped, "Z$2", noise=model).values
        assert found == pytest.approx(expected, abs=1e-9)


def test_the_length_of_a_delay_may_be_an_input(chip):
    model, circuit, wait = noise.NoiseModel.from_backend(chip), QuantumCircuit(1), Parameter("t")
    circuit.x(0)
    circuit.delay(wait, 0, "us")
    found = simulator.estimate(circuit, "Z0", inputs=[{"t": 0}, {"t": 50}], noise=model).values
    densities = (oracle.aer_density(circuit.assign_parameters([t]), model) for t in (0, 50))
    assert found == pytest.approx([rho.probabilities() @ [1, -1] for rho in densities], abs=1e-9)


def test_relaxation_refuses_a_delay_of_unknown_length(chip):
    circuit = simulator.loads("stretch s; x $0;\ndelay[s] $0;")
    with pytest.raises(simulator.InputError, match=r"<text>:2: .*delay's length"):
        simulator.sample(circuit, noise=noise.NoiseModel.from_backend(chip))


def test_channels_inside_a_circuit_act_beside_the_models():
    channel, circuit = random_quantum_channel(4, seed=1), tilted(3)
    circuit.append(Kraus(channel), [2, 0])
    circuit.append(Instruction("superop", 2, 0, [SuperOp(channel).data]), [0, 1])
    circuit.append(noise.depolarizing_error(0.2, 3), [1, 0, 2])
    circuit.append(noise.pauli_error([("XZ", 0.2), ("II", 0.8)]), [2, 1])
    circuit.append(noise.PauliLindbladError(["XY"], [0.1]), [0, 2])
    circuit.append(DAMPING, [1])
    assert_as_in_aer(circuit, model_with(DAMPING, "u"))
    loaded = pickle.loads(pickle.dumps(simulator.from_qiskit(circuit)))
    assert_leaves(oracle.aer_density(circuit), loaded)


def test_a_channel_that_loses_the_trace_is_refused_with_its_place():
    circuit = QuantumCircuit(1, name="leaky")
    circuit.h(0)
    circuit.append(Instruction("kraus", 1, 0, [np.diag([1, 0.9])]), [0])
    with pytest.raises(simulator.InputError, match=r"<leaky>:1: .*not trace-preserving"):
        simulator.from_qiskit(circuit)


def test_a_model_that_matches_no_gate_gets_a_warning():
    circuit, model = simulator.loads("qubit[2] q; h q[0]; x q[1];"), noise.NoiseModel()
    model.add_quantum_error(DAMPING, "x", [0])
    with pytest.warns(UserWarning, match="matches no gate of the circuit. It has errors for x"):
        simulator.sample(circuit, noise=model)
    model.add_quantum_error(DAMPING, "x", [1])
    with warnings.catch_warnings(action="error"):
        simulator.sample(circuit, noise=model)


FLIP = {"name": "x", "qubits": [0]}
ENTRY = {"type": "qerror", "operations": ["h"], "instructions": [[FLIP]], "probabilities": [1]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"probabilities": [1.5]}, "from 0 to 1, not 1.5"),
        ({"probabilities": [0.5]}, "add up to 0.5"),
        ({"probabilities": ["1"]}, "must be a number"),
        ({"probabilities": [0.5, 0.5]}, "a list for each"),
        ({"instructions": None}, 'under "instructions"'),
        ({"instructions": [[3]]}, 'under "qubits"'),
        ({"instructions": [[FLIP | {"qubits": [-1]}]]}, "whole numbers from 0"),
        ({"instructions": [[FLIP | {"qubits": [10**9]}]]}, "passes the limit"),
        ({"instructions": [[FLIP | {"name": "measure"}]]}, "cannot hold the instruction 'measure'"),
        ({"instructions": [[FLIP | {"name": "cx"}]]}, "is for 2 qubits, not 1"),
        ({"instructions": [[FLIP | {"name": "rx"}]]}, "takes 1 angle"),
        ({"instructions": [[FLIP | {"name": "pauli", "params": ["Q"]}]]}, "not a Pauli label"),
        ({"instructions": [[FLIP | {"name": "kraus", "params": [[[1, 0], [0, 2]]]}]]}, "trace"),
        ({"instructions": [[FLIP | {"name": "kraus", "params": [[[1], [0, 2]]]}]]}, "one size"),
        ({"gate_qubits": [[0, 0]]}, "different whole numbers"),
        ({"type": "other"}, '"type" must be'),
        ({"type": "roerror"}, "square table"),
        ({"type": "roerror", "probabilities": [[0.9, 0.2], [0, 1]]}, "add up to 1.1"),
        ({"type": "plerror", "rates": [-1]}, "a rate must be"),
        ({"gate_qubits": [[0]], "noise_qubits": [[1]]}, "the key 'noise_qubits' is not supported"),
        ({"gate_qubit": [[0]]}, "the key 'gate_qubit' is not supported"),
        ({"instructions": [[FLIP | {"condition": [0, 1]}]]}, "the key 'condition'"),
        ({"type": "roerror", "probabilities": np.eye(4).tolist()}, "a joint readout error"),
        ({"type": "roerror", "probabilities": [[1, 0], [0, 1]], "instructions": []}, '["measure"]'),
    ],
)
def test_a_malformed_model_is_refused_with_its_place(tmp_path, change, cause):
    (path := tmp_path / "model.json").write_text(json.dumps({"errors": [ENTRY, ENTRY | change]}))
    with pytest.raises(simulator.InputError) as refusal:
        simulator.sample(simulator.loads("qubit q; x q;"), noise=path)
    assert str(refusal.value).startswith(f"{path}, errors[1] (for h): ")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not JSON"),
        ("{'errors': []}", "is not JSON"),
        ("[]", '"errors"'),
        ('{"errors": [], "x90_gates": ["u2"]}', "the key 'x90_gates'"),
        (json.dumps({"errors": [ENTRY | {"operations": []}]}), "must name the instructions"),
        (
            json.dumps({"errors": [ENTRY | {"operations": ["reset"], "gate_qubits": [[0, 1]]}]}),
            "one qubit",
        ),
    ],
)
def test_a_file_that_is_no_model_is_refused(tmp_path, text, cause):
    (path := tmp_path / "model.json").write_text(text)
    with pytest.raises(simulator.InputError, match=cause):
        simulator.sample(simulator.loads("qubit q;"), noise=path)


def paulis(**chances):
    return noise.pauli_error(
        [*chances.items(), ("I" * len(min(chances)), 1 - sum(chances.values()))]
    )


@pytest.mark.parametrize(
    ("pragma", "channel", "qubits"),
    [
        ("bit_flip(0.1) q[1]", paulis(X=0.1), [1]),
        ("phase_flip (1e-1) q[0]", paulis(Z=0.1), [0]),
        ("pauli_channel(0.1, 0.2, 0.3) q[0]", paulis(X=0.1, Y=0.2, Z=0.3), [0]),
        ("depolarizing(0.3) q[0]", noise.depolarizing_error(0.4, 1), [0]),
        ("two_qubit_depolarizing(0.15) q[0], q[1]", noise.depolarizing_error(0.16, 2), [0, 1]),
        ("two_qubit_dephasing(0.3) q", paulis(IZ=0.1, ZI=0.1, ZZ=0.1), [0, 1]),
        ("amplitude_damping(0.3) q", DAMPING.tensor(DAMPING), [0, 1]),
        (
            "generalized_amplitude_damping(0.3, 0.8) q[1]",
            noise.amplitude_damping_error(0.3, 0.2),
            [1],
        ),
        ("phase_damping(0.3) q[0] // T2", noise.phase_damping_error(0.3), [0]),
        ("kraus([[0.6, 0], [0, 0.6]], [[0, -0.8im], [0.8im, 0]]) q[0]", paulis(Y=0.64), [0]),
        ("kraus([[1,0,0,0],[0,1,0,0],[0,0,0,1],[0,0,1,0]]) q[0], q[1]", CXGate(), [0, 1]),
    ],
)
def test_brakets_pragmas_are_their_channels(pragma, channel, qubits):
    text = f"{qasm3.dumps(tilted(2))}#pragma braket noise {pragma}\nid q[0];"
    assert_leaves(DensityMatrix(tilted(2)).evolve(SuperOp(channel), qubits), simulator.loads(text))


@pytest.mark.parametrize(
    ("pragma", "cause"),
    [
        ("bit_flip(1.1) q[0]", "from 0 to 1"),
        ("pauli_channel(0.5, 0.5, 0.5) q[0]", "add up to 1.5"),
        ("bit_flip(p) q[0]", "p is not"),
        ("bit_flip(0.1, 0.2) q[0]", "takes 1 number"),
        ("bit_flip(0.1)", "needs its qubits"),
        ("bit_flip q[0]", "is written like"),
        ("leakage(0.1) q[0]", "no noise leakage"),
        ("two_qubit_dephasing(0.1) q[0]", "is for 2 qubits"),
        ("two_qubit_dephasing(0.1) q[0], q[0]", "same qubit twice"),
        ("kraus([[1, 0], [0, 0.5]]) q[0]", "not trace-preserving"),
    ],
)
def test_a_bad_noise_pragma_is_refused(pragma, cause):
    assert_refused(f"qubit[2] q;\n#pragma braket noise {pragma}\nx q[0];", 2, cause)
