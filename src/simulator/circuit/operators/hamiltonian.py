"""The generator H of a gate exp(-i t H) that is too wide for a matrix."""

import hashlib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from simulator.circuit.limits import MAX_EVOLUTION_PHASE
from simulator.circuit.masks import mask_of, members
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import InputError

# How many states an evolution needs beside the one that it changes.
EVOLUTION_SCRATCH = 2
# An imaginary part below this share of the norm is a rounding error.
_ROUNDING = 1e-15


class Hamiltonian:
    """A Pauli sum that is compared by value. It is Hermitian if its coefficients are real.

    Attributes:
        norm: The sum of the coefficients' moduli, which bounds the operator's norm.
    """

    def __init__(self, paulis: PauliSum) -> None:
        order = sorted(range(len(paulis)), key=lambda term: (paulis.x[term], paulis.z[term]))
        coefficients = paulis.coefficients[order]
        self.norm = float(np.abs(coefficients).sum())
        self.is_hermitian = bool((np.abs(coefficients.imag) <= _ROUNDING * self.norm).all())
        x, z = ([masks[term] for term in order] for masks in (paulis.x, paulis.z))
        # Adding zero gives -0.0 the bits of 0.0.
        self.paulis = PauliSum(x, z, (coefficients.real if self.is_hermitian else coefficients) + 0)

    @cached_property
    def key(self) -> str:
        """A hash of the terms, which is the same in every process."""
        words = repr((self.paulis.x, self.paulis.z)).encode()
        return hashlib.sha256(words + self.paulis.coefficients.tobytes()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hamiltonian) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Hamiltonian({self.key})"

    def renumbered(self, qubits: Sequence[int]) -> "Hamiltonian":
        """The same sum with each qubit q at `qubits[q]`."""
        x, z = (
            [mask_of(qubits[qubit] for qubit in members(mask)) for mask in masks]
            for masks in (self.paulis.x, self.paulis.z)
        )
        return Hamiltonian(PauliSum(x, z, self.paulis.coefficients))

    def conjugate_generator(self, offset: int) -> "Hamiltonian":
        """The generator of the gate's complex conjugate, on qubits that are `offset` higher."""
        paulis = self.paulis
        signs = [-((-1) ** (x & z).bit_count()) for x, z in zip(paulis.x, paulis.z, strict=True)]
        x, z = ([mask << offset for mask in masks] for masks in (paulis.x, paulis.z))
        return Hamiltonian(PauliSum(x, z, paulis.coefficients.conj() * signs))

    def require_feasible(self, times: ArrayLike) -> None:
        """Raise `InputError` if one of the times needs a polynomial of too high a degree."""
        longest = float(np.abs(times).max())
        if not np.isfinite([longest, self.norm]).all():
            raise InputError("an evolution's time and coefficients must be finite, but one is not.")
        if (phase := longest * self.norm) > MAX_EVOLUTION_PHASE:
            raise InputError(
                f"an evolution's time, multiplied by the sum of its coefficients' moduli, is "
                f"{phase:.6g}, and it would apply its Pauli sum at least that many times. The "
                f"limit is {MAX_EVOLUTION_PHASE:,}. Check the units, or evolve for a shorter time."
            )
