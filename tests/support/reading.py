"""What the tests of the front ends ask of a circuit."""

import numpy as np
import pytest

import simulator
from simulator.circuit.events import Finish, Read

V2 = 'OPENQASM 2.0; include "qelib1.inc"; '
V3 = 'OPENQASM 3.0; include "stdgates.inc"; '


def _circuit(source):
    return simulator.loads(source) if isinstance(source, str | bytes) else source


def counts(source, shots=16, **inputs):
    circuit = _circuit(source)
    return simulator.run(circuit, inputs=inputs, shots=shots, seed=1, backend="cpu").counts


def only_key(source, **inputs):
    (key,) = counts(source, **inputs)
    return key


def dense_state(qubits):
    amplitudes = np.random.default_rng(qubits).normal(size=(1 << qubits, 2)) @ [1, 1j]
    return amplitudes / np.linalg.norm(amplitudes)


def evolved(source, **inputs):
    """The state that the circuit makes of `dense_state`."""
    circuit = _circuit(source)
    start = dense_state(circuit.qubits)
    result = simulator.run(circuit, inputs=inputs, shots=0, initial_state=start, backend="cpu")
    return result.state.gather()


def assert_acts_as(source, oracle, **inputs):
    """`oracle` is a matrix, or anything else that Qiskit can evolve a state by."""
    from qiskit.quantum_info import Statevector

    found = evolved(source, **inputs)
    expected = Statevector(dense_state(len(found).bit_length() - 1)).evolve(oracle).data
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-11)


def events(source, outcome=0, **inputs):
    """The requests along the path on which every collapse has the one outcome."""
    cursor = _circuit(source).start(inputs)
    found = [cursor.advance()]
    while not isinstance(found[-1], Finish):
        if isinstance(found[-1], Read):
            cursor.answer(dict.fromkeys(found.pop().serials, outcome), 0)
        found.append(cursor.advance())
    return found


def assert_refused(text, line, reason):
    with pytest.raises(simulator.InputError) as refusal:
        simulator.loads(text)
    assert str(refusal.value).startswith(f"<text>:{line}: ")
    assert reason in str(refusal.value)


def all_alive(qubits):
    """OpenQASM in which each qubit depends on all the others, so that none can be spared."""
    return (
        f"qubit[{qubits}] q; ry(0.3) q; for int i in [1:{qubits - 1}] cx q[i - 1], q[i]; "
        f"rx(0.4) q; for int i in [{qubits - 1}:-1:1] cx q[i], q[i - 1]; ry(0.5) q; "
        f"for int i in [1:{qubits - 1}] cx q[i - 1], q[i]; rx(0.6) q; "
        f"for int i in [{qubits - 1}:-1:1] cx q[i], q[i - 1]; ry(0.7) q;"
    )
