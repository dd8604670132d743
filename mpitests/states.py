"""Putting NumPy's states into shards and comparing the two, without the package's own readers."""

import contextlib
from unittest import mock

import numpy as np

from simulator.circuit.operators.paulis import PauliSum
from simulator.engine import schedule
from simulator.engine.state.sharded import ShardedState

from . import reference

TOLERANCE = {"double": 1e-10, "single": 1e-4}


def logical_indices(state):
    """For each amplitude of this rank's shard, which basis state it belongs to."""
    places = state.high_bits + np.arange(1 << state.local_bits)
    return reference.gather_bits(places, state.qubit_map.positions)


def sharded(machine, states, positions):
    state = ShardedState(machine, len(positions), len(states))
    shard = state.overwrite(state.qubit_map.moved_to(positions))
    if state.active:
        own = np.ascontiguousarray(states[:, logical_indices(state)], machine.backend.dtype)
        machine.backend.write(shard, own)
    return state


def scrambled(machine, rng, qubits, batch=1):
    """Random states under a random qubit map, and the same states as an array."""
    states = reference.random_states(rng, qubits, batch)
    return sharded(machine, states, rng.permutation(qubits).tolist()), states


def assert_holds(state, expected, what=""):
    """Collective, so that all ranks fail or go on together."""
    squares = np.zeros(1)
    if state.active:
        own = state.machine.backend.download(state.shard)
        squares[0] = np.linalg.norm(own - expected[:, logical_indices(state)]) ** 2
    error = np.sqrt(state.machine.world.sum(squares)[0])
    assert error <= TOLERANCE[state.machine.backend.precision] * np.linalg.norm(expected), what


def assert_close(machine, found, expected):
    assert np.shape(found) == np.shape(expected)
    error = np.linalg.norm(found - expected)
    assert error <= TOLERANCE[machine.backend.precision] * np.linalg.norm(expected)


def some_qubits(rng, qubits, count):
    return rng.permutation(qubits)[:count].tolist()


def random_words(rng, qubits, count):
    """Pauli words of all weights, and the identity and the widest words besides."""
    shares = rng.uniform(size=(count, 1))
    letters = np.where(
        rng.uniform(size=(count, qubits)) < shares, rng.choice(list("XYZ"), (count, qubits)), "I"
    )
    return [*map("".join, letters), *(letter * qubits for letter in "IXYZ")]


def pauli_sum(words, coefficients=None):
    def masks(letters):
        return [sum(1 << q for q, letter in enumerate(word) if letter in letters) for word in words]

    given = np.ones(len(words)) if coefficients is None else coefficients
    return PauliSum(masks("XY"), masks("ZY"), given)


@contextlib.contextmanager
def room_for_half(backend, amplitudes, item_bytes=16):
    """Give the options under which a state needs two ranks.

    A GPU's buffers would hide so small a difference, so there the smallest groups are ruled out.
    """
    if backend == "cpu":
        yield {"gpu_memory": f"{amplitudes * item_bytes * 5 // 8} bytes"}
        return
    choose = schedule.groups_for

    def of_two_or_more(load, nodes, fits):
        return choose(load, nodes, lambda size: size > 1 and fits(size))

    with mock.patch.object(schedule, "groups_for", of_two_or_more):
        yield {}
