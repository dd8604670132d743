"""What users get from Clifford frames with no option set, on circuits that no state could hold."""

import math
import pickle

import numpy as np
import pytest

import simulator
from simulator import InputError, OutOfMemoryError
from tests.support.reading import all_alive


def ghz(qubits, middle=""):
    return f"qubit[{qubits}] q;\nh q[0];\nfor int i in [1:{qubits - 1}] cx q[0], q[i];\n{middle}"


def scrambled(qubits, middle):
    """Clifford gates that join all qubits, something between, and those gates undone."""
    rng = np.random.default_rng(0)
    pairs = (rng.permutation(qubits)[:2] for _ in range(6 * qubits))
    gates = [g for a, b in pairs for g in (f"h q[{a}];", f"s q[{b}];", f"cx q[{a}], q[{b}];")]
    return "\n".join([f"qubit[{qubits}] q;", *gates, middle, *(f"inv @ {g}" for g in gates[::-1])])


def all_x(qubits):
    return " ".join(f"X{qubit}" for qubit in range(qubits))


def test_two_thousand_qubits_are_sampled(backend_name):
    result = simulator.sample(simulator.loads(ghz(2000)), shots=400, seed=1, backend=backend_name)
    assert (result.stats.representation, result.stats.simulated_amplitudes) == ("frame", 1)
    assert result.counts.keys() == {"0" * 2000, "1" * 2000} and min(result.counts.values()) > 150
    assert pickle.loads(pickle.dumps(result)).counts == result.counts


def test_a_long_record_keeps_each_flip_from_its_round_on(backend_name):
    flips = "x q[1];\n#pragma braket noise bit_flip(0.001) q[2]\n"
    rounds = (f"{flips} c[{first}:{first + 2}] = measure q;" for first in range(0, 2100, 3))
    text = "qubit[3] q; bit[2100] c; h q[0];" + "".join(rounds)
    # Left to itself, cuStateVec keeps a dense state that fits.
    representation = "frame" if backend_name == "custatevec" else "auto"
    options = {"backend": backend_name, "representation": representation}
    result = simulator.sample(simulator.loads(text), shots=1000, seed=1, **options)
    changes = np.diff(result.samples.reshape(1000, 700, 3), axis=1) != 0
    assert result.stats.representation == "frame" and 450 < result.samples[:, -3].sum() < 550
    assert changes.mean(axis=(0, 1)) == pytest.approx([0, 1, 0.001], rel=0.15)


def test_each_row_of_a_sweep_is_planned_by_its_own_values(backend_name):
    circuit = simulator.loads("input float a;" + scrambled(70, "rz(a) q[3];"))
    angles = [0, 1.0, math.pi, 2.0]
    rows = simulator.sample(
        circuit, inputs=[{"a": a} for a in angles], shots=4000, seed=1, backend=backend_name
    )
    moved = [row.samples.any(axis=1).mean() for row in rows]
    assert moved == pytest.approx(np.sin(np.divide(angles, 2)) ** 2, abs=0.04)
    assert (moved[0], moved[2]) == (0, 1)


def test_many_shots_of_one_wide_state_share_it(backend_name):
    middle = " ".join(f"rz(0.2) q[{q}]; rx(0.2) q[{q}];" for q in range(9))
    result = simulator.sample(
        simulator.loads(scrambled(70, middle)), shots=200_000, seed=1, backend=backend_name
    )
    # A GPU is quick enough to take each shot by itself, on fewer qubits.
    assert result.stats.simulated_qubits == (18 if backend_name == "cpu" else 12)
    assert result.counts["0" * 70] / 200_000 == pytest.approx(math.cos(0.1) ** 36, abs=0.005)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_values_and_gradients_are_exact(backend_name, noise):
    errors = "\n".join(
        f"#pragma braket noise phase_flip({noise}) q[{q}]" for q in range(5) if noise
    )
    middle = f"rz(100 * a) q[1:3]; rz(2 * b) q[7];\n{errors}"
    circuit = simulator.loads("input float a; input float b;" + ghz(300, middle))
    inputs = [{"a": 0.001, "b": 0.2}, {"a": 0, "b": 0}]
    found = simulator.estimate(
        circuit, [all_x(300), "Z0 Z299", "X0"], inputs=inputs, gradient=True, backend=backend_name
    )
    kept, angles = (1 - 2 * noise) ** 5, np.array([0.7, 0])
    assert found.stats.representation == "frame"
    assert found.values == pytest.approx(
        np.array([kept * np.cos(angles), [1, 1], [0, 0]]).T, abs=1e-12
    )
    assert found.gradients["a"][:, 0] == pytest.approx(-300 * kept * np.sin(angles), abs=1e-9)
    assert found.gradients["b"][:, 0] == pytest.approx(-2 * kept * np.sin(angles), abs=1e-10)


