"""Noise that is added to the device goes where it does on default.mixed."""

import numpy as np
import pennylane as qml
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Casting complex")

WIRES = range(4)
HAMILTONIAN = 0.4 * qml.X(0) @ qml.Y(1) + 0.7 * qml.Z(1) @ qml.Z(2) + 0.2 * qml.X(3)
LONG_SUM = qml.dot(
    np.linspace(0.1, 1, 40), [qml.Z(n % 4) @ qml.X((n + 1 + n // 20) % 4) for n in range(40)]
)
MODEL = qml.NoiseModel(
    {
        qml.noise.op_in([qml.RX, qml.RY, qml.Rot, qml.H]): qml.noise.partial_wires(
            qml.AmplitudeDamping, 0.1
        ),
        qml.noise.op_in([qml.CNOT, qml.MultiRZ]): lambda op, **_: qml.BitFlip(0.05, op.wires[-1]),
        qml.noise.op_eq(qml.RZ): lambda op, **_: qml.SpecialUnitary(
            op.data[0] * np.ones(3) / 9, op.wires
        ),
    },
    {qml.noise.meas_eq(qml.expval): lambda op, **_: qml.PhaseFlip(0.2, 1)},
)
OPERATIONS = {
    "AngleEmbedding": lambda x: qml.AngleEmbedding(x, WIRES),
    "layers": lambda x: qml.StronglyEntanglingLayers(x[:, None] * np.ones((1, 4, 3)), WIRES),
    "inverse layers": lambda x: qml.adjoint(qml.BasicEntanglerLayers(x[None], WIRES)),
    "UCCSD": lambda x: qml.UCCSD(
        x[:1], WIRES, s_wires=[[0, 1, 2]], init_state=np.array([1, 0, 0, 0])
    ),
    "TrotterProduct": lambda x: qml.TrotterProduct(HAMILTONIAN, x[0]),
    "gates": lambda x: (
        qml.IsingXX(x[0], [0, 1]),
        qml.PauliRot(x[1], "XY", [1, 2]),
        qml.QFT([2, 3]),
    ),
}
ANGLES = np.array([0.2, 0.7, -0.4, 1.1])


def nodes(operation, noisy):
    def circuit(angles):
        operation(angles)
        qml.RY(0.3, 1)
        return qml.expval(LONG_SUM + qml.Z(1))

    names = "simulator.qubit", "default.mixed"
    return [qml.QNode(circuit, noisy(qml.device(name, wires=4))) for name in names]


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_model_reaches_the_gates_inside_an_operation(name):
    ours, theirs = nodes(OPERATIONS[name], lambda device: qml.add_noise(device, MODEL))
    assert ours(ANGLES) == pytest.approx(theirs(ANGLES), abs=1e-9)


def test_transforms_of_the_device_chain_and_are_differentiated():
    def noisy(device):
        return qml.noise.insert(qml.add_noise(device, MODEL), qml.PhaseDamping, 0.1)

    ours, theirs = nodes(lambda x: qml.BasicEntanglerLayers(x[None], WIRES), noisy)
    angles = qml.numpy.array(ANGLES)
    np.testing.assert_allclose(qml.grad(ours)(angles), qml.grad(theirs)(angles), atol=1e-8)


def test_a_jitted_circuit_has_the_devices_noise(jax):
    ours, theirs = nodes(OPERATIONS["AngleEmbedding"], lambda device: qml.add_noise(device, MODEL))
    assert jax.jit(ours)(ANGLES) == pytest.approx(theirs(ANGLES), abs=1e-5)


def test_the_device_that_was_given_stays_without_noise():
    device = qml.device("simulator.qubit", wires=1)
    qml.add_noise(device, MODEL)
    assert qml.QNode(
        lambda: (qml.RX(np.pi, 0), qml.expval(qml.Z(0)))[1], device
    )() == pytest.approx(-1)


@pytest.mark.parametrize("name", ["BitFlip", "PauliError"])
def test_a_users_channel_may_have_a_name_of_pennylanes(name):
    def matrices(p, axis="X"):
        return [np.sqrt(1 - p) * np.eye(2), np.sqrt(p) * getattr(qml, axis)(0).matrix()]

    op = type(name, (qml.operation.Channel,), {"compute_kraus_matrices": staticmethod(matrices)})(
        np.float32(0.3), wires=0
    )
    op.hyperparameters["axis"] = "Z"
    tape = qml.tape.QuantumScript([qml.H(0), op], [qml.expval(qml.X(0))])
    assert qml.execute([tape], qml.device("simulator.qubit"))[0] == pytest.approx(0.4)


def test_a_state_before_the_first_channel_is_a_density_matrix_too():
    @qml.qnode(qml.device("simulator.qubit", wires=1))
    def circuit():
        qml.Snapshot("first")
        qml.Hadamard(0)
        qml.Snapshot("before")
        qml.PhaseFlip(0.2, 0)
        return qml.expval(qml.X(0))

    found = qml.snapshots(circuit)()
    np.testing.assert_allclose(
        [found["first"], found["before"]], [np.diag([1, 0]), np.full((2, 2), 0.5)], atol=1e-12
    )
