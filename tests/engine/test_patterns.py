"""Plans and light cones hold for every value, also where gates cancel at some."""

import itertools

import numpy as np
import pytest

from mpitests import reference
from simulator import _core
from simulator.backends.models import CUDA
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.patterns import gate_pattern, spanning_matrices
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.operators.support import Support
from simulator.distributed.world import World
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.planning import Plan, Start
from simulator.engine.rewrite.light_cones import LightCones
from simulator.engine.state.qubit_map import QubitMap
from tests.support.gate_soup import ShapedCpu, Soup, check_evolution, check_gradient, small_tiles

WITH_ANGLES = [name for name, kind in GATE_TYPES.items() if kind.params]
SPECIAL = np.pi * np.array([0, 0, 0.5, -0.5, 1, 1, 2, 4])


class Repeats(Soup):
    """A few kinds of gates on neighbouring qubits, each of whose angles may be a symbol."""

    def __init__(self, seed, qubits, length):
        self.rng = rng = np.random.default_rng(seed)
        self.qubits, self.batch = qubits, 2
        alphabet = [
            *rng.choice([*GATE_TYPES], 3),
            rng.choice(["h", "x", "cx"]),
            rng.choice(["ry", "rz"]),
        ]
        gates, first = [], 0
        for name in map(str, rng.choice(alphabet, length)):
            kind, first = GATE_TYPES[name], rng.integers(qubits) if rng.random() < 0.25 else first
            width = kind.qubits + (rng.random() < 0.15)
            own = tuple(((first + rng.permutation(max(width, 2))) % qubits)[:width].tolist())
            angles = tuple(
                Symbol() if rng.random() < 0.6 else self._angle() for _ in range(kind.params)
            )
            gates.append(
                Gate(name, own[: kind.qubits], angles, (), own[kind.qubits :], rng.random() < 0.3)
            )
        self.gates = GateSequence(gates)
        self.angles = np.array([[self._angle() for _ in self.gates.symbols] for _ in range(2)])

    def _angle(self):
        return float(
            self.rng.choice(SPECIAL) if self.rng.random() < 0.6 else self.rng.uniform(-4, 4)
        )

    def _matrix(self, gate, angles):
        params = [next(angles) if isinstance(p, Symbol) else p for p in gate.params]
        matrix = reference.gate_matrix(gate.name, params)
        return matrix.conj().T if gate.inverse else matrix


def steps_of(gates, qubits=20):
    model = CUDA.tile_model("double", qubits, False)
    plan = Plan(
        GateSequence(gates), Start(model, QubitMap.in_order(range(qubits)), qubits, 1, False)
    )
    return [kind for one in plan if isinstance(one, _core.Pass) for kind, _ in one.steps]


@pytest.mark.parametrize("name", WITH_ANGLES)
def test_a_gates_pattern_holds_at_any_angles(name):
    kind, rng = GATE_TYPES[name], np.random.default_rng(0)
    for fixed in itertools.product([None, 0.0, np.pi, 0.7], repeat=kind.params):
        pattern = gate_pattern(Gate(name, (), tuple(Symbol() if a is None else a for a in fixed)))
        span = spanning_matrices(pattern).reshape(-1, pattern.size).T
        angles = [rng.uniform(-20, 20) if angle is None else angle for angle in fixed]
        active = slice((1 << kind.controls) - 1, None, 1 << kind.controls)
        matrix = reference.gate_matrix(name, angles)[active, active]
        assert (
            np.linalg.norm(span @ np.linalg.lstsq(span, matrix.ravel())[0] - matrix.ravel()) < 1e-13
        )
        assert np.allclose(matrix[pattern == 1], 1) and np.allclose(
            abs(matrix[pattern % 2 == 1]), 1
        )


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_repeated_gates_give_the_plain_states_and_gradients(first):
    machine = Machine.open(World.alone(), ShapedCpu("double", small_tiles(6, 7)))
    for seed in range(first, first + 20):
        soup = Repeats(seed, 9, 40)
        check_evolution(machine, soup)
        check_gradient(machine, soup)


def test_a_trainable_gate_beside_a_controlled_one_has_its_gradient_wherever_the_control_is():
    machine, soup = (
        Machine.open(World.alone(), ShapedCpu("double", small_tiles(6, 7))),
        Repeats(0, 10, 0),
    )
    layer = [Gate("ry", (qubit,), (Symbol(),)) for qubit in range(5)]
    soup.gates = GateSequence([*layer, *(Gate("ch", (5 + qubit, qubit)) for qubit in range(5))])
    soup.angles = soup.rng.uniform(-3, 3, (2, 5))
    check_gradient(machine, soup)


@pytest.mark.parametrize("first", range(0, 60, 30))
def test_the_gates_outside_a_light_cone_change_no_value(first):
    for seed in range(first, first + 30):
        soup, qubit = Repeats(seed, 6, 12), seed % 6
        start, whole, angles = soup.random_states(), soup.gates, soup.angles
        for letter, (x, z) in {"x": (1, 0), "y": (1, 1), "z": (0, 1)}.items():
            places = LightCones(whole, [Support.of_word(x << qubit, z << qubit)]).gates([0])
            values = []
            for gates, columns in (whole.subsequence(range(len(whole))), whole.subsequence(places)):
                soup.gates = gates
                states = soup.simulate(start, angles[:, columns])
                soup.gates = GateSequence([Gate(letter, (qubit,))])
                values.append((states.conj() * soup.simulate(states, angles[:, :0])).sum(axis=1))
            np.testing.assert_allclose(*values, atol=1e-12)


def test_a_phase_of_any_angle_stays_a_phase_between_cnots():
    spelled = [Gate("cx", (0, 19)), Gate("rz", (19,), (Symbol(),)), Gate("cx", (0, 19))]
    assert steps_of(spelled) == ["phase"]


def test_constants_cancel_beside_a_variable_gate():
    assert steps_of([Gate("rz", (0,), (Symbol(),)), Gate("h", (0,)), Gate("h", (0,))]) == ["phase"]


def test_a_matrix_that_is_small_throughout_is_not_taken_for_zero(machine):
    soup, flip = Soup(0, 8, 0), np.array([[0, 1], [1, 0]], complex)
    scaled = [
        Gate("matrix", (qubit,), table=flip * factor) for qubit, factor in ((0, 1e-16), (5, 1e16))
    ]
    soup.gates = GateSequence([Gate("h", (3,)), *scaled])
    check_evolution(machine, soup)
