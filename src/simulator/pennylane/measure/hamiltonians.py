"""Long Pauli sums with constant coefficients, read once and then recognised.

PennyLane walks through an observable's terms whenever it lists a tape's parameters or copies the
tape, which it does a dozen times in a call. A `FixedSum` has no parameters and is its own copy.
"""

import operator
import weakref
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops import Prod, SProd, Sum
from pennylane.ops.functions import bind_new_parameters

from simulator.caches import cached
from simulator.circuit.operators import observables
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.readout.operators import Expectations
from simulator.frontends.observables.from_pennylane import operator_of
from simulator.pennylane.translate.parameters import is_constant
from simulator.pennylane.translate.wiring import Wire, Wiring

# A shorter sum is converted in about the time that it takes to recognise one.
_LEAST_TERMS = 8
# A readout's term, with the groups and masks that the engine keeps on it.
_TERM_BYTES = 500

_NUMPY_SCALARS = frozenset(np.sctypeDict.values())
_IMMUTABLE = _NUMPY_SCALARS | {int, float, complex}
_NUMPY = _IMMUTABLE | {np.ndarray}
_UNTRACED = _NUMPY | {qml.numpy.tensor}


class FixedSum(Sum):
    """A Pauli sum whose coefficients are not parameters, and which keeps its conversion."""

    conversion: tuple[tuple[Wire, ...], observables.Operator] | None = None

    @classmethod
    def of(cls, op: Operator) -> Self:
        fixed: Self = object.__new__(cls)
        # It must not keep the observable's own sentence alive.
        sentence, twin = qml.pauli.PauliSentence(op.pauli_rep), object.__new__(type(op))
        twin.__dict__ = vars(op) | {"_pauli_rep": sentence}
        whole = twin if isinstance(op, Sum) else Sum(copy(twin))
        fixed.__dict__ = vars(whole) | {"_pauli_rep": sentence}
        return fixed

    @property
    def data(self) -> tuple[()]:
        return ()

    @property
    def num_params(self) -> int:
        return 0

    def __copy__(self) -> Self:
        return self


class _Contents:
    """Some objects, as they were. Numbers that can change in place are compared by value too."""

    def __init__(self, items: list[Any], *, are_numbers: bool = True) -> None:
        self._items, self.kinds = items, set(map(type, items))
        is_mutable = are_numbers and not self.kinds <= _IMMUTABLE
        self._values = [*map(complex, items)] if is_mutable else None

    def matches(self, items: list[Any]) -> bool:
        if len(items) != len(self._items) or not all(map(operator.is_, items, self._items)):
            return False
        if self._values is None:
            return True
        is_untraced = self.kinds <= _UNTRACED or is_constant(*items)
        return is_untraced and self._values == [*map(complex, items)]


class _Reading:
    """An observable's `FixedSum`, and all that shows whether the observable has changed since."""

    def __init__(self, op: Operator, scaled: list[Operator]) -> None:
        self._observable, self._scaled = weakref.ref(op), scaled
        self._scalars = _Contents(_scalars(op, scaled))
        self._words = _Contents([*op.pauli_rep], are_numbers=False)
        self._weights = _Contents([*op.pauli_rep.values()])
        if not self._scalars.kinds <= _NUMPY:
            # As PennyLane does, since a tensor that is changed in place leaves `pauli_rep` behind.
            op = bind_new_parameters(op, qml.math.unwrap(op.data))
        self.fixed = FixedSum.of(op)

    def is_current(self, op: Operator) -> bool:
        """Tell whether an observable, or its copy, is unchanged since it was read."""
        scaled = self._scaled if self._observable() is op else [*_scaled_within(op)]
        return (
            (scaled is self._scaled or all(type(part) is SProd for part in scaled))
            and self._scalars.matches(_scalars(op, scaled))
            and self._words.matches([*op.pauli_rep])
            and self._weights.matches([*op.pauli_rep.values()])
        )


# By the identity of a living observable's Pauli sentence, which its copies share. PennyLane's own
# hash would read all the terms.
_readings: dict[int, _Reading] = {}


def fixed_sum(op: Operator) -> FixedSum | None:
    """Return the cached constant form of a long Pauli sum, unless a coefficient is traced."""
    if op.pauli_rep is None or len(op.pauli_rep) < _LEAST_TERMS or type(op) is FixedSum:
        return None
    known = _readings.get(key := id(op.pauli_rep))
    if known is not None and known.is_current(op):
        return known.fixed
    scaled = [*_scaled_within(op)]
    if any(type(part) is not SProd for part in scaled):
        return None
    numbers = [*_scalars(op, scaled), *op.pauli_rep.values()]
    if not (set(map(type, numbers)) <= _UNTRACED or is_constant(*numbers)):
        return None
    if any(getattr(number, "ndim", 0) for number in numbers):
        return None
    with qml.QueuingManager.stop_recording():
        reading = _readings[key] = _Reading(op, scaled)
    if known is None:
        weakref.finalize(op.pauli_rep, _readings.pop, key, None)
    return reading.fixed


def _scaled_within(op: Operator) -> Iterator[Operator]:
    """Yield the operators inside one that have parameters of their own."""
    kinds = type(op).__mro__
    is_composite = Sum in kinds or Prod in kinds
    for part in op.operands if is_composite else [op.base] if hasattr(op, "base") else []:
        if type(part) is SProd:
            yield part
        if hasattr(part, "operands") or hasattr(part, "base"):
            yield from _scaled_within(part)
        elif part.data:
            yield part


def _scalars(op: Operator, scaled: list[Operator]) -> list[Any]:
    return [*map(operator.attrgetter("scalar"), [op, *scaled] if type(op) is SProd else scaled)]


def hermitian_part(op: Operator, wiring: Wiring) -> observables.Operator:
    """Convert an observable. A `FixedSum` gives the same object again."""
    known = op.conversion if type(op) is FixedSum else None
    if known is not None and known[0] == wiring.order:
        return known[1]
    whole = operator_of(op, wiring.__getitem__)
    part = observables.Operator(whole.paulis.real, whole.matrices)
    if type(op) is FixedSum:
        op.conversion = wiring.order, part
    return part


def expectations_of(operators: Sequence[observables.Operator]) -> Expectations:
    """Return the readout of some operators, which is cached if they are Pauli sums."""
    if any(one.matrices for one in operators):
        return Expectations.of(operators)
    return _pauli_readout(tuple(one.paulis for one in operators))


@cached(size=lambda _, sums: sum(_TERM_BYTES * (len(one) + 2) for one in sums), oversized=1)
def _pauli_readout(sums: tuple[PauliSum, ...]) -> Expectations:
    return Expectations.of([*map(observables.Operator, sums)])
