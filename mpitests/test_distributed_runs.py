"""Whole runs through the public interface."""

import numpy as np
import pytest

import simulator

from .states import TOLERANCE


def program(qubits, *statements):
    head = f'OPENQASM 2.0; include "qelib1.inc"; qreg q[{qubits}]; creg c[{qubits}];'
    return simulator.loads("\n".join([head, *statements]))


def cat(qubits, angle):
    """cos(angle) |0...0> + sin(angle) |1...1>"""
    ladder = (f"cx q[{i}], q[{i + 1}];" for i in range(qubits - 1))
    return program(qubits, f"ry({2 * angle}) q[0];", *ladder, "measure q -> c;")


def assert_same_everywhere(world, value):
    assert world.gather_all(value) == [value] * world.size


def test_every_rank_gets_the_whole_result_of_a_run(route, world, rank_bits):
    qubits, shots = 8 + rank_bits, 4000
    with simulator.run(cat(qubits, 0.5), shots=shots, seed=1, **route._asdict()) as result:
        ends = result.state.amplitudes([0, 2**qubits - 1])
        value = result.state.expval(" ".join(f"X{qubit}" for qubit in range(qubits)))
    assert_same_everywhere(world, result.counts)
    tolerance, stats = TOLERANCE[route.precision], result.stats
    assert ends == pytest.approx([np.cos(0.5), np.sin(0.5)], abs=tolerance)
    assert value == pytest.approx(np.sin(1), abs=tolerance)
    assert result.counts["0" * qubits] + result.counts["1" * qubits] == shots
    assert result.counts["1" * qubits] == pytest.approx(shots * np.sin(0.5) ** 2, abs=140)
    assert (stats.ranks, stats.active_ranks) == (world.size, 1 << rank_bits)
    assert stats.shard_bytes == 256 * ends.itemsize


def test_unseeded_measurements_in_mid_circuit_agree_on_all_ranks(setup, world, rank_bits):
    qubits = 5 + rank_bits
    circuit = program(qubits, "h q;", "measure q -> c;", "x q;")
    with simulator.run(circuit, shots=0, **setup._asdict()) as result:
        whole = result.state.gather()
    assert_same_everywhere(world, (result.stats.seed, whole.tolist()))
    assert sorted(abs(whole))[-2:] == pytest.approx([0, 1], abs=TOLERANCE[setup.precision])


@pytest.mark.parametrize("seed", [0, 2**31, 2**63])
def test_a_seed_repeats_a_run_on_all_ranks(setup, world, rank_bits, seed):
    circuit = program(6 + rank_bits, "h q;", "measure q -> c;")
    first, again, other = (
        simulator.run(circuit, shots=50, seed=given, **setup._asdict()).samples.tolist()
        for given in (seed, seed, seed + 1)
    )
    assert_same_everywhere(world, first)
    assert first == again != other


def test_two_communicators_run_different_circuits_at_once(several_ranks, setup, world):
    for cut in sorted({1, world.size // 2, world.size * 3 // 4}):
        angle = 0.3 if world.rank < cut else 0.9
        comm = world.comm.Split(world.rank < cut)
        with simulator.run(cat(9, angle), shots=0, comm=comm, **setup._asdict()) as result:
            found, ranks = result.state.probabilities([8]), comm.size
        comm.Free()
        assert result.stats.ranks == ranks
        assert found[1] == pytest.approx(np.sin(angle) ** 2, abs=TOLERANCE[setup.precision])


def test_ranks_that_are_given_different_circuits_are_all_refused(several_ranks, world):
    with pytest.raises(simulator.InputError, match="different circuits"):
        simulator.run(cat(6, 0.1 * (world.rank == world.size - 1)), backend="cpu")
