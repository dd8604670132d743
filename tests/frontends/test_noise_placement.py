"""Errors go where Aer puts them, for Qiskit's gates under each modifier.

Every gate that Aer knows has a unitary error of its own, so one trajectory shows which have acted.
"""

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit.circuit import Gate, library
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary
from qiskit_aer import AerSimulator, noise

import simulator
from simulator.qiskit import SimulatorBackend

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

STANDARD = library.get_standard_gate_name_mapping()
NATIVE = {
    name
    for name in AerSimulator(method="statevector").operation_names
    if name in STANDARD or name.startswith(("mc", "cu"))
} - {"measure", "delay"} | {"pauli", "unitary", "diagonal", "multiplexer", "initialize"}
GATES = {
    name: gate.base_class(*(0.4 + n for n in range(len(gate.params))))
    for name, gate in STANDARD.items()
    if isinstance(gate, Gate) and gate.num_qubits
} | {
    "mcx": library.MCXGate(3),
    "c4x": library.C4XGate(),
    "mcx_gray": library.MCXGrayCode(3),
    "mcphase": library.MCPhaseGate(0.3, 2),
    "mcu1": library.MCU1Gate(0.3, 2),
    "pauli": library.PauliGate("XYZ"),
    "unitary": library.UnitaryGate(random_unitary(4, seed=1)),
    "diagonal": library.DiagonalGate([1, 1j, -1, 1]),
    "multiplexer": library.UCGate([random_unitary(2, seed=seed).data for seed in (1, 2)]),
}
MODIFIERS = {
    "none": lambda gate: gate,
    "inverse": lambda gate: gate.inverse(),
    "control": lambda gate: gate.control(1, annotated=False),
    "open control": lambda gate: gate.control(1, ctrl_state=0, annotated=False),
    "mixed controls": lambda gate: gate.control(2, ctrl_state=1, annotated=False),
    "power": lambda gate: gate.power(2),
}
STDGATES = """p(1) x y z h s sdg t tdg sx rx(1) ry(1) rz(1) cx cy cz cp(1) crx(1) cry(1) crz(1)
    ch swap ccx cswap cu(1,2,3,4) CX phase(1) cphase(1) u1(1) u2(1,2) u3(1,2,3) U(1,2,3)"""
KEYWORDS = {"": 0, "inv @": 0, "pow(2) @": 0, "pow(-1) @": 0, "ctrl @": 1, "negctrl @": 1}
KEYWORDS |= {"ctrl @ inv @": 1, "inv @ ctrl @": 1, "ctrl @ pow(2) @": 1, "pow(2) @ ctrl @": 1}
KEYWORDS |= {"ctrl @ negctrl @": 2}


def model_for(names, widths=()):
    model = noise.NoiseModel()
    for seed, name in enumerate(sorted(names)):
        width = dict(widths).get(name) or getattr(STANDARD.get(name), "num_qubits", 1)
        error = noise.coherent_unitary_error(random_unitary(1 << width, seed=seed))
        model.add_all_qubit_quantum_error(error, name)
    return model


MODEL = model_for({*NATIVE, "XYZ"}, {"cu2": 2})


def after_tilts(operation):
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.initialize(random_statevector(1 << operation.num_qubits, seed=0))
    circuit.append(operation, circuit.qubits[::-1])
    return circuit


def aers_state(circuit, model):
    saving = circuit.copy()
    saving.save_statevector()
    return (
        AerSimulator(method="statevector", noise_model=model)
        .run(saving, shots=1)
        .result()
        .get_statevector()
    )


def assert_same_state(ours, theirs, model, note="", **options):
    found = simulator.run(ours, noise=model, shots=0, backend="cpu", **options).state.gather()
    assert abs(np.vdot(found, aers_state(theirs, model))) == pytest.approx(1, abs=1e-9), note


def runs_in_aer(circuit):
    """Whether Aer knows its gates, and gets them right: it also flips a target of an open cswap."""
    names = {item.name.partition("_o")[0] for item in circuit.data}
    return names <= NATIVE and Statevector(circuit).equiv(aers_state(circuit, None))


