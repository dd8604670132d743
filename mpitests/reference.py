"""A slow and obvious simulator, which shares no code with the package.

The first qubit of any list is the lowest index bit, and arrays have a leading batch axis.
"""

import functools

import numpy as np
from numpy import pi

PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}


def random_states(rng, qubits, batch=1):
    states = rng.normal(size=(batch, 1 << qubits, 2)).view(complex)[..., 0]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def random_unitary(rng, qubits):
    return np.linalg.qr(random_states(rng, qubits, 1 << qubits))[0]


def gather_bits(indices, bits):
    """The numbers whose bit j is bit `bits[j]` of the indices."""
    return sum(((indices >> bit & 1) << j for j, bit in enumerate(bits)), indices & 0)


def split(states, qubits):
    """The states as (batch, values of the other qubits, values of these), and the way back."""
    width = states.shape[1].bit_length() - 1
    order = [*qubits, *(qubit for qubit in range(width) if qubit not in qubits)]
    places = gather_bits(np.arange(1 << width), order)
    arranged = np.empty_like(states)
    arranged[:, places] = states
    return arranged.reshape(len(states), -1, 1 << len(qubits)), places


def apply(states, matrix, qubits):
    arranged, places = split(states, qubits)
    product = arranged.reshape(-1, arranged.shape[2]) @ matrix.T
    return product.reshape(states.shape)[:, places]


def marginal(states, qubits):
    return split(abs(states) ** 2, qubits)[0].sum(axis=1)


def density_matrix(states, qubits):
    arranged, _ = split(states, qubits)
    return arranged.swapaxes(1, 2) @ arranged.conj()


def apply_word(states, word):
    """`word` has a letter for each qubit."""
    for qubit, letter in enumerate(word):
        if letter != "I":
            pairs = states.reshape(-1, 2, 1 << qubit)
            (a, b), (c, d), low, high = *PAULIS[letter], pairs[:, 0], pairs[:, 1]
            states = np.stack([a * low + b * high, c * low + d * high], 1).reshape(states.shape)
    return states


def word_values(states, words):
    return np.stack([np.vecdot(states, apply_word(states, word)).real for word in words], axis=1)


def controlled(matrix, *values):
    """The matrix, after control qubits that must have these values."""
    for value in reversed(values):
        on = np.diag([1 - value, value])
        matrix = np.kron(matrix, on) + np.kron(np.eye(len(matrix)), np.eye(2) - on)
    return matrix


def _word(letters):
    return functools.reduce(np.kron, [PAULIS[letter] for letter in reversed(letters)])


def _turn(generator, angle):
    values, vectors = np.linalg.eigh(generator)
    return vectors * np.exp(-0.5j * angle * values) @ vectors.conj().T


def _p(angle):
    return np.diag([1, np.exp(1j * angle)])


def _u(theta, phi, lam):
    return _p(phi) @ _turn(_Y, theta) @ _p(lam)


def _hopping(sign, frame, theta, beta):
    z = _word(frame)
    return _turn(z, beta) @ _turn(_word("XX") + sign * _word("YY"), theta / 2) @ _turn(z, -beta)


def _excitation(qubits, outer_sign, angle):
    earlier = (1 << qubits // 2) - 1
    generator = np.zeros((1 << qubits, 1 << qubits), complex)
    generator[earlier, earlier << qubits // 2] = 1j
    generator += generator.conj().T
    return _turn(generator - outer_sign * (np.eye(1 << qubits) - generator @ generator), angle)


def _on_last_qubit(qubits, recipe):
    """A number in the recipe is a CNOT from that qubit."""
    rows = np.eye(1 << qubits, dtype=complex)
    for step in recipe.split():
        if step.isdecimal():
            rows = apply(rows, controlled(_X, 1), [int(step), qubits - 1])
        else:
            rows = apply(rows, _FIXED[step], [qubits - 1])
    return rows.T


_X, _Y, _Z = (PAULIS[letter] for letter in "XYZ")
_SWAP = sum(map(_word, ("II", "XX", "YY", "ZZ"))) / 2
_CX = controlled(_X, 1)
_FIXED = {
    "id": np.eye(2),
    "x": _X,
    "y": _Y,
    "z": _Z,
    "h": (_X + _Z) / 2**0.5,
    "s": _p(pi / 2),
    "sdg": _p(-pi / 2),
    "t": _p(pi / 4),
    "tdg": _p(-pi / 4),
    "sx": _turn(_X - np.eye(2), pi / 2),
    "sxdg": _turn(_X - np.eye(2), -pi / 2),
    "swap": _SWAP,
    "iswap": _turn(_word("XX") + _word("YY"), -pi / 2),
    "dcx": _SWAP @ _CX @ _SWAP @ _CX,
    "ecr": (_word("XI") - _word("YX")) / 2**0.5,
}
_FIXED["rccx"] = _on_last_qubit(3, "h t 1 tdg 0 t 1 tdg h")
_FIXED["rc3x"] = _on_last_qubit(4, "h t 2 tdg h 0 t 1 tdg 0 t 1 tdg h t 2 tdg h")
_TURNED = {
    "gphase": lambda angle: np.array([[np.exp(1j * angle)]]),
    "p": _p,
    "r": lambda theta, phi: _turn(np.cos(phi) * _X + np.sin(phi) * _Y, theta),
    "u": lambda theta, phi, lam, gamma=0: np.exp(1j * gamma) * _u(theta, phi, lam),
    "u2": functools.partial(_u, pi / 2),
    "u3": _u,
    "rot": lambda phi, theta, omega: _turn(_Z, omega) @ _turn(_Y, theta) @ _turn(_Z, phi),
    "pswap": lambda angle: _SWAP @ _turn(_word("ZZ") - np.eye(4), angle),
    "xx_plus_yy": lambda theta, beta: _hopping(1, "ZI", theta, -beta),
    "xx_minus_yy": functools.partial(_hopping, -1, "IZ"),
    **{
        f"r{letters.lower()}": functools.partial(_turn, _word(letters))
        for letters in ("X", "Y", "Z", "XX", "YY", "ZZ", "ZX")
    },
    **{
        f"{size}_excitation{suffix}": functools.partial(_excitation, qubits, sign)
        for size, qubits in (("single", 2), ("double", 4))
        for suffix, sign in (("", 0), ("_plus", 1), ("_minus", -1))
    },
}


def gate_matrix(name, angles):
    """A standard gate. A name such as cx, ccx or c3x has controls before the named gate."""
    if name in _FIXED:
        return _FIXED[name]
    if name in _TURNED:
        return _TURNED[name](*angles)
    controls, rest = (int(name[1]), name[2:]) if name[1].isdecimal() else (1, name[1:])
    return controlled(gate_matrix(rest, angles), *[1] * controls)


def evolve(states, gates):
    for gate in gates:
        if gate.table is None:
            matrix = gate_matrix(gate.name, gate.params)
        else:
            matrix = np.diag(gate.table) if gate.name == "diagonal" else gate.table
        matrix = matrix.conj().T if gate.inverse else matrix
        values = [1] * len(gate.controls) + [0] * len(gate.open_controls)
        operands = [*gate.controls, *gate.open_controls, *gate.qubits]
        states = apply(states, controlled(matrix, *values), operands)
    return states
