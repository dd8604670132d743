"""Adjoint gradients in sectors, against differences of the oracle's values."""

from unittest import mock

import numpy as np
import pytest

import simulator
from tests.support import sectors
from tests.support.sectors import (
    Excitation,
    Gate,
    Input,
    assert_near,
    circuit,
    filled,
    followed,
    hermitian,
    in_sector,
    ladder,
    named,
    text_of,
)

TOLERANCES = {"double": 1e-8, "single": 3e-4}


def assert_differentiates(qubits, steps, operators, rows, options):
    """Compare values and gradients with the oracle's, and return the stats."""
    rows = np.array(rows, float)
    found = simulator.estimate(
        circuit(qubits, steps, rows.shape[1]),
        [*map(text_of, operators)],
        inputs=[*map(named, rows)],
        gradient=True,
        **options,
    )

    def values(row):
        return np.array([*map(followed(steps, row).expval, operators)])

    near, gradients = TOLERANCES[options["precision"]], [*map(found.gradients.get, named(rows[0]))]
    assert_near(found.values, [*map(values, rows)], near)
    assert_near(np.stack(gradients, -1), [sectors.gradient(values, row) for row in rows], near)
    return found.stats


def test_random_circuits_have_the_right_gradients(backend_name, precision):
    for seed in range(4):
        rng = np.random.default_rng(seed)
        sizes, counts = ([4, 3], [2, 1]) if seed % 2 else ([7], [3])
        system = sectors.scattered(rng, 9, sizes, counts, frozen=1, inputs=2)
        steps, rows = system.spread() + system.steps(12), [rng.uniform(-2, 2, 2), [0, 0]]
        options = in_sector(backend_name, precision)
        assert_differentiates(9, steps, [system.hamiltonian(4)], rows, options)


def test_excitations_at_zero_have_derivatives_outside_the_state(backend_name, precision):
    moves = [((4,), (0,), (1, 2, 3)), ((3,), (1,), (2,)), ((4, 5), (0, 1), ())]
    terms = [term for move in moves for term in hermitian(ladder(*move))] + [(1.0, {0: "Z"})]
    for spelling in sectors.SPELLINGS:
        steps = filled([0, 1]) + [
            Excitation(raised, lowered, Input(number), string, spelling=spelling)
            for number, (raised, lowered, string) in enumerate(moves)
        ]
        assert_differentiates(6, steps, [terms], [[0, 0, 0]], in_sector(backend_name, precision))


def test_an_observable_need_not_conserve_if_the_derivatives_do(backend_name, precision):
    system = sectors.blocked(np.random.default_rng(5), 3, [1, 2])
    steps = [*system.spread(), Gate("cp", (0, 4), Input(0))]
    steps += [Excitation((1,), (5,), Input(1), (2,), spelling="controlled")]
    operators = [system.words(30), hermitian(ladder([1], [5], [2], 1 + 1j))]
    rows = [[0.3, 0], [0, 0.4]]
    assert_differentiates(6, steps, operators, rows, in_sector(backend_name, precision))


def test_a_derivative_that_leaves_runs_dense_if_the_observable_sees_it(backend_name, precision):
    system = sectors.blocked(np.random.default_rng(6), 3, [1, 2])
    steps = [*system.spread(), Gate("rx", (1,), Input(0)), Excitation((0,), (1,), Input(1))]
    options, rows = in_sector(backend_name, precision), [[0, 0.4]]
    assert_differentiates(6, steps, [system.hamiltonian()], rows, options)
    leaving = [[(1.0, {1: "Y"})]]
    with pytest.raises(simulator.InputError, match=r"derivative of gate \d+ \(rx on qubit 1\)"):
        assert_differentiates(6, steps, leaving, rows, options)
    with sectors.sectors_at_any_size():
        stats = assert_differentiates(
            6, steps, leaving, rows, {**options, "representation": "auto"}
        )
    assert stats.representation == "dense"


def test_halves_of_a_hop_may_share_an_input_or_only_its_value(backend_name, precision):
    system = sectors.blocked(np.random.default_rng(7), 3, [1, 2])
    for second in Input(0), Input(1):
        steps = [*system.spread(), Gate("rxx", (0, 2), Input(0)), Gate("ryy", (0, 2), second)]
        options, rows = in_sector(backend_name, precision), [[0.4, 0.4], [0, 0]]
        assert_differentiates(6, steps, [system.hamiltonian()], rows, options)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["expval", "probs"])
def test_pennylanes_measurements_differentiate_through_evolutions(backend_name, kind):
    qml = pytest.importorskip("pennylane")
    from simulator.pennylane.translate import evolution

    hop = qml.X(0) @ qml.X(3) + qml.Y(0) @ qml.Y(3)
    generator = hop + 0.5 * qml.Z(0) @ qml.Z(1) + qml.X(1) @ qml.Y(2) - qml.Y(1) @ qml.X(2)
    matrix = qml.matrix(generator, wire_order=range(4))
    energies, vectors = np.linalg.eigh(matrix)

    def function(x, is_ours):
        qml.BasisState(np.array([1, 1, 0, 0, 0]), range(5))
        qml.DoubleExcitation(x[0], [0, 1, 2, 3])
        qml.SingleExcitation(x[1], [1, 4])
        if is_ours:
            qml.evolve(generator, x[2])
        else:
            qml.QubitUnitary(vectors * np.exp(-1j * x[2] * energies) @ vectors.conj().T, range(4))
        qml.IsingXY(x[3], [3, 4])
        return qml.probs([3, 1]) if kind == "probs" else qml.expval(hop + qml.Z(4))

    device = qml.device("simulator.qubit", wires=5, backend=backend_name, representation="sector")
    ours = qml.QNode(function, device, diff_method="adjoint")
    theirs = qml.QNode(function, qml.device("default.qubit", wires=5))
    for row in np.array([[0.3, 0.7, 0.4, 1.1], [0.3, 0, 0, 0]]):
        with mock.patch.object(evolution, "MATRIX_WIRES", 0):
            assert_near(ours(row, True), theirs(row, False), 1e-10)
            found = qml.jacobian(lambda x: ours(x, True))(qml.numpy.array(row))
        assert_near(found, sectors.gradient(lambda x: theirs(x, False), row), 1e-8)


@pytest.mark.slow
def test_a_variance_counts_what_its_operator_takes_out_of_the_sector(backend_name):
    qml = pytest.importorskip("pennylane")

    def function(operator):
        qml.BasisState(np.array([1, 1, 0, 0]), range(4))
        qml.SingleExcitation(0.7, [0, 2])
        qml.SingleExcitation(0.4, [1, 3])
        return qml.var(operator)

    ours = qml.QNode(function, qml.device("simulator.qubit", wires=4, backend=backend_name))
    theirs = qml.QNode(function, qml.device("default.qubit", wires=4))
    hops = [qml.X(0) @ qml.X(wire) + qml.Y(0) @ qml.Y(wire) + qml.Z(1) for wire in (2, 3)]
    with sectors.sectors_at_any_size():
        for operator in *hops, hops[0] + qml.X(1), qml.X(0) @ qml.X(2):
            assert_near(ours(operator), theirs(operator), 1e-10)