@pytest.mark.parametrize("how", [{"trajectories": 4000}, {"shots": 4000}])
def test_estimates_under_noise_have_their_errors(backend_name, how):
    circuit = simulator.loads(ghz(90, "t q[4];\n#pragma braket noise phase_flip(0.2) q[9]"))
    found = simulator.estimate(circuit, all_x(90), seed=1, backend=backend_name, **how)
    assert found.stats.representation == "frame" and 0.005 < found.errors < 0.02
    assert abs(found.values - 0.6 * math.sqrt(0.5)) < 5 * found.errors


def teleported(hops):
    """Teleport a rotated qubit down a line, with all corrections at the end."""
    lines = [f"qubit[{2 * hops + 1}] q; bit[{hops}] x; bit[{hops}] z; ry(0.8) q[0];"]
    for hop in range(hops):
        a, b, c = (f"q[{2 * hop + n}]" for n in range(3))
        lines.append(f"h {b}; cx {b}, {c}; cx {a}, {b}; h {a};")
        lines.append(f"z[{hop}] = measure {a}; x[{hop}] = measure {b};")
    for name in "xz":
        lines.append(
            f"if ({' ^ '.join(f'{name}[{n}]' for n in range(hops))}) {name} q[{2 * hops}];"
        )
    return "\n".join(lines)


def test_feed_forward_may_read_a_parity_of_any_length():
    found = simulator.estimate(simulator.loads(teleported(40)), ["Z80", "X80"])
    assert found.values == pytest.approx([math.cos(0.8), math.sin(0.8)], abs=1e-12)
    result = simulator.sample(
        simulator.loads(teleported(40) + "bit c = measure q[80];"), shots=4000, seed=1
    )
    assert result.stats.representation == "frame"
    assert result.samples[:, 80].mean() == pytest.approx(math.sin(0.4) ** 2, abs=0.03)


@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("if (c == 5) x t;", lambda c: c == 5),
        ("if (c != 0) x t;", lambda c: c != 0),
        ("if (c > 9) z t; else x t;", lambda c: c <= 9),
        ("if (popcount(c) >= 2) { h t; z t; h t; }", lambda c: c.bit_count() >= 2),
        (
            "if (c[0]) { if (!c[3]) x t; } else if (c[1]) u(pi, 0, pi) t;",
            lambda c: not c & 8 if c & 1 else c & 2 > 0,
        ),
        (
            "switch (uint[4](c)) { case 1, 7 { x t; } case 2 { z t; } default { y t; } }",
            lambda c: c != 2,
        ),
        (
            "int n = 0; for int i in [0:3] { if (c[i]) n += i; } if (n == 3) x t;",
            lambda c: c >> 1 in (3, 4),
        ),
        ('bit[4] d = c ^ "0110"; d[0] = d[1] & d[2]; if (d[0]) x t;', lambda c: not c & 6),
        ("bit p = 0; for int i in [0:3] p ^= c[i]; if (p) x t;", lambda c: c.bit_count() % 2),
    ],
)
def test_any_function_of_outcomes_may_decide_a_pauli_gate(backend_name, code, function):
    text = f"qubit[4] q; qubit t; bit[4] c; bit r; h q; c = measure q; {code} r = measure t;"
    options = {"shots": 300, "seed": 1, "backend": backend_name}
    result = simulator.sample(simulator.loads(text), representation="frame", **options)
    values = (result.samples[:, :4] @ [1, 2, 4, 8]).tolist()
    assert result.samples[:, 4].tolist() == [*map(function, values)]
    dense = simulator.sample(simulator.loads(text), representation="dense", **options)
    assert result.counts.keys() == dense.counts.keys() and len(result.counts) == 16


