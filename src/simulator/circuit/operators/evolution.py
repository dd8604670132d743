"""Evolutions exp(-i t H), whose Pauli sum H is too wide for a matrix."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from simulator.circuit.arrays import Places, Reals
from simulator.circuit.gates.gate import Symbol
from simulator.circuit.limits import MAX_EVOLUTION_PHASE
from simulator.circuit.masks import mask_of, members
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.errors import InputError

# An imaginary part below this share of the norm is a rounding error.
_ROUNDING = 1e-15
# A term's masks and coefficient, and what the engine derives from them.
_TERM_BYTES = 400


@dataclass(init=False, unsafe_hash=True)
class Hamiltonian:
    """A Pauli sum that is compared by value. It is Hermitian if its coefficients are real.

    Attributes:
        norm: The sum of the coefficients' moduli, which bounds the operator's norm.
        key: A hash of the terms, which is the same in every process.
    """

    key: str

    def __init__(self, paulis: PauliSum) -> None:
        order = sorted(range(len(paulis)), key=lambda term: (paulis.x[term], paulis.z[term]))
        coefficients = paulis.coefficients[order]
        self.norm = float(np.abs(coefficients).sum())
        self.is_hermitian = bool((np.abs(coefficients.imag) <= _ROUNDING * self.norm).all())
        x, z = ([masks[term] for term in order] for masks in (paulis.x, paulis.z))
        # Adding zero gives -0.0 the bits of 0.0.
        self.paulis = PauliSum(x, z, (coefficients.real if self.is_hermitian else coefficients) + 0)
        terms = repr((x, z)).encode() + self.paulis.coefficients.tobytes()
        self.key = hashlib.sha256(terms).hexdigest()

    @cached_property
    def combination(self) -> Combination:
        """Its parts, if it is Hermitian."""
        return Combination([Operator(self.paulis)])

    @property
    def exponents(self) -> Reals:
        """The factors of its parts in each exponential that an evolution applies, in order."""
        return np.ones((1, 1))

    @property
    def nbytes(self) -> int:
        """An estimate of its memory, for the caches that keep it."""
        return _TERM_BYTES * len(self.paulis) + self.exponents.nbytes

    def mapped(
        self, change: Callable[[PauliSum], PauliSum], reverse: bool = False
    ) -> "Hamiltonian":
        """Return it with each part changed, and perhaps with its exponentials in reverse order."""
        return Hamiltonian(change(self.paulis))

    def renumbered(self, qubits: Sequence[int] | Mapping[int, int]) -> "Hamiltonian":
        """Return the same sum with each qubit q at `qubits[q]`."""
        return self.mapped(partial(_renumbered, qubits))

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


class DrivenHamiltonian(Hamiltonian):
    """A time-dependent sum of Hermitian parts, as the exponentials that evolve by it.

    The rows of `exponents` include their durations, so an evolution by it has the constant time 1,
    or 0 where it is skipped. `paulis` has the terms of all parts, and `norm` is that of all rows.
    """

    def __init__(self, parts: Sequence[PauliSum], exponents: Reals) -> None:
        self.parts, self._exponents = parts, exponents
        hashed = [*map(Hamiltonian, parts)]
        self.paulis, self.is_hermitian = PauliSum.joined(parts), True
        self.norm = float(np.abs(exponents).sum(axis=0) @ [part.norm for part in hashed])
        self.key = hashlib.sha256(repr(hashed).encode() + exponents.tobytes()).hexdigest()

    @cached_property
    def combination(self) -> Combination:
        return Combination([*map(Operator, self.parts)])

    @property
    def exponents(self) -> Reals:
        return self._exponents

    def mapped(self, change: Callable[[PauliSum], PauliSum], reverse: bool = False) -> Hamiltonian:
        rows = self._exponents[:: -1 if reverse else 1]
        return DrivenHamiltonian([*map(change, self.parts)], rows)


@dataclass(frozen=True)
class Evolution:
    """exp(-i time H) on some qubits, where all `controls` are 1 and all `open_controls` are 0.

    `hamiltonian` is numbered by the circuit's qubits. What a program asks of any operation is as
    for a `GateSequence` of one gate.
    """

    hamiltonian: Hamiltonian
    qubits: tuple[int, ...]
    time: float | Symbol
    controls: tuple[int, ...] = ()
    open_controls: tuple[int, ...] = ()

    widest, entries, channels = 0, 0, ()
    # The states that hold the last two terms of its series.
    scratch = 2

    def __len__(self) -> int:
        return 1

    @property
    def symbols(self) -> list[Symbol]:
        return [self.time] if isinstance(self.time, Symbol) else []

    @property
    def touched(self) -> frozenset[int]:
        return frozenset(self.qubits + self.controls + self.open_controls)

    @property
    def is_unitary(self) -> bool:
        return self.hamiltonian.is_hermitian

    @cached_property
    def key(self) -> bytes:
        time = None if self.symbols else self.time
        return repr((self.hamiltonian, time, self.controls, self.open_controls)).encode()

    @cached_property
    def inverse(self) -> "Evolution":
        """Its adjoint, at the same time."""
        return replace(self, hamiltonian=self.hamiltonian.mapped(_negated_adjoint, reverse=True))

    @cached_property
    def conjugate(self) -> "Evolution":
        """Its complex conjugate, at the same time."""
        return replace(self, hamiltonian=self.hamiltonian.mapped(_negated_conjugate))

    def subsequence(self, places: Sequence[int]) -> tuple["Evolution", Places]:
        return self, np.arange(len(self.symbols))

    def moved(self, places: Sequence[int] | Mapping[int, int]) -> "Evolution":
        """Return it with each qubit q at `places[q]`."""
        qubits, on, off = (
            tuple(places[qubit] for qubit in own)
            for own in (self.qubits, self.controls, self.open_controls)
        )
        return Evolution(self.hamiltonian.renumbered(places), qubits, self.time, on, off)


def _negated_adjoint(terms: PauliSum) -> PauliSum:
    return PauliSum(terms.x, terms.z, -terms.coefficients.conj())


def _negated_conjugate(terms: PauliSum) -> PauliSum:
    signs = [-((-1) ** (x & z).bit_count()) for x, z in zip(terms.x, terms.z, strict=True)]
    return PauliSum(terms.x, terms.z, terms.coefficients.conj() * signs)


def _renumbered(places: Sequence[int] | Mapping[int, int], terms: PauliSum) -> PauliSum:
    x, z = (
        [mask_of(places[qubit] for qubit in members(mask)) for mask in masks]
        for masks in (terms.x, terms.z)
    )
    return PauliSum(x, z, terms.coefficients)
