"""Reading, setting and operating on sharded states, whatever their qubit map."""

import numpy as np
import pytest

import simulator
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.evolve import evolve
from simulator.engine.representations.dense.entanglement import density_matrix
from simulator.engine.representations.dense.expectation import inner, term_values
from simulator.engine.representations.dense.probabilities import (
    amplitudes,
    marginal,
)
from simulator.engine.representations.dense.sampling import sample
from simulator.engine.state import operators
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather, scatter

from . import reference
from .states import (
    assert_close,
    assert_holds,
    pauli_sum,
    random_words,
    scrambled,
    sharded,
    some_qubits,
)

BATCH = 3


@pytest.fixture(params=["idle", "tiny", "roomy"])
def qubits(request, rank_bits):
    """Too few for all ranks, the smallest shard that there is, and a larger one."""
    return {"idle": 3, "tiny": 4 + rank_bits, "roomy": 9 + rank_bits}[request.param]


@pytest.fixture
def source(machine, rng, qubits):
    return scrambled(machine, rng, qubits, BATCH)


@pytest.fixture
def target(machine, rng, qubits):
    return scrambled(machine, rng, qubits, BATCH)


def test_gathered_and_single_amplitudes_are_in_logical_order(machine, rng, qubits, source):
    state, states = source
    indices = rng.integers(1 << qubits, size=40)
    assert_close(machine, gather(state), states)
    assert_close(machine, amplitudes(state, indices), states[:, indices])


def test_scattering_sets_the_listed_qubits_and_zeroes_the_others(rng, qubits, source):
    state, _ = source
    for count, rows in ((qubits, BATCH), (qubits - 1, 1), (2, BATCH), (0, 1)):
        listed, table = some_qubits(rng, qubits, count), reference.random_states(rng, count, rows)
        scatter(state, table, listed)
        indices = np.arange(1 << qubits)
        elsewhere = indices & ~sum(1 << qubit for qubit in listed)
        expected = table[:, reference.gather_bits(indices, listed)] * (elsewhere == 0)
        assert_holds(state, np.broadcast_to(expected, (BATCH, 1 << qubits)), listed)


def test_marginals_follow_the_order_of_their_qubits_and_need_no_exchange(rng, qubits, source):
    state, states = source
    for count in (0, 1, 2, qubits - 1, qubits):
        listed = some_qubits(rng, qubits, count)
        assert_close(state.machine, marginal(state, listed), reference.marginal(states, listed))
    assert state.work.exchanges == 0


def test_density_matrices_match_and_leave_the_state_as_it_was(machine, rng, qubits, source):
    state, states = source
    for count in (0, 1, 2, 3, min(qubits, 5)):
        listed = some_qubits(rng, qubits, count)
        expected = reference.density_matrix(states, listed)
        assert_close(machine, density_matrix(state, listed), expected)
    assert_holds(state, states)


def test_pauli_words_of_any_width_match_and_leave_the_state_as_it_was(rng, qubits, source):
    (state, states), words = source, random_words(rng, qubits, 12)
    found = term_values(state, pauli_sum(words))
    assert_close(state.machine, found, reference.word_values(states, words))
    assert_holds(state, states)


def test_words_with_only_z_take_one_pass_and_no_exchange(machine, rng, qubits, source):
    state, states = source
    words = ["".join(word) for word in rng.choice(list("IZ"), (20, qubits))]
    assert_close(
        machine, term_values(state, pauli_sum(words)), reference.word_values(states, words)
    )
    assert (state.work.passes, state.work.exchanges) == (1, 0)


def test_the_inner_product_of_states_with_different_maps_matches(machine, source, target):
    (bra, bras), (ket, kets) = source, target
    assert_close(machine, inner(bra, ket), np.vecdot(bras, kets))
    assert_holds(bra, bras)


