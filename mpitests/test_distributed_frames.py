"""Clifford frames, with their shots dealt to the ranks or their active qubits split over them."""

import numpy as np
import pytest

import simulator

from .states import TOLERANCE

QUBITS, ACTIVE = 150, 13
ANGLES = np.linspace(0.4, 1.6, ACTIVE)


def fanned_out(measures):
    """Rotated qubits, a CZ between each two, and copies of them on all the others."""
    lines = [f"OPENQASM 3.0; input float a; qubit[{QUBITS}] q;"]
    lines += [f"ry({angle} + a) q[{qubit}];" for qubit, angle in enumerate(ANGLES)]
    lines += [f"cz q[{qubit - 1}], q[{qubit}];" for qubit in range(1, ACTIVE)]
    lines += [f"cx q[{qubit % ACTIVE}], q[{qubit}];" for qubit in range(ACTIVE, QUBITS)]
    lines += ["#pragma braket noise bit_flip(0.25) q[149]", "bit[150] c = measure q;"] * measures
    return simulator.loads("\n".join(lines))


def test_every_rank_takes_its_share_of_the_shots(setup, world):
    options = {"inputs": {"a": 0}, "seed": 1, "representation": "frame", **setup._asdict()}
    result = simulator.sample(fanned_out(True), shots=20_000, **options)
    differs = result.samples ^ result.samples[:, np.arange(QUBITS) % ACTIVE]
    assert result.stats.active_ranks == world.size and not differs[:, :-1].any()
    assert differs[:, -1].mean() == pytest.approx(0.25, abs=0.02)
    assert result.samples[:, :ACTIVE].mean(axis=0) == pytest.approx(
        np.sin(ANGLES / 2) ** 2, abs=0.02
    )
    assert len({*world.gather_all(result.samples.tobytes())}) == 1


def test_a_value_and_its_gradient_come_from_the_active_qubits(route):
    word = " ".join(f"Z{qubit}" for qubit in range(QUBITS - ACTIVE, QUBITS))
    options = {"gradient": True, "representation": "frame", **route._asdict()}
    found = simulator.estimate(fanned_out(False), word, inputs={"a": -0.3}, **options)
    value, near = np.cos(ANGLES - 0.3).prod(), TOLERANCE[route.precision]
    assert found.stats.simulated_qubits == ACTIVE and found.values == pytest.approx(value, abs=near)
    assert found.gradients["a"] == pytest.approx(-value * np.tan(ANGLES - 0.3).sum(), abs=10 * near)
