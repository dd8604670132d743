"""The device's measurements, analytic and with shots."""

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from pennylane.exceptions import DeviceError

from tests.support.pennylane_oracle import (
    WIRES,
    assert_close,
    assert_same_values,
    dense_state,
    device,
    hermitian,
    oracle,
    unitary,
)

SHOTS = 40_000
# Five standard errors of a quantity whose variance is at most 1.
SCATTER = 5 / SHOTS**0.5


def sparse_hamiltonian(wires):
    size = 2 ** len(wires)
    rng = np.random.default_rng(1)
    matrix = scipy.sparse.random(size, size, 0.05, random_state=rng) * (1 + 0.5j)
    return qml.SparseHamiltonian((matrix + matrix.conj().T).tocsr(), wires)


def many_words():
    rng, places = np.random.default_rng(2), {wire: i for i, wire in enumerate(WIRES)}
    words = ["".join(rng.choice(list("IXYZ"), len(WIRES))) for _ in range(30)]
    terms = [qml.pauli.string_to_pauli_word(word, places) for word in words]
    return qml.Hamiltonian(rng.normal(size=30) / 8, terms)


# Those that can also be sampled.
OBSERVABLES = {
    "identity": lambda: qml.Identity("a"),
    "hadamard": lambda: qml.H("b"),
    "word": lambda: -0.5 * qml.X("b") @ qml.Y(1) @ qml.Z(3),
    "commuting": lambda: 0.3 * qml.Z("b") @ qml.X(0) + 0.4 * qml.X(0) + 0.1 * qml.I(),
    "clashing": lambda: 0.5 * qml.X("b") + 0.4 * qml.Z("b") @ qml.Y(1),
    "hermitian": lambda: qml.Hermitian(np.asfortranarray(hermitian(2)) / 2, [1, "b"]),
    "wide_hermitian": lambda: qml.Hermitian(hermitian(5), [1, "b", 0, 3, "a"]),
    "basis_projector": lambda: qml.Projector([1, 0], [1, "b"]),
    "wide_projector": lambda: qml.Projector([1, 0, 0, 1], [1, "b", 3, 0]),
    "vector_projector": lambda: qml.Projector(unitary(2)[0], [1, "b"]),
    "product": lambda: qml.Hermitian(hermitian(4), [1, "b", 0, 3]) @ qml.Y("a") @ qml.H(-1),
    "mixed_sum": lambda: 0.3 * qml.Hermitian(hermitian(1), "b") + 0.5 * qml.Projector([1], [3]),
}
ANALYTIC_OBSERVABLES = OBSERVABLES | {
    "zero": lambda: 0 * qml.X("a"),
    "many_words": many_words,
    "sparse": lambda: sparse_hamiltonian(WIRES[::-1]),
    "narrow_sparse": lambda: sparse_hamiltonian([1, "b", 0, 3]),
    "sparse_product": lambda: sparse_hamiltonian([1, "b", 0, 3]) @ qml.X("a"),
    "all_kinds": lambda: qml.sum(
        many_words(), qml.s_prod(0.5, sparse_hamiltonian(WIRES)), OBSERVABLES["product"]()
    ),
}


def moments(observable):
    """The mean and variance in the dense state, from the observable's matrix."""
    with qml.QueuingManager.stop_recording():
        vector = dense_state().data[0]
    image = observable.sparse_matrix(WIRES) if observable.has_sparse_matrix else None
    image = (qml.matrix(observable, WIRES) if image is None else image) @ vector
    mean = np.vdot(vector, image).real
    return mean, np.vdot(image, image).real - mean**2


def in_dense_state(measure):
    def circuit():
        dense_state()
        return measure()

    return circuit


@pytest.mark.parametrize("name", ANALYTIC_OBSERVABLES)
def test_mean_and_variance_match_the_observables_matrix(backend_name, name):
    make = ANALYTIC_OBSERVABLES[name]
    circuit = in_dense_state(lambda: (qml.expval(make()), qml.var(make())))
    assert_close(qml.QNode(circuit, device(backend_name))(), moments(make()))


