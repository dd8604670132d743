"""Comparisons of `simulator.qubit` with default.qubit, and the circuits to make them on."""

import numpy as np
import pennylane as qml

# Enough for eight ranks to have a shard each. The labels are mixed and unsorted on purpose.
WIRES = ["b", 3, "a", 0, -1, "aux", 1]


def device(backend_name, wires=WIRES, **options):
    return qml.device("simulator.qubit", wires=wires, backend=backend_name, **options)


def oracle(wires=WIRES):
    return qml.device("default.qubit", wires=wires)


def assert_close(found, expected, tolerance=1e-9):
    """The same nesting, shapes and values. NaN matches nothing."""
    if isinstance(expected, tuple | list):
        assert isinstance(found, tuple | list)
        for pair in zip(found, expected, strict=True):
            assert_close(*pair, tolerance)
    else:
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, equal_nan=False)


def assert_same_values(backend_name, circuit, *arguments, wires=WIRES, **options):
    found = qml.QNode(circuit, device(backend_name, wires), **options)(*arguments)
    assert_close(found, qml.QNode(circuit, oracle(wires), **options)(*arguments))


def loss_of(qnode):
    """One number that depends on every result, each in its own way."""

    def loss(*arguments):
        results = qnode(*arguments)
        listed = results if isinstance(results, tuple | list) else [results]
        flat = qml.math.concatenate([qml.math.reshape(result, (-1,)) for result in listed])
        weights = qml.math.convert_like(np.cos(np.arange(len(flat))), flat)
        return qml.math.sum(qml.math.sin(flat + 0.3) * weights)

    return loss


def expected_gradient(circuit, *arguments, wires=WIRES):
    loss = loss_of(qml.QNode(circuit, oracle(wires), diff_method="backprop"))
    return qml.grad(loss)(*map(qml.numpy.array, arguments))


def assert_same_gradient(backend_name, circuit, *arguments, wires=WIRES, **options):
    qnode = qml.QNode(circuit, device(backend_name, wires), **{"diff_method": "adjoint", **options})
    found = qml.grad(loss_of(qnode))(*map(qml.numpy.array, arguments))
    assert_close(found, expected_gradient(circuit, *arguments, wires=wires))


def random_matrix(width, seed):
    return np.random.default_rng(seed).normal(size=(2**width, 2**width, 2)) @ [1, 1j]


def unitary(width, seed=0):
    return np.linalg.qr(random_matrix(width, seed))[0]


def hermitian(width, seed=0):
    matrix = random_matrix(width, seed)
    return (matrix + matrix.conj().T) / 2**width


def dense_state(wires=WIRES, seed=0):
    amplitudes = np.random.default_rng(seed).normal(size=(2 ** len(wires), 2)) @ [1, 1j]
    return qml.StatePrep(amplitudes / np.linalg.norm(amplitudes), wires)


def _plain(name):
    kind = getattr(qml, name)
    return kind.num_wires, lambda x, w: kind(*(x[i] for i in range(kind.num_params)), wires=w)


_PLAIN = """
    PauliX PauliY PauliZ Hadamard S T SX RX RY RZ PhaseShift Rot U1 U2 U3 CNOT CY CZ CH SWAP ISWAP
    SISWAP PSWAP ECR CRX CRY CRZ CRot ControlledPhaseShift CPhaseShift00 CPhaseShift01 CPhaseShift10
    IsingXX IsingXY IsingYY IsingZZ Toffoli CCZ CSWAP SingleExcitation SingleExcitationPlus
    SingleExcitationMinus DoubleExcitation DoubleExcitationPlus DoubleExcitationMinus
    OrbitalRotation FermionicSWAP QubitCarry QubitSum
"""