def test_a_wide_register_is_compared_without_a_table():
    text = "qubit[40] q; qubit t; bit[40] c; bit r; x q[3]; h q[39]; c = measure q;"
    result = simulator.sample(
        simulator.loads(text + "if (c == 8) x t; r = measure t;"), shots=99, representation="frame"
    )
    assert (result.samples[:, 40] == 1 - result.samples[:, 39]).all() and len(result.counts) == 2


def test_the_noise_of_a_conditional_gate_comes_only_with_it():
    text = (
        "qubit[2] q; bit[2] c; h q[0]; c[0] = measure q[0]; if (c[0]) z q[1]; c[1] = measure q[1];"
    )
    counts = [
        simulator.sample(
            simulator.loads(text),
            shots=20_000,
            seed=1,
            noise=simulator.Noise(0.3),
            representation=own,
        ).counts
        for own in ("frame", "dense")
    ]
    assert counts[0].keys() == {"00", "01", "11"} and counts[0] == pytest.approx(counts[1], abs=450)


@pytest.mark.parametrize(
    ("middle", "reason"),
    [
        ("#pragma braket noise amplitude_damping(0.1) q[1]", "no mixture of Pauli errors"),
        ("bit c = measure q[0]; if (c) t q[1];", r"gates \(t\) that are no Pauli word"),
        ("bit c = measure q[0]; if (c) reset q[1];", "whether it measures, resets"),
        (
            "bit c = measure q[0]; while (c) { h q[0]; c = measure q[0]; }",
            "whether it measures, resets",
        ),
        ("bit c = measure q[0]; rz(0.1 * int(c)) q[1];", "decides an angle"),
    ],
)
def test_what_has_no_frame_runs_dense_or_is_refused_with_its_place(middle, reason):
    circuit = simulator.loads(ghz(3, f"{middle}\nh q; bit[3] d = measure q;"))
    with pytest.raises(InputError, match=rf"Clifford frame, because .*{reason}.*<text>:4"):
        simulator.sample(circuit, representation="frame")
    assert simulator.sample(circuit).stats.representation == "dense"


def test_a_refusal_for_memory_says_what_prevented_a_frame():
    circuit = simulator.loads(scrambled(60, "#pragma braket noise amplitude_damping(0.1) q[1]"))
    with pytest.raises(
        OutOfMemoryError, match=r"no Clifford frame, because .*is noise.*<text>:1082"
    ):
        simulator.sample(circuit)


def test_a_frame_too_large_is_refused_with_its_own_size():
    middle = " ".join(f"rz(0.2) q[{q}]; rx(0.2) q[{q}];" for q in range(22))
    text = scrambled(90, middle) + "h q;"
    with pytest.raises(OutOfMemoryError, match=r"Clifford frame leaves 4. qubits active.*At most"):
        simulator.sample(simulator.loads(text))


def test_run_takes_a_frame_only_if_no_state_fits():
    assert simulator.run(simulator.loads(ghz(22))).stats.representation == "dense"
    result = simulator.run(simulator.loads(ghz(50)))
    assert result.counts.keys() == {"0" * 50, "1" * 50}
    with pytest.raises(InputError, match="no state of 50 qubits fits"):
        _ = result.state
    with pytest.raises(OutOfMemoryError):
        simulator.run(simulator.loads(ghz(50)), shots=0)


@pytest.mark.parametrize("shots", [0, 1])
@pytest.mark.parametrize(
    "text", ["qubit q;", "qubit[70] q; h q; reset q[0]; bit c = measure q[0];"]
)
def test_a_frame_takes_circuits_with_nothing_to_draw_and_no_shots(text, shots):
    result = simulator.sample(simulator.loads(text), shots=shots, representation="frame")
    assert result.samples.shape == (shots, 1) and result.counts == ({"0": 1} if shots else {})


def test_evolve_refuses_a_frame():
    with pytest.raises(InputError, match="cannot run in a Clifford frame"):
        simulator.evolve("X0 + Z0", 1.0, representation="frame")


