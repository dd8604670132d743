"""Gates that permute basis states, up to phases, compiled without their matrices."""

import itertools
import operator
from collections.abc import Iterable
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.basis_permutation import conditional_flips
from simulator.circuit.gates.table_memory import TABLE_COPIES, shortage
from simulator.circuit.gates.wide_gates import diagonal
from simulator.circuit.interpreter.calls import Call, Definition
from simulator.circuit.source_errors import SourceError, SourceLocation, abridged, counted
from simulator.errors import OutOfMemoryError

_Images = NDArray[np.int64]

# Of an amplitude of size 1 to 2, after a few multiplications.
_ROUNDING = 1e-13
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


def probed_images(gate: Any) -> tuple[_Images, Matrix] | None:
    """Find where a gate's `_apply_unitary_` takes each basis state, and with what phase.

    One vector, whose amplitudes have distinct sizes, shows the only permutation that it can be. The
    gate is linear, so it is that one if they also agree on a random vector. If not, return None.
    """
    if not hasattr(gate, "_apply_unitary_"):
        return None
    size = 1 << cirq.num_qubits(gate)
    _require_memory(gate, size, _SEARCH_COPIES)
    labels = 1 + np.arange(size) / size
    if (moved := applied_to(gate, labels)) is None:
        return None
    images = np.argsort(np.abs(moved))
    phases = moved[images] / labels
    random = np.exp(2j * np.pi * np.random.default_rng(0).random(size))
    found = applied_to(gate, random)
    agrees = found is not None and np.abs(found[images] - phases * random).max() < _ROUNDING
    return (images, phases) if agrees and np.abs(np.abs(phases) - 1).max() < _ROUNDING else None


def permutation_gate(
    gate: Any, images: _Images, phases: Matrix | None, location: SourceLocation
) -> Definition:
    """Define what takes each basis state x to `images[x]`, times `phases[x]`."""
    qubits = tuple(range(cirq.num_qubits(gate)))
    flips = conditional_flips(qubits, images)
    _require_memory(gate, len(images) + sum(2 * flip.truth.size for flip in flips), TABLE_COPIES)
    parts = [diagonal(qubits, phases)] if phases is not None and (phases != 1).any() else []
    parts += (part for flip in flips for part in flip.gates())
    body = []
    for part in parts:
        table = part.table
        inner = Definition.standard(part.name) if table is None else Definition.of_table(table)
        body.append(Call(inner, (), part.qubits, (), (), location))
    return Definition.of_calls(type(gate).__name__, 0, len(qubits), body)


def applied_to(gate: Any, vector: NDArray[Any]) -> Matrix | None:
    """Return what a gate's `_apply_unitary_` makes of a vector, or None if it declines."""
    width = cirq.num_qubits(gate)
    tensor = vector.astype(np.complex128).reshape((2,) * width)
    arguments = cirq.ApplyUnitaryArgs(tensor, np.empty_like(tensor), range(width))
    result = gate._apply_unitary_(arguments)
    return None if result is None or result is NotImplemented else np.ravel(result)


def _require_memory(gate: Any, entries: int, copies: int) -> None:
    if problem := shortage(entries, copies):
        raise OutOfMemoryError(
            f"the table of a {type(gate).__name__} on {cirq.num_qubits(gate)} qubits {problem}. "
            "Give it a decomposition."
        )
