"""PennyLane's circuits run in a sector with no option, and give what a dense state does."""

import itertools

import numpy as np
import pennylane as qml
import pytest
from pennylane import numpy as pnp
from scipy.stats import ortho_group, unitary_group

import simulator

WIRES, WIDE = 18, 44
FILLED = np.array([1] * 4 + [0] * (WIRES - 4))
BONDS = [*itertools.pairwise(range(WIRES))]
XXZ = qml.dot(
    [1, 1, 0.6] * len(BONDS), [p(a) @ p(b) for a, b in BONDS for p in (qml.X, qml.Y, qml.Z)]
)
FIELD = qml.dot(np.linspace(-1, 2, WIRES), [*map(qml.Z, range(WIRES))])
# It does not keep the number of ones.
PAIRING = qml.X(3) @ qml.X(4)


def excitations(w):
    qml.BasisState(FILLED, range(WIRES))
    singles = qml.SingleExcitation, qml.SingleExcitationPlus, qml.IsingXY, qml.FermionicSWAP
    for (a, b), gate in zip(BONDS[3:] * 2, itertools.cycle(singles)):
        gate(w[..., 0], [a, b])
    qml.DoubleExcitation(w[..., 1], [0, 1, 8, 9])
    qml.DoubleExcitationMinus(w[..., 2], [2, 3, 16, 17])
    qml.OrbitalRotation(w[..., 3], [0, 1, 4, 5])


def uccsd(w):
    singles, doubles = qml.qchem.excitations(4, WIRES)
    s_wires, d_wires = qml.qchem.excitations_to_wires(singles, doubles[::12])
    weights = w[np.arange(len(s_wires) + len(d_wires)) % 4]
    qml.UCCSD(weights, range(WIRES), s_wires, d_wires, FILLED)


def fabric(w):
    shape = qml.GateFabric.shape(3, WIRES)
    weights = w[np.arange(np.prod(shape)).reshape(shape) % 4]
    qml.GateFabric(weights, range(WIRES), FILLED, include_pi=True)


def rotation(group):
    def circuit(w):
        qml.BasisState(FILLED, range(WIRES))
        qml.DoubleExcitation(w[0], [0, 1, 8, 9])
        qml.BasisRotation(range(WIRES), group.rvs(WIRES, random_state=0))

    return circuit


def trotter(w):
    qml.BasisState(np.roll(FILLED, 3), range(WIRES))
    qml.TrotterProduct(XXZ, w[0], n=2, order=2)


CIRCUITS = {
    "excitations": excitations,
    "UCCSD": uccsd,
    "GateFabric": fabric,
    "real BasisRotation": rotation(ortho_group),
    "complex BasisRotation": rotation(unitary_group),
    "TrotterProduct": trotter,
}
WEIGHTS = pnp.array([0.9, -0.5, 0.3, 1.2])


def compare(call, circuit, measure, **options):
    """Check that `call(qnode)` takes only sectors, and gives what it does on dense states."""
    results = []
    for own, expected in (("auto", "sector"), ("dense", "dense")):
        device = qml.device("simulator.qubit", wires=WIRES, backend="cpu", representation=own)
        with qml.Tracker(device) as tracker:
            results.append(call(qml.QNode(lambda w: (circuit(w), measure())[1], device, **options)))
        assert {*tracker.history["representation"]} == {expected}
    for found, dense in zip(*results, strict=True):
        np.testing.assert_allclose(found, dense, atol=1e-10)


@pytest.mark.parametrize("name", CIRCUITS)
@pytest.mark.usefixtures("early_search")
def test_values_variances_probabilities_and_states_are_the_dense_ones(name):
    def measure():
        values = qml.expval(FIELD + PAIRING), qml.var(XXZ), qml.var(PAIRING), qml.probs([4, 0, 9])
        return *values, qml.state(), qml.density_matrix([3, 4]), qml.vn_entropy([0, 5])

    compare(lambda qnode: qnode(WEIGHTS), CIRCUITS[name], measure)


