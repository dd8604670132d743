"""The names of variables, and the qubits and slots that they stand for."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from simulator.circuit import limits
from simulator.circuit.interpreter.arithmetic import check_bits
from simulator.circuit.interpreter.classical import PUSH
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.compiler.terms import FLOAT, QUBIT, Term, Type, constant, stored

_CONSTANTS = {
    **dict.fromkeys(["pi", "π"], constant(FLOAT, math.pi)),
    **dict.fromkeys(["tau", "τ"], constant(FLOAT, math.tau)),
    **dict.fromkeys(["euler", "ℇ"], constant(FLOAT, math.e)),
}


class Scope:
    def __init__(self) -> None:
        self.slots = 0
        self.qubits = 0
        # What a gate's body sees of the inputs, whose variables may change.
        self.inputs: dict[str, Term] = {}
        self._levels: list[dict[str, Term]] = [{}]
        self._physical: dict[int, int] = {}
        self._in_gate = False

    def __contains__(self, name: str) -> bool:
        return any(name in level for level in self._levels)

    @property
    def is_global(self) -> bool:
        return len(self._levels) == 1

    @contextlib.contextmanager
    def nested(self, gate: bool = False) -> Iterator[None]:
        check_limit(len(self._levels), limits.MAX_NESTING, "levels of nesting")
        outer, self._in_gate = self._in_gate, self._in_gate or gate
        self._levels.append({})
        try:
            yield
        finally:
            self._levels.pop()
            self._in_gate = outer

    def bind(self, name: str, term: Term) -> None:
        if name in self._levels[-1] or name in ("pi", "π"):
            raise SourceError(f"{name} is already declared")
        self._levels[-1][name] = term

    def lookup(self, name: str) -> Term:
        if name[0] == "$":
            return self._physical_qubit(name)
        for level in reversed(self._levels):
            if name in level:
                term = level[name]
                if self._in_gate and level is self._levels[0]:
                    return self._seen_from_gate(name, term)
                return term
        if name not in _CONSTANTS:
            raise SourceError(f"{name} is not declared")
        return _CONSTANTS[name]

    def type_of(self, name: str) -> Type:
        """Return the type of a name that is in scope."""
        return next(level[name].type for level in reversed(self._levels) if name in level)

    def new_qubits(self, size: int | None) -> Term:
        first, count = self.qubits, 1 if size is None else size
        check_limit(first + count, limits.MAX_QUBITS, "qubits")
        self.qubits += count
        if size is None:
            return constant(QUBIT, first)
        return constant(Type("qubit", None, (size,)), tuple(range(first, self.qubits)))

    def new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def new_variable(self, type_: Type) -> Term:
        sizes = [size or 0 for size in type_.shape]
        count = math.prod(sizes)
        if type_.kind == "bit":
            check_limit(count, limits.MAX_BITS, "bits")
        # An array of empty registers has no slots, but its elements still take room.
        elements = count or math.prod(filter(None, sizes[:-1]))
        check_limit(self.slots + elements, limits.MAX_VALUES, "classical values")
        self.slots += count
        return stored(type_, ((PUSH, nest(range(self.slots - count, self.slots), sizes)),))

    def layout(self) -> tuple[int, ...] | None:
        """List each qubit's true number: the declared, then the physical in rising order."""
        physical = [self._physical[number] for number in sorted(self._physical)]
        order = sorted(set(range(self.qubits)).difference(physical)) + physical
        if order == sorted(order):
            return None
        return tuple(sorted(range(self.qubits), key=order.__getitem__))

    def physical_qubits(self) -> dict[int, int]:
        """Map the number after each `$` to that qubit's true number."""
        first = self.qubits - len(self._physical)
        return {number: first + rank for rank, number in enumerate(sorted(self._physical))}

    def qubits_named(self, physical: int | None) -> tuple[int, ...]:
        """List a physical qubit if it is in use, or with None all qubits."""
        if physical is None:
            return tuple(range(self.qubits))
        return (self._physical[physical],) if physical in self._physical else ()

    def _physical_qubit(self, name: str) -> Term:
        if self._in_gate:
            raise SourceError(f"a gate's body can act only on its own qubits, not on {name}")
        number = physical_number(name)
        if number not in self._physical:
            self._physical[number] = self.new_qubits(None).value
        return constant(QUBIT, self._physical[number])

    def _seen_from_gate(self, name: str, term: Term) -> Term:
        if term.type.kind == "qubit":
            raise SourceError(f"a gate's body can act only on its own qubits, not on {name}")
        if not term.is_constant and name not in self.inputs:
            raise SourceError(f"a gate's body cannot use the variable {name}. Make it a parameter")
        return self.inputs.get(name, term)


def physical_number(name: str) -> int:
    """Read the number after a `$`."""
    check_bits(len(name) * 3)
    return int(name[1:])


def nest(values: Sequence[Any], sizes: Sequence[int]) -> Any:
    """Nest values in tuples of these sizes. With no sizes, return the one value itself."""
    if not sizes:
        return values[0]
    if len(sizes) == 1:
        return tuple(values)
    step = len(values) // sizes[0]
    return tuple(nest(values[n * step : (n + 1) * step], sizes[1:]) for n in range(sizes[0]))
