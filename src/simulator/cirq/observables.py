"""Cirq's Pauli sums, whose coefficients may be complex, as pairs of Hermitian operators."""

from collections.abc import Mapping
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.circuit.masks import mask_of
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import InputError


def parts_of(observables: Any, numbers: Mapping[Any, int]) -> list[Operator]:
    """Return the real and the imaginary part of one sum, or of each in a list."""
    operators = []
    for observable in observables if isinstance(observables, list | tuple) else [observables]:
        strings = list(cirq.PauliSum.wrap(observable))
        if foreign := [qubit for own in strings for qubit in own.qubits if qubit not in numbers]:
            raise InputError(
                f"an observable acts on {foreign[0]}, which is not in the circuit. List it in "
                "qubit_order."
            )
        if any(map(cirq.is_parameterized, strings)):
            raise InputError("an observable's coefficients must be numbers, not symbols.")
        x, z = (
            [mask_of(numbers[q] for q, p in own.items() if p != other) for own in strings]
            for other in (cirq.Z, cirq.X)
        )
        weights = np.array([own.coefficient for own in strings], complex)
        for part in (weights.real, weights.imag):
            operators.append(Operator(PauliSum(x, z, part).take(np.flatnonzero(part).tolist())))
    return operators


def joined(values: NDArray[np.float64]) -> list[complex]:
    """Combine the values of real and imaginary parts into those of their sums."""
    return list(map(complex, values[::2], values[1::2]))
