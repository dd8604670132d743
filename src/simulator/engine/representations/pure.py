"""The interface of a representation whose states are vectors, which can be added and multiplied."""

from abc import abstractmethod
from collections.abc import Generator, Sequence
from contextlib import AbstractContextManager
from typing import Self

import numpy as np

from simulator.circuit.arrays import Matrix, Reals
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.base import Needs, Representation
from simulator.engine.state.initial import InitialState, Norm
from simulator.engine.state.sharded import ShardedState


class PureState(Representation):
    """One vector, of any norm. Methods are collective.

    A second state is from `empty_like` or `beside`, unless a method says otherwise.
    """

    @abstractmethod
    def empty_like(self) -> Self: ...

    def close(self) -> None:
        self.storage.close()

    def basis_probabilities(self, indices: Sequence[int]) -> Reals:
        return np.asarray(np.abs(self.amplitudes(indices)) ** 2, np.float64)

    @abstractmethod
    def beside(
        self, other: "PureState", needs: Needs
    ) -> AbstractContextManager[tuple["PureState", "PureState"]]:
        """Give this and any other state, or copies, in one form with the same matrix elements."""

    @abstractmethod
    def dense(self, purpose: str) -> AbstractContextManager[ShardedState]:
        """Give all its amplitudes, in a copy if need be. A refusal names the `purpose`."""

    @abstractmethod
    def as_initial(self, serial: int, consume: bool, norm: Norm) -> InitialState:
        """Return it as the start of a job. It is what call number `serial` left."""

    @abstractmethod
    def image(self, operator: Operator) -> "PureState":
        """Return a new state, any operator times this one."""

    @abstractmethod
    def norms(self) -> Reals:
        """Return its squared norm, as one row."""

    @abstractmethod
    def normalize(self) -> None: ...

    @abstractmethod
    def assign(self, source: Self) -> None: ...

    @abstractmethod
    def combine(self, own: float, factor: float, source: Self) -> float:
        """Become `own` times itself plus `factor` times the source, and return the new norm."""

    @abstractmethod
    def inner(self, ket: Self) -> complex: ...

    @abstractmethod
    def sum_elements(self, sums: Sequence[PauliSum], ket: Self) -> Matrix:
        """Return <self|sum|ket> for each sum."""

    @abstractmethod
    def write_image(self, operator: Operator, source: Self) -> None:
        """Become an operator times the source, which has been made for that."""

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
