"""Seeded circuits that reach every kind of step, with a plain NumPy simulation of them."""

from unittest import mock

import numpy as np

from simulator import _core
from simulator.backends import models
from simulator.backends.cards import H100
from simulator.backends.cpu import CpuBackend
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.engine.plans.adjoint import backpropagate
from simulator.engine.plans.evolve import evolve
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import gather, scatter

X, Y, Z = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
SWAP = np.eye(4)[[0, 2, 1, 3]]

# Each of these gates is exp(-i angle G), for its G.
GENERATORS = {
    "gphase": -np.eye(1),
    "rx": X / 2,
    "ry": Y / 2,
    "rz": Z / 2,
    "p": np.diag([0, -1]),
    "cp": np.diag([0, 0, 0, -1]),
    "crx": np.kron(X / 2, np.diag([0, 1])),
    "rxx": np.kron(X, X) / 2,
    "rzz": np.kron(Z, Z) / 2,
    "rzx": np.kron(X, Z) / 2,
}
FIXED = {
    "x": X,
    "z": Z,
    "h": (X + Z) / np.sqrt(2),
    "swap": SWAP,
    "iswap": SWAP * [1, 1j, 1j, 1],
    "cx": np.eye(4)[[0, 3, 2, 1]],
    "cz": np.diag([1, 1, 1, -1]),
    "ccx": np.eye(8)[[0, 1, 2, 7, 4, 5, 6, 3]],
}
FLAVOURS = {
    "mixed": [*GENERATORS, *FIXED, "matrix", "matrix", "diagonal"],
    "phases": ["h", "cp", "cp", "cp", "cz", "rzz", "rzz", "p", "rz", "gphase"],
    "moves": ["x", "cx", "cx", "cx", "ccx", "ccx", "swap", "ry"],
    "even": ["rxx", "rxx", "rzz", "iswap", "rz", "x"],
    "dense": ["matrix"],
}
TOLERANCE = {"double": 1e-12, "single": 2e-5}


class Soup:
    """With a batch, each angle is a symbol that has a value for each of its rows."""

    def __init__(self, seed, qubits, length, batch=0):
        self.rng = rng = np.random.default_rng(seed)
        self.qubits, self.batch = qubits, max(batch, 1)
        names = list(FLAVOURS.values())[seed % len(FLAVOURS)]
        gates = []
        while len(gates) < length:
            gate = self._draw(str(rng.choice(names)), symbolic=batch > 0)
            gates += [gate] if gate else []
        self.gates = GateSequence(gates)
        self.angles = rng.uniform(-4, 4, (self.batch, len(self.gates.symbols)))
        # Angles at which a matrix loses entries must not change what the plan assumed of it.
        self.angles[rng.random(self.angles.shape) < 0.1] = 0

    def _draw(self, name, symbolic):
        rng, params, table = self.rng, (), None
        if name in ("matrix", "diagonal"):
            width = rng.choice([1, 1, 2, 2, 2, 2, 2, 2, 3, 4, 5])
            if name == "matrix":
                table = np.linalg.qr(self._normal(1 << width, 1 << width))[0]
            else:
                table = np.exp(1j * rng.uniform(0, 7, 1 << width))
        else:
            width = len({**GENERATORS, **FIXED}[name]).bit_length() - 1
            if name in GENERATORS:
                params = (Symbol() if symbolic else rng.uniform(-4, 4),)
        extra = rng.integers(1, 8) if rng.random() < 0.12 else 0
        if width + extra > self.qubits:
            return None
        chosen = tuple(int(qubit) for qubit in rng.permutation(self.qubits)[: width + extra])
        split = width + rng.integers(extra + 1)
        parts = chosen[:width], params, chosen[width:split], chosen[split:]
        return Gate(name, *parts, bool(rng.random() < 0.2), table)

    def _normal(self, *shape):
        return self.rng.normal(size=shape) + 1j * self.rng.normal(size=shape)

    def random_states(self):
        states = self._normal(self.batch, 1 << self.qubits)
        return states / np.linalg.norm(states, axis=1, keepdims=True)

    def simulate(self, states, angles=None):
        angles = self.angles if angles is None else angles
        rows = zip(states, angles, strict=True)
        return np.array([self._simulate(state, iter(row)) for state, row in rows])

    def _simulate(self, state, angles):
        tensor = state.astype(complex).reshape((2,) * self.qubits).T
        for gate in self.gates.gates:
            matrix = self._matrix(gate, angles)
            order = gate.controls + gate.open_controls + gate.qubits[::-1]
            view = np.moveaxis(tensor, order, range(len(order)))
            view = view[(1,) * len(gate.controls) + (0,) * len(gate.open_controls) + (...,)]
            view[...] = (matrix @ view.reshape(len(matrix), -1)).reshape(view.shape)
        return tensor.T.ravel()

    def _matrix(self, gate, angles):
        if gate.name in GENERATORS:
            angle = next(angles) if isinstance(gate.params[0], Symbol) else gate.params[0]
            levels, basis = np.linalg.eigh(GENERATORS[gate.name])
            matrix = basis * np.exp(-1j * angle * levels) @ basis.conj().T
        elif gate.name == "diagonal":
            matrix = np.diag(gate.table)
        else:
            matrix = FIXED.get(gate.name, gate.table)
        return matrix.conj().T if gate.inverse else matrix