@pytest.mark.parametrize("accumulate", [False, True])
def test_a_pauli_sum_is_applied_with_each_rows_weights(rng, qubits, source, target, accumulate):
    (state, states), (image, before), words = source, target, random_words(rng, qubits, 8)
    weights = reference.random_states(rng, 4, BATCH)[:, : len(words)]
    operators.apply_paulis(state, image, pauli_sum(words), weights, accumulate=accumulate)
    terms = [weights[:, [t]] * reference.apply_word(states, word) for t, word in enumerate(words)]
    assert_holds(image, sum(terms) + accumulate * before)
    assert_holds(state, states)


@pytest.mark.parametrize("accumulate", [False, True])
def test_a_diagonal_is_applied_with_each_rows_entries(rng, qubits, source, target, accumulate):
    (state, states), (image, before) = source, target
    listed, entries = (
        some_qubits(rng, qubits, qubits - 1),
        rng.normal(size=(BATCH, 1 << qubits - 1)),
    )
    operators.apply_diagonal(state, image, entries * (1 - 2j), listed, accumulate=accumulate)
    factors = (1 - 2j) * entries[:, reference.gather_bits(np.arange(1 << qubits), listed)]
    assert_holds(image, factors * states + accumulate * before)


@pytest.mark.parametrize("accumulate", [False, True])
def test_a_sparse_matrix_may_be_wider_than_a_shard(rng, qubits, source, target, accumulate):
    sparse = pytest.importorskip("scipy.sparse")
    (state, states), (image, expected) = source, target
    for count in (2, min(qubits, state.local_bits + 2)):
        listed, size = some_qubits(rng, qubits, count), 1 << count
        entries = reference.random_states(rng, count + 1)[0]
        matrix = sparse.csr_array((entries, rng.integers(size, size=(2, 2 * size))), (size, size))
        operators.apply_sparse(state, image, matrix, listed, accumulate=accumulate)
        expected = reference.apply(states, matrix, listed) + accumulate * expected
        assert_holds(image, expected)
        assert_holds(state, states)


def test_a_wide_matrix_acts_only_where_its_controls_hold(rng, qubits, source):
    state, states = source
    for _ in range(3):
        closed, opened, *listed = some_qubits(rng, qubits, min(state.local_bits, 6) + 2)
        matrix = reference.random_unitary(rng, len(listed))
        gate = Gate("matrix", tuple(listed), (), (closed,), (opened,), table=matrix)
        evolve(state, GateSequence([gate]))
        whole = reference.controlled(matrix, 1, 0)
        states = reference.apply(states, whole, [closed, opened, *listed])
        assert_holds(state, states)


def test_shots_follow_each_rows_distribution_and_agree_on_all_ranks(world, rng, qubits, source):
    (state, states), shots = source, 20_000
    outcomes = sample(state, shots, rng).astype(np.int64)
    assert world.gather_all(outcomes.tobytes()) == [outcomes.tobytes()] * world.size
    for first in range(0, qubits, 3):
        listed = range(first, min(first + 6, qubits))
        expected = shots * reference.marginal(states, listed)
        for row, mean in zip(reference.gather_bits(outcomes, listed), expected, strict=True):
            # Six standard deviations, and room for the long tail of a rare outcome.
            assert np.all(abs(np.bincount(row, minlength=len(mean)) - mean) < 6 * mean**0.5 + 5)


def test_no_shot_is_lost_or_impossible_when_whole_ranks_are_empty(machine, rng, qubits):
    states, last = np.zeros((1, 1 << qubits), complex), (1 << qubits) - 1
    # The norm is just under 1, as after a long circuit in single precision.
    states[0, [last, last - 3]] = 0.9999 * 0.6, 0.9999 * 0.8j
    outcomes = sample(sharded(machine, states, range(qubits)), 100_000, rng)
    values, counts = np.unique(outcomes, return_counts=True)
    assert values.tolist() == [last - 3, last]
    assert counts == pytest.approx([64_000, 36_000], abs=900)


def test_gathering_more_than_the_hosts_hold_is_refused_on_all_ranks(machine, monkeypatch):
    state = ShardedState(machine, 8)
    monkeypatch.setattr(state, "qubits", 50)
    with pytest.raises(simulator.OutOfMemoryError, match="gathering a state of 50 qubits needs"):
        gather(state)
