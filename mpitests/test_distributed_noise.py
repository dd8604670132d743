"""Noise on all ranks, against values that are known in closed form."""

import numpy as np
import pytest

import simulator

from .states import TOLERANCE

DECAY = 0.2


def damped_cat(qubits):
    """(|0...0> + |1...1>) / sqrt(2), whose first and last qubits then decay."""
    lines = [f"qubit[{qubits}] q; h q[0];", *(f"cx q[0], q[{i}];" for i in range(1, qubits))]
    lines.append(f"#pragma braket noise amplitude_damping({DECAY}) q[0], q[{qubits - 1}]")
    return simulator.loads("\n".join(lines))


def words(qubits):
    return [" ".join(f"X{qubit}" for qubit in range(qubits)), f"Z{qubits - 1}", "Z0 Z1"]


EXPECTED = [1 - DECAY, DECAY, 1 - DECAY]


def test_a_density_matrix_is_split_over_the_ranks(route, rank_bits):
    qubits = 10 + rank_bits // 2
    found = simulator.estimate(damped_cat(qubits), words(qubits), **route._asdict())
    assert found.values == pytest.approx(EXPECTED, abs=TOLERANCE[route.precision])
    assert found.stats.method == "density_matrix"
    assert found.stats.shard_bytes << rank_bits in (8 << 2 * qubits, 16 << 2 * qubits)


def test_ranks_share_out_trajectories(setup, world):
    options = {"trajectories": 2000, "seed": 1, **setup._asdict()}
    found = simulator.estimate(damped_cat(6), words(6), **options)
    assert (np.abs(found.values - EXPECTED) < 5 * found.errors).all()
    assert world.gather_all(found.values.tolist()) == [found.values.tolist()] * world.size