@pytest.mark.slow
@pytest.mark.parametrize("modifier", MODIFIERS)
def test_qiskits_gates_take_aers_errors(modifier):
    backends, direct = (
        (
            AerSimulator(method="statevector", noise_model=MODEL),
            SimulatorBackend(noise_model=MODEL),
        ),
        0,
    )
    for name, gate in GATES.items():
        if gate.num_qubits > 3 and "control" in modifier and not name.startswith(("mc", "c4")):
            continue
        ours = theirs = after_tilts(MODIFIERS[modifier](gate))
        direct += (is_direct := runs_in_aer(theirs))
        if not is_direct:
            # Aer's users have to transpile, and the transpiler may pick other gates for us.
            ours = theirs = transpile(theirs, backends[0], optimization_level=0)
            assert {item.name for item in ours.data} <= set(backends[1].operation_names), name
        assert_same_state(ours, theirs, MODEL, name)
    assert direct >= 8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*this controls U")
@pytest.mark.parametrize("keywords", KEYWORDS)
def test_modified_gates_of_openqasm_take_the_errors_of_qiskits_names(keywords):
    compared = 0
    for gate in [*STDGATES.split(), *["id"] * (keywords in ("ctrl @", "negctrl @"))]:
        name = gate.partition("(")[0].lower().replace("phase", "p")
        width = STANDARD[name].num_qubits + KEYWORDS[keywords]
        operands = ", ".join(f"q[{qubit}]" for qubit in range(width))
        text = f'OPENQASM 3; include "stdgates.inc"; qubit[{width}] q; h q; t q;'
        text += f"{keywords} {gate} {operands};"
        theirs, ours = qasm3.loads(text), simulator.loads(text)
        # Qiskit takes the power of a gate with another branch or phase here and there.
        is_same = Statevector(theirs).equiv(simulator.run(ours, shots=0).state.gather())
        if is_same and runs_in_aer(theirs):
            assert_same_state(ours, theirs, MODEL, gate)
            compared += 1
    assert compared >= 6


@pytest.mark.parametrize("line", ["c3x q[0], q[1], q[2], q[3]", "c4x q[4], q[1], q[2], q[3], q[0]"])
def test_qelib1s_wide_gates_are_mcx(line):
    text = f'OPENQASM 2.0; include "qelib1.inc"; qreg q[5]; h q; {line};'
    theirs = qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    assert_same_state(simulator.loads(text), theirs, MODEL)


def test_an_inverse_that_qiskit_defines_takes_the_errors_of_its_body():
    ours, model = after_tilts(library.iSwapGate().inverse()), model_for(["h"])
    assert_same_state(ours, transpile(ours, AerSimulator(), optimization_level=0), model)


def test_a_files_definition_of_a_native_gate_is_not_taken_apart():
    text = 'OPENQASM 3; include "stdgates.inc"; gate rzz(t) a, b { cx a, b; rz(t) b; cx a, b; }'
    text += "qubit[2] q; h q; rzz(0.5) q[0], q[1];"
    assert_same_state(simulator.loads(text), qasm3.loads(text), model_for(["h", "cx", "rz"]))


@pytest.mark.parametrize(
    ("keywords", "spelled"),
    [
        ("inv @", "rz(-0.3) b; cx a, b; sdg a;"),
        ("ctrl @", "ctrl @ s c, a; ccx c, a, b; crz(0.3) c, b;"),
        ("negctrl @ inv @", "x c; crz(-0.3) c, b; ccx c, a, b; ctrl @ sdg c, a; x c;"),
    ],
)
def test_a_modified_definition_takes_the_errors_of_its_modified_body(keywords, spelled):
    start = "qubit a; qubit b; qubit c; h a; h b; h c; gate own a, b { s a; cx a, b; rz(0.3) b; }"
    body = QuantumCircuit(2)
    body.s(0), body.cx(0, 1), body.rz(0.3, 1)
    gate = body.to_gate().inverse(annotated=True) if "inv" in keywords else body.to_gate()
    circuit = QuantumCircuit(3)
    circuit.h(range(3))
    if "ctrl" in keywords:
        gate = gate.control(1, ctrl_state=int("neg" not in keywords), annotated="inv" in keywords)
    circuit.append(gate, [2, 0, 1][-gate.num_qubits :])
    called = simulator.loads(f"{start} {keywords} own {'c, ' * ('ctrl' in keywords)} a, b;")
    expected, *found = (
        simulator.run(one, noise=MODEL, shots=0).state.gather()
        for one in (simulator.loads(start + spelled), called, circuit)
    )
    np.testing.assert_allclose(np.abs(np.conj(found) @ expected), 1, atol=1e-9)


