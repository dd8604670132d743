"""Arithmetic gates, which permute basis states, compiled without their matrices."""

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.circuit.gates.basis_permutation import conditional_flips
from simulator.circuit.gates.table_memory import TABLE_COPIES, shortage
from simulator.circuit.interpreter.calls import Call, Definition
from simulator.circuit.source_errors import SourceError, SourceLocation, abridged, counted
from simulator.errors import OutOfMemoryError

_Images = NDArray[np.int64]

# Finding the flips holds about eight arrays of indices, and then one flip has its table.
_SEARCH_COPIES = 4 + TABLE_COPIES


def is_arithmetic(gate: Any) -> bool:
    """Whether a gate is an `ArithmeticGate` whose `apply` decides what it does."""
    kind = cirq.ArithmeticGate
    return isinstance(gate, kind) and type(gate)._apply_unitary_ is kind._apply_unitary_


def arithmetic_images(gate: Any) -> _Images:
    """Return the basis state that an `ArithmeticGate` makes of each, by calling its `apply`."""
    width, name, registers = cirq.num_qubits(gate), type(gate).__name__, gate.registers()
    _require_memory(gate, 1 << width, _SEARCH_COPIES)
    is_constant = [isinstance(own, int | np.integer) for own in registers]
    ranges = [
        range(own, own + 1) if is_fixed else range(1 << len(own))
        for own, is_fixed in zip(registers, is_constant, strict=True)
    ]
    sizes = [0 if is_fixed else len(own) for own, is_fixed in zip(ranges, is_constant, strict=True)]

    def image(inputs: tuple[int, ...]) -> int:
        given = gate.apply(*inputs)
        try:
            outputs = (*map(operator.index, given if isinstance(given, Iterable) else (given,)),)
        except TypeError:
            raise SourceError(
                f"the apply of a {name} must give whole numbers, not {abridged(given)}"
            ) from None
        if len(outputs) > len(inputs):
            has = counted(len(inputs), "register")
            raise SourceError(f"a {name} has {has}, but its apply gives {len(outputs)} values")
        index = 0
        for size, before, after in zip(
            sizes, inputs, outputs + inputs[len(outputs) :], strict=True
        ):
            if size:
                index = index * size + after % size
            elif after != before:
                raise SourceError(
                    f"a {name} changes its constant register from {abridged(before)} to "
                    f"{abridged(after)}. Make that a register of qubits"
                )
        return index

    images = np.fromiter(map(image, itertools.product(*ranges)), np.int64, 1 << width)
    if (counts := np.bincount(images)).max() > 1:
        first, second, result = (
            [*map(operator.getitem, ranges, np.unravel_index(index, [*map(len, ranges)]))]
            for index in (*np.flatnonzero(images == counts.argmax())[:2], counts.argmax())
        )
        raise SourceError(
            f"a {name} is no permutation: it takes the registers {first} and {second} both to "
            f"{result}. Make its apply reversible for all values, also unused ones"
        )
    return images


def permutation_gate(gate: Any, images: _Images, location: SourceLocation) -> Definition:
    """Define what takes each basis state x to `images[x]`."""
    qubits = tuple(range(cirq.num_qubits(gate)))
    flips = conditional_flips(qubits, images)
    _require_memory(gate, len(images) + sum(2 * flip.truth.size for flip in flips), TABLE_COPIES)
    body = []
    for part in (part for flip in flips for part in flip.gates()):
        table = part.table
        inner = Definition.standard(part.name) if table is None else Definition.of_table(table)
        body.append(Call(inner, (), part.qubits, (), (), location))
    return Definition.of_calls(type(gate).__name__, 0, len(qubits), body)


def _require_memory(gate: Any, entries: int, copies: int) -> None:
    if problem := shortage(entries, copies):
        raise OutOfMemoryError(
            f"the table of a {type(gate).__name__} on {cirq.num_qubits(gate)} qubits {problem}. "
            "Give it a decomposition."
        )