@pytest.mark.parametrize("name", OBSERVABLES)
def test_sampled_statistics_scatter_around_the_exact_ones(backend_name, name):
    make = OBSERVABLES[name]
    circuit = in_dense_state(lambda: (qml.expval(make()), qml.var(make()), qml.sample(make())))
    mean, variance, samples = qml.QNode(circuit, device(backend_name, seed=1), shots=SHOTS)()
    assert samples.shape == (SHOTS,)
    assert_close((mean, variance, samples.mean(), samples.var()), 2 * moments(make()), SCATTER)


MEASUREMENTS = {
    "probs": lambda: (qml.probs(), qml.probs([1, "b", 0]), qml.probs(WIRES[::-1]), qml.probs(3)),
    "rotated_probs": lambda: (qml.probs(op=qml.Y(1) @ qml.X("b")), qml.state()),
    "density_matrix": lambda: [qml.density_matrix(WIRES[::-1][:n]) for n in (1, 2, 3, 5, 7)],
    "purity": lambda: [qml.purity(WIRES[::-1][:n]) for n in (1, 3, 6, 7)],
    "entropy": lambda: (qml.vn_entropy(["b", 0]), qml.vn_entropy(WIRES[1:], log_base=2)),
    "mutual_info": lambda: qml.mutual_info(["b"], [1, 0], log_base=3),
    "eigenvalues": lambda: qml.measurements.ExpectationMP(
        eigvals=np.arange(4.0), wires=qml.wires.Wires([1, "b"])
    ),
}


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_analytic_measurements_match(backend_name, name):
    assert_same_values(backend_name, in_dense_state(MEASUREMENTS[name]))


@pytest.mark.parametrize("size", [1, 3])
def test_every_row_of_a_broadcast_has_its_own_results(backend_name, size):
    def circuit(angles):
        dense_state()
        qml.CRY(angles, ["b", 1])
        qml.QubitUnitary(unitary(1), "b")
        qml.PauliRot(2 * angles, "XYZ", [0, "b", 3])
        product = OBSERVABLES["product"]
        return (
            *(qml.expval(product()), qml.var(product()), qml.probs([1, 0]), qml.state()),
            *(qml.density_matrix([1, "b"]), qml.vn_entropy(["b"])),
        )

    assert_same_values(backend_name, circuit, np.arange(1.0, size + 1))


def test_a_broadcast_matrix_is_taken_row_by_row(backend_name):
    def circuit():
        dense_state()
        qml.QubitUnitary(np.stack([unitary(2, seed) for seed in range(3)]), [1, "b"])
        qml.RX([0.1, 0.2, 0.3], "b")
        return qml.probs(["b", 1])

    assert_same_values(backend_name, circuit)


def test_samples_follow_the_order_of_their_wires(backend_name):
    @qml.qnode(device(backend_name), shots=5)
    def circuit():
        qml.X("b"), qml.X(0)
        return (
            qml.sample(),
            qml.sample(wires=[0, 1, "b"]),
            qml.sample(qml.Z(0)),
            qml.counts(wires=[1, 0]),
        )

    everything, some, signs, counts = circuit()
    assert everything.tolist() == [[1, 0, 0, 1, 0, 0, 0]] * 5
    assert some.tolist() == [[1, 0, 1]] * 5
    assert signs.tolist() == [-1] * 5
    assert counts == {"01": 5}


def test_sampled_probabilities_scatter_around_the_exact_ones(backend_name):
    circuit = in_dense_state(lambda: (qml.probs([1, "b", 0]), qml.probs(op=qml.Y(1) @ qml.X("b"))))
    found = qml.QNode(circuit, device(backend_name, seed=1), shots=SHOTS)()
    assert_close(found, qml.QNode(circuit, oracle())(), SCATTER / 2)


def test_commuting_measurements_share_their_shots(backend_name):
    circuit = in_dense_state(
        lambda: (qml.sample(wires=[1, "b"]), qml.sample(qml.Z(1) @ qml.Z("b")))
    )
    bits, signs = qml.QNode(circuit, device(backend_name), shots=100)()
    assert signs.tolist() == ((-1) ** bits.sum(axis=1)).tolist()