@pytest.mark.parametrize("kind", [library.CXGate, lambda **own: library.CUGate(1, 2, 3, 4, **own)])
def test_a_label_also_names_the_flips_of_an_open_control(kind):
    circuit = after_tilts(kind(label="own", ctrl_state=0))
    assert_same_state(circuit, circuit, model_for(["own", "x"]))


def test_a_labels_wide_error_leaves_the_flips_alone():
    circuit, spelled = (
        after_tilts(library.CXGate(label="own", ctrl_state=0)),
        after_tilts(Operator(np.eye(4)).to_instruction()),
    )
    spelled.x(1), spelled.cx(1, 0, label="own"), spelled.x(1)
    assert_same_state(circuit, spelled, model_for(["own"], {"own": 2}))


@pytest.mark.parametrize("qubits", [[0], [2, 0], [5, 4, 3, 1, 0], range(6)])
@pytest.mark.parametrize("kind", ["vector", "label", "number"])
def test_initialize_takes_aers_errors_at_any_width(qubits, kind):
    given = {
        "vector": random_statevector(1 << len(qubits), seed=2),
        "label": "+1r0-l"[: len(qubits)],
        "number": 1,
    }
    circuit = QuantumCircuit(6)
    circuit.initialize(given[kind], qubits)
    circuit.cx(0, 5)
    assert_same_state(circuit, circuit, MODEL)


def test_a_preparation_after_a_noisy_reset_is_its_gates():
    circuit = QuantumCircuit(2)
    circuit.reset([0, 1])
    circuit.prepare_state(random_statevector(4, seed=1))
    model = model_for(["reset"])
    assert_same_state(
        circuit, transpile(circuit, basis_gates=["u", "cx"], optimization_level=0), model
    )


@pytest.mark.parametrize("width", [2, 5])
def test_uniform_noise_follows_a_preparation_that_is_a_gate_at_any_width(width):
    values = []
    for method in ("prepare_state", "initialize"):
        circuit = QuantumCircuit(width + 1)
        getattr(circuit, method)(np.eye(1 << width)[1], range(width))
        values.append(simulator.estimate(circuit, "Z0", noise=simulator.Noise(0.1, 0.3)).values)
    np.testing.assert_allclose(values, [0.3 * 4**width / (4**width - 1) - 1, -1])


@pytest.mark.parametrize("line", ["ctrl @ id", "negctrl @ x", "ctrl @ inv @ id", "pow(2) @ cx"])
def test_uniform_noise_takes_a_modified_gate_for_one_gate(line):
    circuit = simulator.loads(f"qubit[2] q; {line} q[0], q[1];")
    found = simulator.estimate(circuit, "Z0", noise=simulator.Noise(0.1, 0.3)).values
    assert found == pytest.approx(1 - 0.3 * 16 / 15)


@pytest.mark.parametrize(("later", "value"), [("", -1), ("z q;", 1), ("c[1] = measure q;", 1)])
def test_an_idle_error_after_a_measurement_counts_once_the_qubit_is_used(later, value):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(1), "id")
    circuit = simulator.loads(f"qubit q; bit[2] c; x q; c[0] = measure q; id q; {later}")
    assert simulator.estimate(circuit, "Z0", noise=model).values == pytest.approx(value)
    assert simulator.run(circuit, noise=model, shots=8).counts == {"01": 8}