# By name, an operation's number of wires, and a function of three angles and wires that makes it.
OPERATIONS = {name: _plain(name) for name in _PLAIN.split()} | {
    "Identity": (2, lambda x, w: qml.Identity(w)),
    "GlobalPhase": (0, lambda x, w: qml.GlobalPhase(x[0])),
    "MultiRZ1": (1, lambda x, w: qml.MultiRZ(x[0], w)),
    "MultiRZ5": (5, lambda x, w: qml.MultiRZ(x[0], w)),
    "PauliRotII": (2, lambda x, w: qml.PauliRot(x[0], "II", w)),
    "PauliRotZX": (2, lambda x, w: qml.PauliRot(x[0], "ZX", w)),
    "PauliRotXY": (2, lambda x, w: qml.PauliRot(x[0], "XY", w)),
    "PauliRotZYIXY": (5, lambda x, w: qml.PauliRot(x[0], "ZYIXY", w)),
    "PCPhase5": (3, lambda x, w: qml.PCPhase(x[0], 5, w)),
    "PCPhase4": (2, lambda x, w: qml.PCPhase(x[0], 4, w)),
    "FermionicSingle": (4, lambda x, w: qml.FermionicSingleExcitation(x[0], w)),
    "FermionicDouble": (5, lambda x, w: qml.FermionicDoubleExcitation(x[0], w[:3], w[3:])),
    "Evolution": (2, lambda x, w: qml.evolve(qml.Y(w[0]) @ qml.Z(w[1]), x[0])),
    "Power": (1, lambda x, w: qml.pow(qml.RY(0.4, w), 3)),
    "Root": (2, lambda x, w: qml.pow(qml.SWAP(w), 0.5)),
    "MultiControlledX": (5, lambda x, w: qml.MultiControlledX(w, [1, 0, 0, 1])),
    "Grover": (4, lambda x, w: qml.GroverOperator(w)),
    "QFT": (4, lambda x, w: qml.QFT(w)),
    "Unitary1": (1, lambda x, w: qml.QubitUnitary(unitary(1), w)),
    "Unitary3": (3, lambda x, w: qml.QubitUnitary(unitary(3), w)),
    "Unitary5": (5, lambda x, w: qml.QubitUnitary(unitary(5), w)),
    "ControlledUnitary": (3, lambda x, w: qml.ControlledQubitUnitary(unitary(2), w)),
    "Diagonal2": (2, lambda x, w: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(4) ** 2), w)),
    "Diagonal5": (5, lambda x, w: qml.DiagonalQubitUnitary(np.exp(1j * np.arange(32) ** 2), w)),
    "BlockEncode": (2, lambda x, w: qml.BlockEncode(hermitian(1) / 4, w)),
}


def shuffled(rng):
    return [WIRES[place] for place in rng.permutation(len(WIRES))]


def apply_at_random(name, angles, rng, modifiers):
    """Queue an operation on random wires. `modifiers` has "a" for an adjoint, "c" for a control."""
    width, make = OPERATIONS[name]
    wires = shuffled(rng)
    op = make(angles, wires[:width])
    for modifier in modifiers:
        if modifier == "a":
            op = qml.adjoint(op)
        else:
            op = qml.ctrl(op, wires.pop(), control_values=[bool(rng.integers(2))])


def random_circuit(seed, depth=24):
    """A function of a (depth, 3) array of angles, and such an array."""

    def circuit(angles):
        rng = np.random.default_rng(seed)
        if seed % 2:
            dense_state(seed=seed)
        else:
            for wire in WIRES[1:]:
                qml.RY(rng.uniform(0, 3), wire)
        for step, name in enumerate(rng.choice(list(OPERATIONS), depth)):
            apply_at_random(name, angles[step], rng, rng.choice(["", "", "", "a", "c", "cac"]))
        a, b, c, d, *_ = shuffled(rng)
        return (
            qml.expval(0.7 * qml.X(a) @ qml.Y(b) - qml.Z(c) + 0.2 * qml.Y(d) @ qml.Z(a)),
            qml.expval(qml.Hermitian(hermitian(2, seed), [d, b])),
            qml.probs([c, a, d]),
        )

    return circuit, np.random.default_rng(seed).uniform(-4, 4, (depth, 3))
