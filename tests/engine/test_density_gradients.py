"""Gradients from the backward sweep of a density matrix, against differences of Qiskit's values."""

import numpy as np
import pytest
from qiskit.circuit.library import CRXGate, CXGate, HGate, RYGate, RZZGate
from qiskit.quantum_info import DensityMatrix, Kraus, SparsePauliOp

import simulator
from simulator.engine.machine.machine import Machine
from simulator.engine.representations.density import adjoint

DAMPING = Kraus([[[1, 0], [0, 0.8**0.5]], [[0, 0.2**0.5], [0, 0]]])
OBSERVABLE = SparsePauliOp(["IZX", "YIZ"], [1, 0.5])
GATES = {"ry": RYGate, "crx": CRXGate, "rzz": RZZGate}


def operations(layers):
    """Yield names, qubits and the places of angles. Every fourth angle is used twice."""
    for layer in range(layers):
        a, b, c = (np.arange(3) + layer) % 3
        yield from [("ry", [a], 3 * layer), ("h", [b], None), ("damp", [a], None)]
        yield from [("crx", [a, b], 3 * layer + 1), ("cx", [b, c], None), ("damp", [c], None)]
        yield from [("rzz", [a, c], 3 * layer + 2), ("ry", [b], 3 * layer // 4 * 4)]


def circuit_of(layers):
    lines = [f"input array[float, {3 * layers}] w; qubit[3] q;"]
    for name, qubits, place in operations(layers):
        operands = ", ".join(f"q[{qubit}]" for qubit in qubits)
        if name == "damp":
            lines.append(f"#pragma braket noise amplitude_damping(0.2) {operands}")
        else:
            lines.append(f"{name}{'' if place is None else f'(w[{place}])'} {operands};")
    return simulator.loads("\n".join(lines))


def value_at(angles):
    state, fixed = DensityMatrix.from_label("000"), {"h": HGate(), "cx": CXGate(), "damp": DAMPING}
    for name, qubits, place in operations(len(angles) // 3):
        gate = fixed[name] if place is None else GATES[name](angles[place])
        state = state.evolve(gate, list(map(int, qubits)))
    return state.expectation_value(OBSERVABLE).real


def estimated(rows, backend):
    circuit, inputs = circuit_of(len(rows[0]) // 3), [{"w": row} for row in rows]
    return simulator.estimate(circuit, OBSERVABLE, inputs=inputs, gradient=True, backend=backend)


def check_a_sweep(backend):
    rows = np.random.default_rng(0).normal(size=(2, 15))
    found = estimated(rows, backend)
    slopes = [[(value_at(r + h) - value_at(r - h)) / 2e-5 for h in 1e-5 * np.eye(15)] for r in rows]
    assert found.stats.method == "density_matrix"
    np.testing.assert_allclose(found.values, [*map(value_at, rows)], atol=1e-12)
    np.testing.assert_allclose(found.gradients["w"], slopes, atol=1e-8)


@pytest.mark.parametrize("matrices", [1, 2, 3, 4, 100])
def test_the_gradient_is_the_same_with_room_for_any_number_of_matrices(
    backend_name, monkeypatch, matrices
):
    """With room for one, shift rules take over. With two, there is no checkpoint."""
    fits, sweeps, sweep = Machine.fits, [], adjoint._layers

    def limited(self, bits, rank_bits, batch, copies, is_needed=True):
        most = matrices if is_needed else matrices - 2
        return (bits < 6 or copies <= most) and fits(self, bits, rank_bits, batch, copies)

    monkeypatch.setattr(Machine, "fits", limited)
    monkeypatch.setattr(adjoint, "_layers", lambda steps: sweeps.append(steps) or sweep(steps))
    check_a_sweep(backend_name)
    assert bool(sweeps) == (matrices > 1)


def test_on_four_ranks(check_on_ranks):
    check_on_ranks(4)


def test_the_passes_grow_in_proportion_to_the_angles():
    few, many = (estimated([np.ones(count)], "cpu").stats.passes for count in (30, 120))
    assert 3 * few < many < 4.5 * few