def check_evolution(machine, soup):
    """From |0...0>, once more on the result under its new qubit map, and from a dense state."""
    state = ShardedState(machine, soup.qubits, soup.batch, soup.gates.widest)
    # A blank state's memory must not be read.
    state.overwrite()
    for shard, *_ in state.shards(writes=True):
        machine.backend.write(shard, np.full(shard.shape, np.nan, shard.dtype))
    state.reset()
    expected = np.zeros((soup.batch, 1 << soup.qubits))
    expected[:, 0] = 1
    for attempt in range(3):
        if attempt == 2:
            expected = soup.random_states()
            scatter(state, expected)
        evolve(state, soup.gates, soup.angles)
        expected = soup.simulate(expected)
        error = np.linalg.norm(gather(state) - expected, axis=1).max()
        assert error < TOLERANCE[machine.backend.precision], attempt
    return state.work


def check_gradient(machine, soup):
    """Against central differences along random directions."""
    start, weights = soup.random_states(), soup.random_states()
    state = ShardedState(machine, soup.qubits, soup.batch, soup.gates.widest)
    scatter(state, soup.simulate(start))
    costate = state.empty_like()
    scatter(costate, weights)
    gradients = backpropagate(state, costate, soup.gates, soup.angles)
    tolerance = TOLERANCE[machine.backend.precision]
    assert np.linalg.norm(gather(state) - start, axis=1).max() < tolerance
    for step in 1e-6 * soup.rng.normal(size=(2, *soup.angles.shape)):
        change = soup.simulate(start, soup.angles + step) - soup.simulate(start, soup.angles - step)
        expected = np.sum(weights.conj() * change, axis=1).real
        assert np.abs(np.sum(gradients * step, axis=1) - expected).max() < 1e-6 * max(
            tolerance, 1e-8
        )


class ShapedCpu(CpuBackend):
    """The CPU kernel under a tile model of the test's choice."""

    def __init__(self, precision, model, **options):
        super().__init__(precision, threads=2, **options)
        self._model = model

    def model(self, local_bits, adjoint=False):
        return self._model


def searched_gpu_tiles(precision):
    """The GPU's tiles, with the search that it makes only for a large state."""
    with mock.patch.object(models, "_GPU_QUICK_BITS", 10 - (precision == "single")):
        return models._cuda_model.__wrapped__(precision, H100.step_costs(precision))


def small_tiles(tile_bits, quick_bits, max_selectors=4):
    """Makes a few qubits behave like many. The lower `quick_bits`, the harder the search."""
    return _core.TileModel(
        tile_bits=tile_bits,
        pinned_bits=tile_bits - 5,
        max_selectors=max_selectors,
        block_cost=(0.1, 0.1, 0.14, 0.14, 0.21),
        phase_cost=0.1,
        permutation_cost=0.1,
        overlap=3,
        quick_bits=quick_bits,
        asynchronous=True,
    )