@pytest.mark.parametrize("name", CIRCUITS)
@pytest.mark.usefixtures("early_search")
def test_adjoint_gradients_are_the_dense_ones(name):
    observable = FIELD + PAIRING if name in ("UCCSD", "GateFabric") else FIELD + XXZ
    compare(lambda own: [qml.grad(own)(WEIGHTS)], CIRCUITS[name], lambda: qml.expval(observable))


@pytest.mark.usefixtures("early_search")
def test_a_broadcast_and_its_products_are_the_dense_ones():
    rows = pnp.array([WEIGHTS, 0 * WEIGHTS, -WEIGHTS])

    def call(qnode):
        def loss(rows):
            value, chances = qnode(rows)
            return pnp.sum(value**2) + pnp.sum(chances**2)

        return *qnode(rows), qml.grad(loss)(rows)

    compare(call, excitations, lambda: (qml.expval(FIELD), qml.probs([3, 8])), device_vjp=True)


def hops(angles):
    """Pass one particle along all the wide wires, beside one that stays among the first three."""
    qml.BasisState([1, 1], [0, 3])
    qml.SingleExcitation(0.8, [0, 1])
    qml.SingleExcitation(0.6, [1, 2])
    for low in range(3, WIDE - 1):
        qml.SingleExcitation(angles[..., low - 3], [low, low + 1])


def wide_qnode(measure, **options):
    device = qml.device("simulator.qubit", wires=WIDE, backend="cpu", seed=1)
    return qml.QNode(lambda angles: (hops(angles), measure())[1], device, **options)


ANGLES = pnp.linspace(2.7, 3, WIDE - 4)
# The chance that the particle reaches the last wire.
ARRIVAL = float(np.prod(np.sin(ANGLES / 2) ** 2))
LAST = WIDE - 1


def test_44_wires_have_exact_values_and_gradients():
    number = qml.dot([0.5] * WIDE, [qml.I(wire) - qml.Z(wire) for wire in range(WIDE)])
    qnode = wide_qnode(
        lambda: (
            qml.expval(qml.Z(LAST)),
            qml.expval(qml.Projector([1], LAST)),
            qml.expval(qml.Hermitian(np.diag([0, 1]), LAST)),
            qml.var(number),
            qml.probs(LAST),
            qml.purity(LAST),
        )
    )
    purity = ARRIVAL**2 + (1 - ARRIVAL) ** 2
    expected = [1 - 2 * ARRIVAL, ARRIVAL, ARRIVAL, 0, 1 - ARRIVAL, ARRIVAL, purity]
    np.testing.assert_allclose(np.hstack(qnode(ANGLES)), expected, atol=1e-10)
    gradient = qml.grad(wide_qnode(lambda: qml.expval(qml.Z(LAST))))(ANGLES)
    np.testing.assert_allclose(gradient, -2 * ARRIVAL / np.tan(ANGLES / 2), atol=1e-10)
    rows = wide_qnode(lambda: qml.probs(LAST))(np.array([ANGLES, 0 * ANGLES]))
    np.testing.assert_allclose(rows[:, 1], [ARRIVAL, 0], atol=1e-12)


def test_44_wires_are_sampled():
    qnode = wide_qnode(lambda: (qml.sample(), qml.counts(), qml.expval(qml.Z(LAST))), shots=4000)
    samples, counts, value = qnode(ANGLES)
    assert samples.shape == (4000, WIDE)
    assert (samples[:, :3].sum(axis=1) == 1).all() and (samples.sum(axis=1) == 2).all()
    assert {key.count("1") for key in counts} == {2}
    assert samples[:, LAST].mean() == pytest.approx(ARRIVAL, abs=0.03)
    assert value == pytest.approx(1 - 2 * ARRIVAL, abs=0.06)


@pytest.mark.parametrize("measure", [qml.state, qml.probs])
def test_a_table_over_44_wires_is_refused(measure):
    with pytest.raises(simulator.OutOfMemoryError, match="44 qubits"):
        wide_qnode(measure)(ANGLES)


def test_a_refusal_names_the_operation_that_prevents_a_sector():
    qnode = wide_qnode(lambda: (qml.RY(0.3, 5), qml.state())[1])
    with pytest.raises(simulator.OutOfMemoryError, match=r"see RY on the wires \[5\]"):
        qnode(ANGLES)
