"""The state as callers see it: read by qubit and basis index, wherever its amplitudes are."""

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.observables import PauliSum
from simulator.engine.readout import probabilities
from simulator.engine.readout.expectation import term_values
from simulator.engine.state import statefile, transfer
from simulator.engine.state.sharded import ShardedState
from simulator.errors import InputError


class State:
    """A state that stays distributed. Qubit 0 is the lowest bit of a basis index.

    Every method but `close` is collective, and gives each rank the same whole answer.
    """

    def __init__(self, sharded: ShardedState) -> None:
        self._sharded: ShardedState | None = sharded
        self._qubits = sharded.qubits

    @property
    def qubits(self) -> int:
        return self._qubits

    def amplitudes(self, indices: Iterable[int]) -> NDArray[Any]:
        """The amplitudes of some basis states."""
        found: NDArray[Any] = probabilities.amplitudes(sharded_of(self), indices)[0]
        return found

    def probabilities(self, qubits: Iterable[int] | None = None) -> NDArray[np.float64]:
        """The distribution of some qubits, or of all. The first is the lowest bit of its index."""
        listed = range(self.qubits) if qubits is None else qubits
        found: NDArray[np.float64] = probabilities.marginal(sharded_of(self), listed)[0]
        return found

    def expval(self, observable: str) -> float:
        """The expectation value of a real sum of Pauli words, such as "0.5*Z0 Z1 + X2"."""
        paulis = PauliSum.parse(observable)
        return float(term_values(sharded_of(self), paulis)[0] @ paulis.coefficients)

    def gather(self) -> NDArray[Any]:
        """All amplitudes in one array on every rank, if the hosts have the memory for that."""
        whole: NDArray[Any] = transfer.gather(sharded_of(self))[0]
        return whole

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the amplitudes to one .npy file, without gathering them."""
        statefile.save(sharded_of(self), path)

    def close(self) -> None:
        """Free the memory now. Does not communicate."""
        if self._sharded is not None:
            release(self).close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<simulator.State of {self.qubits} qubits{'' if self._sharded else ', closed'}>"

    def __reduce__(self) -> Any:
        raise TypeError("a State cannot be copied or pickled. Use its save() or gather().")


def sharded_of(state: State) -> ShardedState:
    if state._sharded is None:
        raise InputError(
            "this state has been closed or consumed, and its memory is freed. Read it before that."
        )
    return state._sharded


def release(state: State) -> ShardedState:
    """Take a state's memory, which leaves the state closed."""
    sharded, state._sharded = sharded_of(state), None
    return sharded
