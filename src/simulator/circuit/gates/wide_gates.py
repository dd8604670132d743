"""Operations on any number of qubits as O(width) gates, which the planner merges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.gates.gate import Angle, Gate, undone
from simulator.circuit.gates.table import GATE_TYPES

_Qubits = tuple[int, ...]


class Conjugation(NamedTuple):
    """An operation as three runs of gates: `frame`, `core`, and the frame undone."""

    core: list[Gate]
    frame: tuple[Gate, ...] = ()

    def gates(
        self, controls: Sequence[int] = (), open_controls: Sequence[int] = (), inverse: bool = False
    ) -> list[Gate]:
        """List all its gates. Controls and inversion touch only the core."""
        core = [
            gate._replace(
                controls=(*gate.controls, *controls),
                open_controls=(*gate.open_controls, *open_controls),
            )
            for gate in (undone(self.core) if inverse else self.core)
        ]
        return [*self.frame, *core, *undone(self.frame)]


# The gates that turn a Pauli operator into Z, and into X.
TO_Z = {"X": "h", "Y": "sx"}
_TO_X = {"Z": "h", "Y": "sdg"}


def phase(angle: float | Angle, controls: _Qubits = (), open_controls: _Qubits = ()) -> Gate:
    """Multiply by exp(i angle) where the controls are 1 and the open controls are 0."""
    return Gate("gphase", (), (angle,), controls, open_controls)


def _z_string(string: _Qubits, pivot: int) -> tuple[Gate, ...]:
    """Build a frame that multiplies a generator that flips `pivot` by Z on all of `string`."""
    return tuple(Gate("cz", (qubit, pivot)) for qubit in string)


def pauli_rotation(qubits: _Qubits, angle: float | Angle, word: str) -> Conjugation:
    """Build exp(-i angle P / 2), for a word with a letter for each qubit."""
    letters = {qubit: letter for qubit, letter in zip(qubits, word, strict=True) if letter != "I"}
    if not letters:
        return Conjugation([phase(angle * -0.5)])
    name = "r" + "".join(letters.values()).lower()
    if name in GATE_TYPES:
        return Conjugation([Gate(name, tuple(letters), (angle,))])
    pivot = min(letters, key=lambda qubit: letters[qubit] == "Z")
    turns = {qubit: (_TO_X if qubit == pivot else TO_Z).get(p) for qubit, p in letters.items()}
    frame = tuple(Gate(turn, (qubit,)) for qubit, turn in turns.items() if turn)
    string = tuple(qubit for qubit in letters if qubit != pivot)
    return Conjugation([Gate("rx", (pivot,), (angle,))], frame + _z_string(string, pivot))


def fermionic_single(qubits: _Qubits, angle: Angle) -> Conjugation:
    """Build a single excitation between the end qubits, with its Jordan-Wigner string."""
    core = Gate("single_excitation", (qubits[-1], qubits[0]), (angle,))
    return Conjugation([core], _z_string(qubits[1:-1], qubits[0]))


def fermionic_double(qubits: _Qubits, angle: Angle, occupied: int) -> Conjugation:
    """Build a double excitation between the ends of the first `occupied` qubits and of the rest."""
    first, second = qubits[:occupied], qubits[occupied:]
    core = Gate("double_excitation", (first[0], first[-1], second[0], second[-1]), (angle,))
    return Conjugation([core], _z_string(first[1:-1] + second[1:-1], first[0]))


def projector_phase(qubits: _Qubits, angle: Angle, dimension: int) -> Conjugation:
    """Multiply the indices below `dimension` by exp(i angle), and the others by exp(-i angle).

    The first qubit is the highest bit. Those indices are one subcube for each set bit.
    """
    if dimension == 1 << len(qubits):
        return Conjugation([phase(angle)])
    core = [phase(angle * -1)]
    ones: _Qubits = ()
    zeros: _Qubits = ()
    for qubit, bit in zip(qubits, f"{dimension:0{len(qubits)}b}", strict=True):
        if bit == "1":
            core.append(phase(angle * 2, ones, (*zeros, qubit)))
            ones += (qubit,)
        else:
            zeros += (qubit,)
    return Conjugation(core)


def grover(qubits: _Qubits) -> Conjugation:
    """Reflect about the uniform superposition."""
    frame = tuple(Gate("h", (qubit,)) for qubit in qubits)
    return Conjugation([phase(np.pi), phase(np.pi, open_controls=qubits)], frame)


def diagonal(qubits: _Qubits, entries: Matrix) -> Gate:
    """Make a diagonal gate whose index has the first qubit as its lowest bit."""
    return Gate("diagonal", qubits, table=np.asarray(entries, np.complex128).ravel())


def permutation(sources: Sequence[int]) -> Conjugation:
    """Move the state of qubit `sources[q]` to each qubit q, by swaps."""
    held, swaps = list(range(len(sources))), []
    for qubit, source in enumerate(sources):
        other = held.index(source, qubit)
        if other != qubit:
            held[qubit], held[other] = held[other], held[qubit]
            swaps.append(Gate("swap", (qubit, other)))
    return Conjugation(swaps)


def rz_entries(angles: Angles) -> Matrix:
    """Return the diagonals of a Z rotation by each angle, one after another along the last axis."""
    entries = np.exp(np.multiply.outer(angles, [-0.5j, 0.5j]))
    return np.reshape(entries, (*np.shape(angles)[:-1], -1))


def multiplexed_rotation(qubits: _Qubits, angles: Angles, axis: str) -> Conjugation:
    """Rotate the first qubit by the angle that the others select, lowest bit first."""
    frame = (Gate(TO_Z[axis], qubits[:1]),) if axis in TO_Z else ()
    return Conjugation([diagonal(qubits, rz_entries(angles))], frame)


def multiplexer(qubits: _Qubits, unitaries: Matrix) -> Conjugation:
    """Apply to the first qubit the 2 x 2 unitary that the others select, lowest bit first.

    Each is a Y rotation between two diagonals, which its first column and determinant fix.
    """
    column = unitaries[:, :, 0]
    after = np.exp(1j * np.angle(column))
    before = np.ones_like(after)
    before[:, 1] = np.linalg.det(unitaries) / after.prod(axis=1)
    angles = 2 * np.arctan2(np.abs(column[:, 1]), np.abs(column[:, 0]))
    rotation = multiplexed_rotation(qubits, angles, "Y").gates()
    return Conjugation([diagonal(qubits, before), *rotation, diagonal(qubits, after)])


def weighted_sum(weights: Sequence[int], total: _Qubits) -> Conjugation:
    """Add `weights[q]` to the register `total`, lowest bit first, for each qubit q that is 1."""
    return Conjugation(
        [
            Gate("x", (total[high],), controls=(qubit, *total[low:high]))
            for qubit, weight in enumerate(weights)
            for low in range(len(total))
            if weight >> low & 1
            for high in reversed(range(low, len(total)))
        ]
    )


def less_than(qubits: _Qubits, bound: int, flag: int) -> list[Gate]:
    """Flip `flag` where the register, lowest bit first, is below `bound`."""
    if bound >= 1 << len(qubits):
        return [Gate("x", (flag,))]
    ones = {qubit for bit, qubit in enumerate(qubits) if max(bound, 0) >> bit & 1}
    return [
        Gate(
            "x",
            (flag,),
            controls=tuple(q for q in qubits[bit + 1 :] if q in ones),
            open_controls=(qubit, *(q for q in qubits[bit + 1 :] if q not in ones)),
        )
        for bit, qubit in enumerate(qubits)
        if qubit in ones
    ]
