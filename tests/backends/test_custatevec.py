"""What is particular to the custatevec back end. All tests that take a back end cover it too."""

import sys

import numpy as np
import pytest
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

import simulator
from simulator.backends import custatevec_handles
from simulator.backends.custatevec_gates import shard_operations

BITS, LOCAL_BITS = 6, 4


def evolved(amplitudes, table, targets, controls, values):
    gate = UnitaryGate(np.diag(table) if table.ndim == 1 else table)
    if controls:
        pattern = sum(value << place for place, value in enumerate(values))
        gate = gate.control(len(controls), ctrl_state=pattern, annotated=True)
    return Statevector(amplitudes).evolve(Operator(gate), [*controls, *targets]).data


def random_gate(rng):
    """A table that is diagonal on the rank bits among its targets, and its operands."""
    bits = rng.permutation(BITS).tolist()
    targets, controls = bits[: rng.integers(1, 4)], bits[3 : rng.integers(3, 6)]
    size = 1 << len(targets)
    table = np.exp(1j * rng.uniform(0, 6, size))
    if rng.integers(3):
        known = sum(1 << place for place, bit in enumerate(targets) if bit >= LOCAL_BITS)
        table = np.zeros((size, size), complex)
        for value in {index & known for index in range(size)}:
            block = np.flatnonzero(np.arange(size) & known == value)
            table[np.ix_(block, block)] = random_unitary(len(block), seed=rng).data
    return table, targets, controls, rng.integers(2, size=len(controls)).tolist()


def test_operations_on_each_shard_add_up_to_the_gate_on_the_whole_state():
    rng, start = np.random.default_rng(0), random_statevector(1 << BITS, seed=0).data
    for _ in range(60):
        table, targets, controls, wanted = random_gate(rng)
        mask = sum(1 << bit for bit in controls)
        value = sum(one << bit for bit, one in zip(controls, wanted, strict=True))
        gates, values = [(targets, mask, value, table.ndim == 1, 3)], np.r_[0, 0, 0, table.ravel()]
        shards = start.reshape(-1, 1 << LOCAL_BITS).copy()
        for rank, shard in enumerate(shards):
            for step in shard_operations(gates, values, LOCAL_BITS, rank << LOCAL_BITS):
                shard[:] = evolved(shard, *step)
        expected = evolved(start, table, targets, controls, wanted)
        assert np.linalg.norm(shards.ravel() - expected) < 1e-12


def compare_a_large_state_with_the_cpus():
    text = "qubit[23] q; ry(0.7) q; for int i in [0:21] cx q[i], q[i + 1]; rx(0.4) q;"
    circuit = simulator.loads(text)
    ours, theirs = (simulator.run(circuit, backend=name) for name in ("cpu", "custatevec"))
    assert theirs.stats.exchanges >= theirs.stats.ranks - 1
    assert np.linalg.norm(ours.state.gather() - theirs.state.gather()) < 1e-10


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("backend_name", ["custatevec"], indirect=True)
def test_shards_in_the_librarys_own_memory_are_right(on_ranks, backend_name, ranks):
    on_ranks(ranks, compare_a_large_state_with_the_cpus)


def test_without_the_library_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuquantum.bindings", None)
    with pytest.raises(simulator.MachineError, match="cuquantum extra"):
        custatevec_handles._library.__wrapped__()
