"""A fault that shows only while a sweep runs is reported with its row."""

import numpy as np
import pytest

import simulator
from simulator.errors import InputError

HEAD = "input float a; input int k; qubit[3] q; bit[2] c; "
MEASURED = "ry(a) q[0]; c[0] = measure q[0]; "
GOOD = [{"a": 1 + n / 2000, "k": 1 + n % 2} for n in range(1100)]
# Each with a value of k that it cannot take, and the fault.
BODIES = {
    "a qubit": (MEASURED + "if (c[0]) x q[k];", 7, "index"),
    "an angle": (MEASURED + "if (c[0]) ry(1.0 / k) q[1];", 0, "division by zero"),
    "an early angle": ("ry(1.0 / k) q[1];" + MEASURED + "if (c[0]) x q[2];", 0, "division by zero"),
    "a repeated qubit": (MEASURED + "if (c[0]) cx q[0], q[k];", 0, "twice|distinct|different"),
}


def assert_named(name, row, rows, call, **options):
    body, value, fault = BODIES[name]
    inputs = [*GOOD[:row], GOOD[row] | {"k": value}, *GOOD[row + 1 : rows]]
    circuit = simulator.loads(HEAD + body + "c[1] = measure q[1];")
    with pytest.raises(InputError, match=rf"^in row {row} of the inputs: <text>:1: .*({fault})"):
        call(circuit, inputs=inputs, seed=1, **options)


def exact(circuit, **options):
    return simulator.estimate(circuit, "Z1", **options)


@pytest.mark.parametrize("name", BODIES)
@pytest.mark.parametrize("call", [simulator.sample, exact])
@pytest.mark.parametrize("noise", [None, simulator.Noise(0.01)])
def test_the_row_of_a_dynamic_circuit_is_named(name, call, noise):
    assert_named(name, 3, 5, call, noise=noise)


def test_a_row_in_a_later_batch_keeps_its_number():
    assert_named("an angle", 1090, 1100, exact)


def test_a_row_whose_paths_never_meet_the_fault_is_not_blamed():
    circuit = simulator.loads(HEAD + BODIES["a qubit"][0])
    with pytest.raises(InputError, match="in row 2 "):
        simulator.sample(circuit, inputs=[{"a": a, "k": 7} for a in (0, 0, np.pi, 0)])


def test_a_single_run_has_no_row():
    with pytest.raises(InputError, match=r"^<text>:1: "):
        simulator.run(simulator.loads(HEAD + BODIES["a qubit"][0]), inputs={"a": 2, "k": 7})


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_the_row_of_an_endless_evolution_is_named(is_dynamic):
    qiskit = pytest.importorskip("qiskit")
    from qiskit.circuit.library import PauliEvolutionGate
    from qiskit.quantum_info import SparsePauliOp
    from qiskit.synthesis import MatrixExponential

    circuit = qiskit.QuantumCircuit(6, 1)
    if is_dynamic:
        circuit.h(0)
        circuit.measure(0, 0)
        with circuit.if_test((0, 1)):
            circuit.x(1)
    time, terms = qiskit.circuit.Parameter("t"), SparsePauliOp(["X" * 6, "IIIIIZ", "ZIIIII"])
    circuit.append(PauliEvolutionGate(terms, time, synthesis=MatrixExponential()), range(6))
    with pytest.raises(InputError, match=r"in row 1 .* evolution's time"):
        exact(circuit, inputs=[{"t": t} for t in (0.5, 1e9, 2)])


def check_every_rank_names_the_row(backend):
    for row in (0, 5, 11):
        assert_named("a qubit", row, 12, simulator.sample, backend=backend)
        assert_named("an angle", row, 12, exact, backend=backend)


def test_on_two_ranks(check_on_ranks):
    check_on_ranks(2)