def test_counts_can_list_the_outcomes_that_never_came(backend_name):
    @qml.qnode(device(backend_name), shots=7)
    def circuit():
        qml.X("b")
        return [
            qml.counts(wires=["b", 1], all_outcomes=True),
            qml.counts(2 * qml.Z("b"), all_outcomes=True),
            qml.counts(qml.Z("b") + qml.Z(1), all_outcomes=True),
        ]

    assert circuit() == [{"00": 0, "01": 0, "10": 7, "11": 0}, {-2: 7, 2: 0}, {-2: 0, 0: 7, 2: 0}]


@pytest.mark.parametrize("angle", [np.pi, np.array([np.pi, 0])], ids=["plain", "broadcast"])
def test_a_shot_vector_has_the_shapes_of_default_qubit(backend_name, angle):
    def circuit():
        qml.RX(angle, "b")
        return (
            qml.expval(qml.Z("b")),
            qml.sample(wires=["b"]),
            qml.probs([1, "b"]),
            qml.sample(qml.Z(1)),
        )

    assert_same_values(backend_name, circuit, shots=[1, (4, 2), 9])


def test_the_bins_of_a_shot_vector_are_independent(backend_name):
    circuit = qml.QNode(in_dense_state(qml.sample), device(backend_name, seed=1), shots=[20, 20])
    assert not np.array_equal(*circuit())


@pytest.mark.parametrize("seed", [0, 2**31, 2**63])
def test_calls_and_rows_differ_but_a_fresh_device_repeats_them(backend_name, seed):
    def circuit():
        dense_state()
        qml.RX(np.zeros(2), 0)
        return qml.sample()

    def two_calls():
        qnode = qml.QNode(circuit, device(backend_name, seed=seed), shots=20)
        return [*qnode(), *qnode()]

    first = two_calls()
    assert len({samples.tobytes() for samples in first}) == 4
    assert_close(two_calls(), first, 0)


def bell_pair_beside_plus_i():
    qml.H("b")
    qml.CNOT(["b", 1])
    qml.RX(-np.pi / 2, 0)


def test_a_classical_shadow_has_the_states_correlations(backend_name):
    def circuit():
        bell_pair_beside_plus_i()
        return qml.classical_shadow([1, 0, "b"], seed=4)

    bits, recipes = qml.QNode(circuit, device(backend_name, seed=1), shots=300)()
    assert_close(recipes, qml.QNode(circuit, oracle(), shots=300)()[1], 0)
    assert not bits[recipes[:, 1] == 1, 1].any()
    assert 0.3 < bits[recipes[:, 1] != 1, 1].mean() < 0.7
    for basis, parity in enumerate([0, 1, 0]):
        alike = (recipes[:, 0] == basis) & (recipes[:, 2] == basis)
        assert set(bits[alike, 0] ^ bits[alike, 2]) == {parity}


def test_a_shadow_estimates_expectations(backend_name):
    @qml.qnode(device(backend_name, seed=1), shots=SHOTS)
    def circuit():
        bell_pair_beside_plus_i()
        return qml.shadow_expval([qml.Y("b") @ qml.Y(1), qml.Y(0), qml.X(0)], seed=4)

    assert_close(circuit(), np.array([-1, 1, 0]), 3 * SCATTER)


def test_snapshots_see_the_state_so_far(backend_name):
    def circuit():
        qml.Snapshot()
        qml.RX(0.4, "b")
        qml.Snapshot("twice", qml.expval(qml.Y("b")))
        qml.CNOT(["b", 1])
        qml.Snapshot("twice", qml.probs([1, 0]))
        qml.Snapshot("sampled", qml.sample(wires=[3]), shots=4)
        qml.Snapshot()
        return qml.expval(qml.Z(1))

    found, expected = (
        qml.snapshots(qml.QNode(circuit, dev))() for dev in (device(backend_name), oracle())
    )
    assert list(found) == list(expected)
    assert_close(list(found.values()), list(expected.values()))
    assert_same_values(backend_name, circuit)


@pytest.mark.parametrize(
    ("measure", "shots"),
    [(qml.sample, None), (qml.state, 10), (lambda: qml.expval(sparse_hamiltonian(WIRES)), 10)],
)
def test_a_measurement_that_does_not_suit_the_shots_is_refused(backend_name, measure, shots):
    with pytest.raises(DeviceError, match="not accepted"):
        qml.QNode(in_dense_state(measure), device(backend_name), shots=shots)()
