"""The device's operations and wires, against default.qubit and closed forms."""

import numpy as np
import pennylane as qml
import pytest
import scipy.sparse
from pennylane.exceptions import DeviceError, WireError

import simulator
from tests.support.pennylane_oracle import (
    OPERATIONS,
    WIRES,
    apply_at_random,
    assert_close,
    assert_same_values,
    dense_state,
    device,
    oracle,
    random_circuit,
    unitary,
)

# A dense matrix on this many wires would take 16 TiB.
WIDE = 20


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_is_right_under_any_nesting_of_controls_and_adjoints(backend_name, name):
    def circuit():
        rng = np.random.default_rng(list(name.encode()))
        dense_state()
        for modifiers in ("", "a", "c", "acac", "cac"):
            apply_at_random(name, rng.uniform(-7, 7, 3), rng, modifiers)
        return qml.state()

    assert_same_values(backend_name, circuit)


@pytest.mark.parametrize("seed", range(4))
def test_random_circuits_match_in_value(backend_name, seed):
    assert_same_values(backend_name, *random_circuit(seed))


def test_single_precision_is_close_and_returns_its_own_type(backend_name):
    circuit, angles = random_circuit(5)

    def final_state():
        for measurement in circuit(angles):
            qml.QueuingManager.remove(measurement)
        return qml.state()

    state = qml.QNode(final_state, device(backend_name, c_dtype=np.complex64))()
    assert state.dtype == np.complex64
    assert_close(state, qml.QNode(final_state, oracle())(), 1e-5)


@pytest.mark.parametrize("wire", [WIRES[0], WIRES[-1]])
def test_a_full_turn_of_rz_flips_the_sign(backend_name, wire):
    @qml.qnode(device(backend_name))
    def circuit():
        dense_state()
        qml.RZ(2 * np.pi, wire)
        return qml.state()

    assert_close(circuit(), -dense_state().data[0])


def test_a_global_phase_needs_no_wires_and_shows_under_a_control(backend_name):
    @qml.qnode(device(backend_name, 1))
    def circuit():
        qml.GlobalPhase(0.3)
        qml.H(0)
        qml.ctrl(qml.GlobalPhase(0.5), 0)
        return qml.state()

    assert_close(circuit(), np.exp([-0.3j, -0.8j]) / np.sqrt(2))


@pytest.mark.parametrize(
    ("gate", "phases"), [(qml.CRZ, [0, 0, -0.5, 0.5]), (qml.ControlledPhaseShift, [0, 0, 0, 1])]
)
def test_controlled_rz_and_controlled_phase_differ(backend_name, gate, phases):
    @qml.qnode(device(backend_name, 2))
    def circuit():
        qml.H(0), qml.H(1)
        gate(1.0, [0, 1])
        return qml.state()

    assert_close(circuit(), np.exp(1j * np.array(phases)) / 2)


@pytest.mark.parametrize(
    "stored",
    [
        np.asfortranarray,
        lambda matrix: np.repeat(matrix, 2, axis=1)[:, ::2],
        lambda matrix: matrix[::-1].copy()[::-1],
        scipy.sparse.csr_matrix,
    ],
    ids=["fortran", "strided", "reversed", "sparse"],
)
def test_the_storage_of_a_matrix_changes_nothing(backend_name, stored):
    def circuit(matrix):
        dense_state()
        qml.QubitUnitary(matrix, [1, "b"])
        return qml.state()

    found = qml.QNode(circuit, device(backend_name))(stored(unitary(2)))
    assert_close(found, qml.QNode(circuit, oracle())(unitary(2)))


PREPARATIONS = {
    "permuted": lambda: dense_state(WIRES[::-1]),
    "partial": lambda: dense_state([1, "b", 0]),
    "real": lambda: qml.StatePrep([0, 1, 0, 0], ["a", "b"]),
    "padded": lambda: qml.AmplitudeEmbedding([1, 2, 3], [0, "b"], pad_with=0.5, normalize=True),
    "sparse": lambda: qml.StatePrep(scipy.sparse.csr_matrix([[0, 0.6, 0, 0.8j]]), [1, "b"]),
    "broadcast": lambda: qml.StatePrep(unitary(2)[:3], [1, "b"]),
    "basis": lambda: qml.BasisState([1, 0, 1, 1], [1, "a", "b", 0]),
    "embedded": lambda: qml.BasisEmbedding(5, [1, "a", "b"]),
    "midway": lambda: (qml.H("a"), dense_state([1, "b"]), qml.BasisState([1], [0])),
}


@pytest.mark.parametrize("name", PREPARATIONS)
def test_states_are_prepared_in_the_order_of_their_wires(backend_name, name):
    def circuit():
        PREPARATIONS[name]()
        qml.CRX(0.4, ["b", 3])
        return qml.state()

    assert_same_values(backend_name, circuit)