def test_a_circuit_that_gains_nothing_stays_dense():
    assert simulator.sample(simulator.loads(all_alive(21))).stats.representation == "dense"


def test_the_rotations_of_an_optimised_trotter_circuit_are_found():
    qiskit = pytest.importorskip("qiskit")
    from qiskit.circuit.library import PauliEvolutionGate
    from qiskit.quantum_info import SparsePauliOp, Statevector

    rng, circuit = np.random.default_rng(0), qiskit.QuantumCircuit(10)
    terms = [("".join(rng.choice([*"IXYZ"], 10)), rng.uniform(0.1, 0.3)) for _ in range(8)]
    circuit.append(PauliEvolutionGate(SparsePauliOp.from_list(terms * 2), 1.0), range(10))
    circuit = qiskit.transpile(
        circuit, basis_gates=["rz", "sx", "cx"], optimization_level=3, seed_transpiler=1
    )
    operator = SparsePauliOp.from_list([*terms, ("Z" * 10, 1)])
    found = simulator.estimate(circuit, operator, representation="frame")
    assert found.values == pytest.approx(
        Statevector(circuit).expectation_value(operator).real, abs=1e-10
    )
    assert found.stats.simulated_qubits <= 8


def test_qiskit_takes_a_frame():
    qiskit = pytest.importorskip("qiskit")
    from qiskit.quantum_info import SparsePauliOp

    from simulator.qiskit import EstimatorV2, SimulatorBackend

    circuit = qiskit.QuantumCircuit(120)
    circuit.h(0)
    circuit.cx(0, range(1, 120))
    circuit.t(5)
    circuit = qiskit.transpile(circuit, basis_gates=["rz", "sx", "cz"], optimization_level=1)
    (found,) = EstimatorV2().run([(circuit, SparsePauliOp("X" * 120))]).result()
    assert found.data.evs == pytest.approx(math.sqrt(0.5), abs=1e-12)
    result = SimulatorBackend().run(circuit.measure_all(inplace=False)).result()
    assert result.get_counts().keys() == {"0" * 120, "1" * 120}
    assert result.results[0].metadata["representation"] == "frame"


def test_cirq_takes_a_frame():
    cirq = pytest.importorskip("cirq")
    from simulator.cirq import Simulator

    first, *rest = line = cirq.LineQubit.range(120)
    circuit = cirq.Circuit(cirq.H(first), (cirq.CX(first, own) for own in rest), cirq.T(rest[3]))
    everyones = cirq.PauliString(dict.fromkeys(line, cirq.X))
    assert Simulator().simulate_expectation_values(circuit, everyones) == pytest.approx([0.5**0.5])
    circuit += cirq.measure(*rest, key="m"), cirq.X(first).with_classical_controls("m")
    found = Simulator(seed=1).run(circuit + cirq.measure(first, key="r"), repetitions=99)
    assert not found.measurements["r"].any() and 20 < found.measurements["m"][:, 7].sum() < 80


def test_pennylane_takes_a_frame():
    qml = pytest.importorskip("pennylane")
    device = qml.device("simulator.qubit", wires=120, seed=1)

    def prepare(angle):
        qml.RY(np.pi / 2, 0)
        for wire in range(1, 120):
            qml.CNOT([0, wire])
        qml.RZ(angle, 5)

    @qml.qnode(device)
    def value(angle):
        prepare(angle)
        return qml.expval(qml.prod(*map(qml.X, range(120))))

    @qml.qnode(device)
    def others():
        prepare(0.3)
        hermitian = qml.Hermitian(np.diag([3.0, 0, 0, 1]), [4, 99])
        return qml.probs([0, 119]), qml.var(qml.Z(3) + qml.Z(77)), qml.expval(hermitian)

    @qml.qnode(device, shots=400)
    def kept():
        prepare(0.3)
        qml.measure(0, postselect=1)
        return qml.sample(wires=range(1, 120))

    assert qml.grad(value)(qml.numpy.array(0.3)) == pytest.approx(-math.sin(0.3), abs=1e-12)
    assert np.hstack(others()) == pytest.approx([0.5, 0, 0, 0.5, 4, 2], abs=1e-12)
    assert 150 < len(samples := kept()) < 250 and samples.all()
