"""The interface of a representation whose states are vectors, which can be added and multiplied."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Self

from simulator.circuit.arrays import Matrix, Reals
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import Representation


class Needs(NamedTuple):
    """What operators ask of the two states that they stand between.

    Attributes:
        flipped: The qubits that their Pauli words flip.
        held: The qubits that their matrices act on, in shards of at least `widest`.
        scratch: How many more states they take.
    """

    flipped: frozenset[int] = frozenset()
    held: frozenset[int] = frozenset()
    widest: int = 0
    scratch: int = 0


class PureState(Representation):
    """One vector, of any norm. Methods are collective.

    A second state is from `empty_like` or `beside`, unless a method says otherwise.
    """

    @abstractmethod
    def empty_like(self) -> Self: ...

    def close(self) -> None:
        self.storage.close()

    @abstractmethod
    def beside(self, other: Self, needs: Needs) -> AbstractContextManager[tuple[Self, Self]]:
        """Give this and any other state, or copies, in one form with the same matrix elements."""

    @abstractmethod
    def assign(self, source: Self) -> None: ...

    @abstractmethod
    def randomize(self, seed: int) -> None:
        """Become a random vector, which does not depend on the number of ranks."""

    @abstractmethod
    def combine(self, own: float, factor: float, source: Self) -> float:
        """Become `own` times itself plus `factor` times the source, and return the new norm."""

    @abstractmethod
    def inner(self, ket: Self) -> complex: ...

    @abstractmethod
    def word_elements(self, paulis: PauliSum, ket: Self) -> Matrix:
        """Return <self|word|ket> for each word, without its coefficient."""

    @abstractmethod
    def write_image(self, operator: Operator, source: Self) -> None:
        """Become any operator times the source."""

    @abstractmethod
    def add_image(
        self, parts: Combination, factors: Reals, constant: float, source: Self, *, keep: bool
    ) -> None:
        """Become a combination times the source, plus itself with `keep`.

        `constant` takes the place of the combination's own.
        """

    @abstractmethod
    def exponentials(
        self, parts: Combination, intervals: Sequence[Reals], tolerance: float, progress: Progress
    ) -> Generator[None, None, None]:
        """Apply exp(-i H) for each row of factors, and pause after each interval's rows."""

    @abstractmethod
    def entropy(self, qubits: Sequence[int]) -> float:
        """Return the von Neumann entropy of some qubits of the normalised state, in bits."""