@pytest.mark.parametrize("labels", [(2, 0, 1), ("z", 5, "k"), (3, 1, 7)])
def test_a_device_without_wires_orders_them_as_default_qubit_does(backend_name, labels):
    def circuit():
        qml.RX(0.3, labels[0])
        qml.CRY(0.9, labels[:2])
        return qml.state(), qml.probs(), qml.probs(labels[::-1])

    assert_same_values(backend_name, circuit, wires=None)


def test_a_circuit_without_gates_leaves_zeros(backend_name):
    assert_same_values(backend_name, lambda: (qml.state(), qml.expval(qml.Z("a"))))


def test_allocated_wires_are_taken_from_the_idle_ones(backend_name):
    def circuit():
        qml.RX(0.8, "a")
        with qml.allocate(1, state="zero", restored=True) as spare:
            qml.CNOT(["a", spare[0]])
            qml.CRY(0.5, [spare[0], "b"])
            qml.CNOT(["a", spare[0]])
        return qml.probs(["a", "b"])

    assert_same_values(backend_name, circuit)
    assert_same_values(backend_name, circuit, wires=None)


def test_graph_based_decomposition_reaches_the_native_gates(backend_name):
    with qml.decomposition.toggle_graph_ctx(True):
        assert_same_values(backend_name, *random_circuit(6))


def word(letters):
    return qml.pauli.string_to_pauli_word(letters)


def on_every_wire(gate):
    for wire in range(WIDE):
        gate(wire)


def wide_rotation():
    qml.PauliRot(0.7, "XY" * (WIDE // 2), range(WIDE))
    return qml.expval(2.5 * word("YY" + "XY" * (WIDE // 2 - 1)))


def wide_multi_rz():
    on_every_wire(qml.H)
    qml.MultiRZ(0.7, range(WIDE))
    return qml.expval(word("Y" + "Z" * (WIDE - 1)))


def wide_grover():
    qml.GroverOperator(range(WIDE))
    return qml.expval(qml.Projector([0] * WIDE, range(WIDE)))


def wide_controlled_x():
    qml.BasisState([1, 0] * (WIDE // 2), range(WIDE))
    qml.RY(0.7, 3)
    qml.MultiControlledX(range(WIDE), ([1, 0] * WIDE)[: WIDE - 1])
    return qml.expval(qml.Z(WIDE - 1))


def wide_excitation():
    qml.X(0), qml.X(WIDE // 2 - 1)
    qml.FermionicDoubleExcitation(0.7, range(WIDE // 2), range(WIDE // 2, WIDE))
    return qml.expval(qml.Z(WIDE - 1))


def wide_diagonal():
    on_every_wire(qml.H)
    qml.DiagonalQubitUnitary(np.exp(0.7j * np.arange(2**WIDE)), range(WIDE))
    return qml.expval(qml.Y(WIDE - 2))


@pytest.mark.parametrize(
    ("circuit", "expected"),
    [
        (wide_rotation, -2.5 * np.sin(0.7)),
        (wide_multi_rz, np.sin(0.7)),
        (wide_grover, (1 - 2 / 2**WIDE) ** 2),
        (wide_controlled_x, -np.cos(0.7)),
        (wide_excitation, np.cos(0.7)),
        (wide_diagonal, np.sin(1.4)),
    ],
)
def test_a_wide_operator_needs_no_matrix_and_no_decomposition(backend_name, circuit, expected):
    qnode = qml.QNode(circuit, device(backend_name, WIDE))
    assert_close(qnode(), expected)
    written, run = (qml.workflow.construct_tape(qnode, level)() for level in ("top", "device"))
    assert len(run.operations) == len(written.operations)


@pytest.mark.parametrize(
    ("operation", "error", "cause"),
    [
        (lambda: qml.X("elsewhere"), WireError, "elsewhere"),
        (lambda: qml.ctrl(qml.BitFlip(0.1, 0), 1), DeviceError, "BitFlip.*not supported"),
        (lambda: qml.RX(0.3 + 1j, 0), simulator.InputError, "must be real"),
        (lambda: qml.DiagonalQubitUnitary([1, 2], 0), simulator.InputError, "modulus 1"),
        (lambda: qml.DiagonalQubitUnitary([1, 1], [0, 1]), simulator.InputError, "shape"),
    ],
)
def test_a_bad_operation_is_refused_and_the_device_lives_on(backend_name, operation, error, cause):
    dev = device(backend_name)
    with pytest.raises(error, match=cause):
        qml.QNode(lambda: (operation(), qml.state())[1], dev)()
    assert qml.QNode(lambda: qml.expval(qml.Z(0)), dev)() == 1
