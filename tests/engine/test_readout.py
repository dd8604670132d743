"""Readouts of one rank's states that span many tiles and pieces. mpitests/ has the other cases."""

import numpy as np
import pytest

from mpitests import reference
from mpitests.states import (
    assert_close,
    assert_holds,
    pauli_sum,
    random_words,
    scrambled,
    sharded,
    some_qubits,
)
from simulator import InputError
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


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture(scope="module", params=[(17, 9), (2, 300_000)], ids=["wide", "many"])
def past_one_piece(request):
    """More amplitudes than travel at once, in few rows or in very many."""
    return reference.random_states(np.random.default_rng(1), *request.param)


def test_tables_larger_than_a_piece_are_read_and_written_whole(machine, rng, past_one_piece):
    states = past_one_piece
    qubits = states.shape[1].bit_length() - 1
    state, order = sharded(machine, states, some_qubits(rng, qubits, qubits)), range(qubits)[::-1]
    assert_close(machine, gather(state), states)
    assert_close(machine, inner(state, state), np.ones(len(states)))
    indices = rng.permutation(1 << qubits)
    assert_close(machine, amplitudes(state, indices), states[:, indices])
    for listed in (order, order[::3], []):
        assert_close(machine, marginal(state, listed), reference.marginal(states, listed))
    scatter(state, states, order)
    assert_holds(state, states[:, reference.gather_bits(np.arange(1 << qubits), order)])


def test_operators_on_more_than_a_piece_match(machine, rng, past_one_piece):
    states = past_one_piece
    qubits = states.shape[1].bit_length() - 1
    state = sharded(machine, states, some_qubits(rng, qubits, qubits))
    image, listed = state.empty_like(), some_qubits(rng, qubits, min(qubits - 1, 5))
    assert_close(machine, density_matrix(state, listed), reference.density_matrix(states, listed))
    operators.apply_diagonal(state, image, states, range(qubits))
    factors = rng.normal(size=len(states))
    operators.add_scaled(state, image, factors)
    assert_holds(image, states * (states + factors[:, None]))
    matrix = reference.random_unitary(rng, len(listed))
    operators.multiply_bits(state, next(state.shards()), matrix, state.qubit_map.bits(listed))
    assert_holds(state, reference.apply(states, matrix, listed))


def test_a_row_longer_than_a_piece_is_multiplied_block_by_block(machine, rng):
    states, listed = np.tile(reference.random_states(rng, 7), 1 << 14) / 128, [6, 0, 3]
    state, matrix = sharded(machine, states, range(21)), reference.random_unitary(rng, 3)
    operators.multiply_bits(state, next(state.shards()), matrix, state.qubit_map.bits(listed))
    factor = reference.apply(states[:, :128] * 128, matrix, listed)
    assert_holds(state, np.tile(factor, 1 << 14) / 128)
    assert_close(machine, density_matrix(state, listed), reference.density_matrix(factor, listed))


@pytest.mark.parametrize(
    ("qubits", "batch", "terms"), [(16, 2, 30), (7, 1, 1500), (1, 1, 4), (2, 70_000, 40)]
)
def test_pauli_sums_of_many_tiles_terms_or_rows_match(machine, rng, qubits, batch, terms):
    (state, states), words = (
        scrambled(machine, rng, qubits, batch),
        random_words(rng, qubits, terms),
    )
    images = {word: reference.apply_word(states, word) for word in set(words)}
    expected = np.stack([np.vecdot(states, images[word]).real for word in words], axis=1)
    assert_close(machine, term_values(state, pauli_sum(words)), expected)
    image, weights = state.empty_like(), rng.normal(size=(batch, len(words)))
    operators.apply_paulis(state, image, pauli_sum(words), weights)
    assert_holds(image, sum(weights[:, [t]] * images[word] for t, word in enumerate(words)))


