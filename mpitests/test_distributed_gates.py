"""Gates and circuits on states that are split between the ranks."""

import itertools
import math

import numpy as np
import pytest

from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.table import GATE_TYPES
from simulator.engine.plans.evolve import evolve
from simulator.engine.representations.dense.probabilities import amplitudes, marginal
from simulator.engine.state.sharded import ShardedState

from . import reference
from .states import assert_close, assert_holds, scrambled, sharded, some_qubits


def random_gate(rng, qubits):
    """A standard gate, a matrix or a diagonal on some of the qubits, at times with controls."""
    free = rng.permutation(qubits).tolist()
    name = str(rng.choice([name for name, kind in GATE_TYPES.items() if kind.qubits <= len(free)]))
    width = GATE_TYPES[name].qubits
    gate = Gate(name, tuple(free[:width]), tuple(rng.uniform(-7, 7, GATE_TYPES[name].params)))
    if 0 < width < 5 and (table := rng.integers(8)) < 2:
        entries = reference.random_unitary(rng, width)
        entries = entries if table else np.exp(1j * np.angle(entries[0]))
        gate = Gate("matrix" if table else "diagonal", gate.qubits, table=entries)
    closed, opened = rng.binomial(2, 0.15, 2)
    controls = tuple(free[width:][: closed + opened])
    return gate._replace(
        controls=controls[:closed], open_controls=controls[closed:], inverse=rng.random() < 0.3
    )


def zero_state(qubits):
    return np.eye(1, 1 << qubits, dtype=complex)


def test_every_gate_is_right_with_each_operand_local_or_global(machine, rng, rank_bits):
    local_bits = 5
    qubits = local_bits + rank_bits
    states = reference.random_states(rng, qubits)
    for name, kind in GATE_TYPES.items():
        for outside in itertools.product((False, True), repeat=kind.qubits):
            if sum(outside) > rank_bits:
                continue
            pools = [rng.permutation(local_bits), rng.permutation(rank_bits) + local_bits]
            local, high = (iter(pool.tolist()) for pool in pools)
            operands = tuple(next(high if is_global else local) for is_global in outside)
            gates = [Gate(name, operands, tuple(rng.uniform(-7, 7, kind.params)))]
            state = sharded(machine, states, range(qubits))
            evolve(state, GateSequence(gates))
            assert_holds(state, reference.evolve(states, gates), gates)


@pytest.mark.parametrize("local_bits", [4, 5, 8])
def test_random_circuits_are_right_on_tiny_shards(route, rng, rank_bits, local_bits):
    machine, qubits = route.open(), local_bits + rank_bits
    first, second = ([random_gate(rng, qubits) for _ in range(30)] for _ in range(2))
    blank = ShardedState(machine, qubits), zero_state(qubits)
    for state, states in (blank, scrambled(machine, rng, qubits, batch=3)):
        for gates in (first, second):
            evolve(state, GateSequence(gates))
        assert_holds(state, reference.evolve(states, first + second))


@pytest.mark.parametrize("manner", ["as-small", "as-huge", "overlapped"])
def test_a_deep_circuit_is_right_on_large_shards(route, rng, rank_bits, manner, monkeypatch):
    """Gates stay within groups of qubits, so each amplitude is a product of small states' ones."""
    machine, qubits = route.open(), 19 + rank_bits
    if manner == "overlapped":
        # Ranks that share a GPU would take turns instead.
        monkeypatch.setattr(machine, "has_shared_gpu", False)
        monkeypatch.setattr(machine, "sharers", [machine.world.rank])
    if manner != "as-small":
        monkeypatch.setattr("simulator.engine.plans.executor._LEAST_OVERLAPPED_BITS", 19)
    groups = np.array_split(rng.permutation(qubits), math.ceil(qubits / 8))
    indices, expected, circuits = rng.integers(1 << qubits, size=5000), 1, []
    for group in groups:
        gates = [Gate("u", (q,), tuple(rng.uniform(1, 2, 3))) for q in range(len(group))]
        gates += [random_gate(rng, len(group)) for _ in range(40)]
        factor = reference.evolve(zero_state(len(group)), gates)
        expected = expected * factor[:, reference.gather_bits(indices, group)]
        circuits.append([renamed(gate, group.tolist()) for gate in gates])
    state = ShardedState(machine, qubits)
    evolve(state, GateSequence(itertools.chain(*circuits)))
    # The state is now dense, so the way back and forth again cannot avoid exchanges.
    sequence = GateSequence(itertools.chain(*circuits[::-1]))
    evolve(state, sequence.inverse)
    evolve(state, sequence)
    assert (state.work.exchanges > 0) == (rank_bits > 0)
    assert_close(machine, amplitudes(state, indices), expected)
    assert_close(machine, marginal(state, []), np.ones((1, 1)))


def renamed(gate, names):
    fields = ("qubits", "controls", "open_controls")
    return gate._replace(**{f: tuple(names[q] for q in getattr(gate, f)) for f in fields})


@pytest.mark.parametrize("qubits", [1, 2, 3, 4, 5])
def test_too_few_qubits_for_the_ranks_still_give_the_right_state(machine, rng, qubits):
    gates = [random_gate(rng, qubits) for _ in range(20)]
    state = ShardedState(machine, qubits)
    evolve(state, GateSequence(gates))
    expected = reference.evolve(zero_state(qubits), gates)
    assert_holds(state, expected)
    assert_close(machine, amplitudes(state, range(1 << qubits)), expected)


def test_a_six_control_x_on_seven_qubits_is_right_on_any_target(machine, rng):
    state, states = scrambled(machine, rng, 7)
    gates = [Gate("x", (q,), controls=tuple({*range(7)} - {q})) for q in range(7)]
    evolve(state, GateSequence(gates))
    assert_holds(state, reference.evolve(states, gates))


def test_a_matrix_wider_than_a_block_is_right_across_ranks(machine, rng, rank_bits):
    qubits = 7 + rank_bits
    state, states = scrambled(machine, rng, qubits)
    operands = [tuple(some_qubits(rng, qubits, width)) for width in (5, 7, 6)]
    gates = [Gate("matrix", q, table=reference.random_unitary(rng, len(q))) for q in operands]
    evolve(state, GateSequence(gates))
    assert_holds(state, reference.evolve(states, gates))


def test_controls_and_phases_on_a_global_qubit_send_no_bytes(machine, rng, rank_bits):
    top = 4 + rank_bits
    states = reference.random_states(rng, top + 1)
    state = sharded(machine, states, range(top + 1))
    gates = [
        Gate("cx", (top, 0)),
        Gate("rz", (top,), (2 * np.pi,)),
        Gate("crz", (1, top), (0.7,)),
        Gate("cp", (2, top), (0.7,)),
        Gate("gphase", (), (0.3,), open_controls=(top,)),
    ]
    evolve(state, GateSequence(gates))
    assert_holds(state, reference.evolve(states, gates))
    assert state.work.bytes_sent == 0


def test_a_gate_on_a_global_qubit_sends_half_a_shard(several_ranks, machine, rng, rank_bits):
    states = reference.random_states(rng, 8 + rank_bits)
    state = sharded(machine, states, range(8 + rank_bits))
    evolve(state, GateSequence([Gate("h", (8,))]))
    assert not state.active or state.shard.shape == (1, 256)
    assert (state.work.exchanges, state.work.bytes_sent) == (
        1,
        128 * machine.backend.dtype.itemsize,
    )
