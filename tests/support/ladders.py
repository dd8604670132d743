"""Seeded circuits that spell out rotations with Clifford gates."""

import numpy as np

from mpitests import reference
from simulator import _core
from simulator.backends.models import CUDA
from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.gates.table import GATE_TYPES
from simulator.engine.plans.planning import Plan, Start
from simulator.engine.state.qubit_map import QubitMap
from tests.support.gate_soup import Soup

SINGLES = ["h", "s", "sdg", "sx", "x", "y", "z"]
# These keep the form of a rotation in any frame, and the others only in one without H.
IN_ANY_FRAME = ["rz", "rx", "ry", "p", "rzz", "rxx", "rzx", "t", "gphase"]
IN_A_DIAGONAL_FRAME = [
    "double_excitation",
    "single_excitation_plus",
    "xx_plus_yy",
    "crx",
    "u",
    "ccx",
]
FLAVOURS = 5


class Ladders(Soup):
    """Conjugated gates. By the seed, frames stay open or meet gates that are no rotations."""

    def __init__(self, seed, qubits, count, batch=0):
        self.rng = rng = np.random.default_rng(seed)
        self.qubits, self.batch, self._symbolic = qubits, max(batch, 1), batch > 0
        flavour, gates = seed % FLAVOURS, []
        if flavour == 1:
            gates += [self._gate("u") for _ in range(qubits)]
        if flavour == 2:
            gates += self._clifford(20, SINGLES)
        for _ in range(count):
            gates += self._conjugated()
            if flavour == 3 and rng.random() < 0.3:
                gates += [self._gate(str(rng.choice(["ecr", "swap", "iswap", "c4x", "dcx"])))]
            if flavour == 4 and rng.random() < 0.3:
                gates += [self._gate(str(rng.choice([*SINGLES, "u"])), constant=True)]
        self.gates = GateSequence(gates)
        self.angles = rng.uniform(-4, 4, (self.batch, len(self.gates.symbols)))
        self.angles[rng.random(self.angles.shape) < 0.1] = 0

    def _conjugated(self):
        rng, is_diagonal = self.rng, self.rng.random() < 0.4
        frame = self._clifford(40, ["s", "x", "y"] if is_diagonal else SINGLES)
        names = IN_A_DIAGONAL_FRAME + ["rz"] * 2 if is_diagonal else IN_ANY_FRAME
        core = [self._gate(str(name)) for name in rng.choice(names, rng.integers(1, 3))]
        # Another way back than the way there, which differs from it by a phase.
        turn = [Gate(name, (0,)) for name in ["h", "s"] * 3 * rng.integers(2)]
        return [*frame, *core, *turn, *(gate.inverted() for gate in reversed(frame))]

    def _clifford(self, length, singles):
        names = self.rng.choice(["cx"] * 12 + ["cy", "cz", *singles], length)
        gates = [self._gate(str(name)) for name in names]
        control, target = self.rng.permutation(self.qubits)[:2].tolist()
        return [*gates, Gate("x", (target,), open_controls=(control,))]

    def _gate(self, name, constant=False):
        rng, kind = self.rng, GATE_TYPES[name]
        is_variable = self._symbolic and not constant and rng.random() < 0.7
        params = [Symbol() if is_variable else rng.uniform(-4, 4) for _ in range(kind.params)]
        return Gate(
            name, tuple(rng.permutation(self.qubits)[: kind.qubits].tolist()), tuple(params)
        )

    def _matrix(self, gate, angles):
        params = [next(angles) if isinstance(p, Symbol) else p for p in gate.params]
        matrix = reference.gate_matrix(gate.name, params)
        return matrix.conj().T if gate.inverse else matrix


def actions(gates, qubits, traits=CUDA, adjoint=False, ranks=1):
    local_bits = qubits - ranks.bit_length() + 1
    model = traits.tile_model("double", local_bits, adjoint)
    start = Start(model, QubitMap.in_order(range(qubits)), local_bits, ranks, False, adjoint)
    return list(Plan(gates, start))


def rotation_passes(*arguments, **keywords):
    return [one for one in actions(*arguments, **keywords) if isinstance(one, _core.RotationPass)]
