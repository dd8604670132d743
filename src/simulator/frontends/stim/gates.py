"""Stim's gates as those of our table. They are equal up to a global phase."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from simulator.circuit.gates.gate import Gate
from simulator.circuit.source_errors import SourceError
from simulator.frontends.stim.operations import Operation
from simulator.frontends.stim.products import Product, products_of

# The gates in the order in which they run.
_ON_ONE_QUBIT = {
    "C_NXYZ": "sx sdg",
    "C_NZYX": "sdg sx",
    "C_XNYZ": "h sx",
    "C_XYNZ": "sxdg s",
    "C_XYZ": "h sxdg",
    "C_ZNYX": "h sdg",
    "C_ZYNX": "s sxdg",
    "C_ZYX": "h s",
    "H": "h",
    "H_NXY": "s x",
    "H_NXZ": "h y",
    "H_NYZ": "sx y",
    "H_XY": "s y",
    "H_YZ": "sx z",
    "I": "",
    "S": "s",
    "SQRT_X": "sx",
    "SQRT_X_DAG": "sxdg",
    "SQRT_Y": "h x",
    "SQRT_Y_DAG": "h z",
    "S_DAG": "sdg",
    "T": "t",
    "T_DAG": "tdg",
    "X": "x",
    "Y": "y",
    "Z": "z",
}
# Each gate is followed by its operands, as places in the pair.
_ON_PAIRS = {
    "CX": "cx:01",
    "CXSWAP": "cx:01 swap:01",
    "CY": "cy:01",
    "CZ": "cz:01",
    "CZSWAP": "cz:01 swap:01",
    "II": "",
    "ISWAP": "iswap:01",
    "ISWAP_DAG": "iswap:01 z:0 z:1",
    "SWAP": "swap:01",
    "SWAPCX": "swap:01 cx:01",
    "XCX": "h:0 cx:01 h:0",
    "XCY": "h:0 cy:01 h:0",
    "XCZ": "cx:10",
    "YCX": "h:1 cy:10 h:1",
    "YCY": "sx:0 cy:01 sxdg:0",
    "YCZ": "cy:10",
}
_PLACES = {"0": slice(1), "1": slice(1, 2), "01": slice(2), "10": slice(None, None, -1)}
# The half-turns of rotations that have no argument.
HALF_TURNS = {"SPP": 0.5, "SPP_DAG": -0.5, "T": 0.25, "T_DAG": -0.25, "TPP": 0.25, "TPP_DAG": -0.25}
_ROTATIONS = {"U3": "u", "R_X": "rx", "R_Y": "ry", "R_Z": "rz"}
_ROTATIONS |= {"R_XX": "rxx", "R_YY": "ryy", "R_ZZ": "rzz"}
_ROOTS = {
    f"SQRT_{letters}{dagger}": (f"r{letters.lower()}", (half_turns,))
    for letters in ("XX", "YY", "ZZ")
    for dagger, half_turns in (("", 0.5), ("_DAG", -0.5))
}
UNITARY = frozenset([*_ON_ONE_QUBIT, *_ON_PAIRS, *HALF_TURNS, *_ROTATIONS, *_ROOTS, "R_PAULI"])

# The gate that turns each Pauli operator into Z, and the one that turns it back.
_BASIS_CHANGES = {"X": ("h", "h"), "Y": ("sx", "sxdg")}
# By the place of a classical control in a pair, the gate that it applies to the other target.
_FEEDBACK = ({"CX": "x", "CY": "y", "CZ": "z"}, {"XCZ": "x", "YCZ": "y", "CZ": "z"})


class Feedback(NamedTuple):
    """A Pauli gate that runs if the record at a negative offset is 1."""

    lookback: int
    gate: Gate


def gates_of(operation: Operation) -> list[Gate]:
    """Translate a unitary operation whose targets are all qubits or Pauli products."""
    name, args = operation.name, operation.args
    if name in _ON_ONE_QUBIT:
        names = _ON_ONE_QUBIT[name].split()
        return [Gate(own, (int(qubit),)) for qubit in operation.targets.split() for own in names]
    if name in _ON_PAIRS:
        steps = (step.split(":") for step in _ON_PAIRS[name].split())
        places = [(own, _PLACES[at]) for own, at in steps]
        return [Gate(own, pair[at]) for pair in grouped(operation, 2) for own, at in places]
    if name in _ROTATIONS or name in _ROOTS:
        own, half_turns = _ROOTS.get(name) or (_ROTATIONS[name], args)
        angles = tuple(math.pi * turns for turns in half_turns)
        groups = grouped(operation, 2 if own in ("rxx", "ryy", "rzz") else 1)
        return [Gate(own, group, angles) for group in groups]
    angle, gates = math.pi * (args[0] if args else HALF_TURNS[name]), list[Gate]()
    for product in products_of(operation):
        if product.letters:
            before, pivot, after = folded(product)
            gates += *before, Gate("rz", (pivot,), (-angle if product.is_negated else angle,))
            gates += after
    return gates


def grouped(operation: Operation, size: int) -> list[tuple[int, ...]]:
    """Group an operation's targets, which are plain qubits."""
    return [*zip(*[map(int, operation.targets.split())] * size, strict=True)]


def basis_change(letter: str, qubits: Sequence[int]) -> tuple[list[Gate], list[Gate]]:
    """Return the gates that turn a Pauli operator on each qubit into Z, and those that undo it."""
    if letter == "Z":
        return [], []
    there, back = ([Gate(name, (qubit,)) for qubit in qubits] for name in _BASIS_CHANGES[letter])
    return there, back


def folded(product: Product) -> tuple[list[Gate], int, list[Gate]]:
    """Return gates that turn a product into Z on one qubit, that qubit, and gates that undo it."""
    changes = [basis_change(letter, [qubit]) for qubit, letter in product.letters.items()]
    pivot, *others = product.letters
    ladder = [Gate("cx", (qubit, pivot)) for qubit in others]
    there, back = ([gate for change in changes for gate in change[side]] for side in (0, 1))
    return there + ladder, pivot, ladder + back


def feedback_of(name: str, first: str, second: str) -> list[Feedback] | None:
    """Return what a pair with a classical target does, or None for two qubits.

    Every sweep bit is 0, as in Stim's samplers.
    """
    if first.isdigit() and second.isdigit():
        return None
    found = []
    for gates, control, other in zip(_FEEDBACK, (first, second), (second, first), strict=True):
        if control.isdigit():
            continue
        if name not in gates:
            raise SourceError(f"{name} would change {control}, which can only be a control")
        if control[0] == "r" and other.isdigit():
            found.append(Feedback(int(control[4:-1]), Gate(gates[name], (int(other),))))
    return found
