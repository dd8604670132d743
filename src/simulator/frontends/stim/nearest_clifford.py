"""Circuits that Stim can run, with the nearest Clifford gate in the place of each extended one."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import stim

from simulator.circuit.gates.table import GATE_TYPES
from simulator.frontends.stim.extended import EXTENDED
from simulator.frontends.stim.gates import HALF_TURNS
from simulator.frontends.stim.operations import Operation, Statement, replaced, text_of, written
from simulator.frontends.stim.products import Product, products_of

_CLIFFORDS = {
    name: gate.unitary_matrix
    for name, gate in stim.gate_data().items()
    if gate.is_unitary and gate.is_single_qubit_gate
}
# Stim's matrices are in single precision.
_TIE = 1e-6
_NEXT_LETTER = {"X": "Y", "Y": "Z", "Z": "X"}


def is_clifford(statements: Sequence[Statement]) -> bool:
    return not any(operation.name in EXTENDED for operation in written(statements))


def rounded(statements: Sequence[Statement]) -> stim.Circuit:
    """Round each extended gate to the nearest Clifford gate, and a tie to the smaller rotation."""
    return stim.Circuit(text_of(replaced(statements, partial(_nearest, twirls=False))))


def twirled(statements: Sequence[Statement]) -> stim.Circuit:
    """Round each extended gate, and follow it by the Pauli twirl of what that has left out."""
    return stim.Circuit(text_of(replaced(statements, partial(_nearest, twirls=True))))


def _nearest(operation: Operation, twirls: bool) -> Iterator[Operation]:
    if operation.name not in EXTENDED:
        yield operation
        return
    parts = _of_u3(operation) if operation.name == "U3" else _of_rotation(operation, twirls)
    for name, args, targets in parts:
        if not args or (twirls and any(args)):
            yield Operation(name, args, targets, operation.line)


_Part = tuple[str, tuple[float, ...], str]


def _of_rotation(operation: Operation, twirls: bool) -> Iterator[_Part]:
    half_turns = operation.args[0] if operation.args else HALF_TURNS[operation.name]
    quarter_turns = int(math.copysign(math.ceil(abs(2 * half_turns) - 0.5), half_turns))
    chance = math.sin(math.pi * (half_turns - quarter_turns / 2) / 2) ** 2
    for product in products_of(operation) if twirls or quarter_turns % 4 else ():
        if product.letters:
            yield from [("SPP", (), str(product))] * (quarter_turns % 4)
            yield from _error(product, chance) if twirls else ()


def _error(product: Product, chance: float) -> Iterator[_Part]:
    """Apply a product by chance. An `E` would end the chain of correlated errors around it."""
    (qubit, letter), *others = product.letters.items()
    if not others:
        yield f"{letter}_ERROR", (chance,), str(qubit)
        return
    # A quarter turn about this axis takes the product to the third letter on one qubit.
    axis = str(Product(product.letters | {qubit: _NEXT_LETTER[letter]}))
    yield "SPP", (), axis
    yield f"{_NEXT_LETTER[_NEXT_LETTER[letter]]}_ERROR", (chance,), str(qubit)
    yield "SPP_DAG", (), axis


def _of_u3(operation: Operation) -> Iterator[_Part]:
    matrix = GATE_TYPES["u"].matrix(*(math.pi * turns for turns in operation.args))
    overlaps = {name: abs(np.vdot(own, matrix)) for name, own in _CLIFFORDS.items()}
    best = max(overlaps.values())
    tied = (name for name, overlap in overlaps.items() if overlap > best - _TIE)
    nearest = max(tied, key=lambda name: abs(np.trace(_CLIFFORDS[name])))
    rest = matrix @ _CLIFFORDS[nearest].conj().T
    chances = tuple(float(abs(np.vdot(_CLIFFORDS[letter], rest)) ** 2 / 4) for letter in "XYZ")
    for qubit in operation.targets.split():
        yield nearest, (), qubit
        yield "PAULI_CHANNEL_1", chances, qubit
