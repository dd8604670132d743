"""Rotations and Hamiltonians whose flips and signs lie on rank bits."""

import numpy as np
import pytest

from mpitests import reference, states
from simulator.backends.models import CPU
from simulator.circuit.operators.observables import Operator
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.readout.operators import Expectations
from simulator.engine.representations.dense.vector import StateVector
from tests.support import gate_soup
from tests.support.ladders import FLAVOURS, Ladders, rotation_passes


def run_ladders(backend):
    world = World.of()
    machine, qubits = Machine.open(world, backend), 11 + world.size.bit_length()
    for seed in range(FLAVOURS if world.size == 2 else 1):
        ladders = Ladders(seed, qubits, 4 if world.size == 2 else 2, batch=1)
        assert seed or rotation_passes(ladders.gates, qubits, CPU, ranks=world.size)
        assert gate_soup.check_evolution(machine, ladders).exchanges
    gate_soup.check_gradient(machine, ladders)

    rng = np.random.default_rng(0)
    state, amplitudes = states.scrambled(machine, rng, qubits)
    words = ["".join(rng.choice(list("IIIIZZXY"), qubits)) for _ in range(150)]
    weights = rng.normal(size=len(words))
    found = Expectations.of([Operator(states.pauli_sum(words, weights))]).read(StateVector(state))
    expected = reference.word_values(amplitudes, words) @ weights
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-12)


@pytest.mark.parametrize("ranks", [2, 8])
@pytest.mark.parametrize("backend_name", ["cpu", "cuda"], indirect=True)
def test_ladders_and_energies_match_the_oracle(on_ranks, backend_name, ranks):
    on_ranks(ranks, run_ladders, backend_name)