def test_a_heisenberg_chain_of_81_terms_takes_at_most_8_passes(machine, rng):
    words = ["I" * i + letter * 2 + "I" * (26 - i) for i in range(27) for letter in "XYZ"]
    for positions in (range(28), rng.permutation(28)):
        chain = pauli_sum(["".join(word[bit] for bit in positions) for word in words])
        held = chain.within(tuple(range(28)))
        for use in ("values", "image", "elements"):
            passes = machine.backend.plan_paulis(held.x, held.z, held.y_counts, 28, use)
            assert len(chain) == 81
            assert 0 < len(passes) <= 8


def test_a_sparse_matrix_with_more_entries_than_a_piece_matches(machine, rng):
    sparse = pytest.importorskip("scipy.sparse")
    (state, states), listed = scrambled(machine, rng, 12), some_qubits(rng, 12, 11)
    matrix = rng.normal(size=(2048, 2048)) * (rng.random((2048, 2048)) < 0.3)
    matrix[::7] = 0
    image = state.empty_like()
    operators.apply_sparse(state, image, sparse.coo_array(matrix), listed)
    assert_holds(image, reference.apply(states, matrix, listed))


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda m: np.repeat(m, 2, axis=1)[:, ::2]])
def test_arrays_may_be_in_fortran_order_or_strided(machine, rng, layout):
    state, states = ShardedState(machine, 6, 2), reference.random_states(rng, 6, 2)
    matrix = reference.random_unitary(rng, 5)
    scatter(state, layout(states))
    operators.multiply_bits(state, next(state.shards()), layout(matrix), range(5))
    assert_holds(state, reference.apply(states, matrix, range(5)))


@pytest.mark.parametrize("qubits", [0, 5])
def test_a_diagonal_may_work_in_place(machine, rng, qubits):
    state, states = scrambled(machine, rng, qubits, 2)
    operators.apply_diagonal(state, state, states, range(qubits))
    assert_holds(state, states**2)


def test_a_blank_state_reads_as_all_zeros(machine, rng):
    assert not sample(ShardedState(machine, 9, 2), 100, rng).any()
    assert np.array_equal(gather(ShardedState(machine, 3, 2)), [np.eye(8)[0]] * 2)


def test_shots_are_independent_across_rows_pieces_and_calls(machine, rng):
    states = np.full((2, 1 << 16), 2.0**-8)
    state, shots = sharded(machine, states, range(16)), 600_000
    first, again = sample(state, shots, rng), sample(state, 1000, rng)
    piece = first[0, 1 << 19 :]
    for one, other in (first, (first[0, : len(piece)], piece), (first[0, :1000], again[0])):
        assert np.mean(one == other) < 0.01
    counts, mean = np.bincount(first.astype(int).ravel()), 2 * shots / (1 << 16)
    # The chi-squared statistic per degree of freedom, whose standard deviation is 0.0055.
    assert np.mean((counts - mean) ** 2) / mean == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_state_without_a_norm_cannot_be_sampled(machine, rng, value):
    with pytest.raises(InputError, match="norm is zero or not finite"):
        sample(sharded(machine, np.full((1, 8), value), range(3)), 5, rng)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s: marginal(s, [0, 3]), "there is no qubit 3"),
        (lambda s: marginal(s, [-1]), "there is no qubit -1"),
        (lambda s: density_matrix(s, [1, 1]), "qubit 1 is listed twice"),
        (lambda s: marginal(s, [0.5]), "whole numbers"),
        (lambda s: amplitudes(s, [8]), "there is no amplitude 8"),
        (lambda s: amplitudes(s, [1 << 70]), "there is no amplitude"),
        (lambda s: amplitudes(s, np.array([-1])), "there is no amplitude -1"),
        (lambda s: sample(s, -1, None), "cannot be negative"),
        (lambda s: scatter(s, np.ones(7)), r"3 qubits need 8 amplitudes.*\(7,\)"),
        (lambda s: scatter(s, ["a"] * 8), "must be numbers"),
        (lambda s: term_values(s, pauli_sum(["IIIZ"])), "acts on qubit 3"),
    ],
)
def test_a_bad_request_is_named_and_changes_nothing(machine, rng, call, message):
    state, states = scrambled(machine, rng, 3)
    with pytest.raises(InputError, match=message):
        call(state)
    assert_holds(state, states)
