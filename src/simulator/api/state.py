"""The state as callers see it: read by qubit and basis index, wherever its amplitudes are."""

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator.api.basis_states import basis_indices
from simulator.api.observable import is_list, operators_of
from simulator.circuit.circuit import Circuit
from simulator.circuit.digest import digest
from simulator.circuit.events import Finish
from simulator.circuit.source_errors import counted
from simulator.distributed.calls import Call
from simulator.engine.readout.operators import Expectations
from simulator.engine.readout.widening import widened
from simulator.engine.representations.base import Representation
from simulator.engine.state import statefile
from simulator.engine.state.initial import FromState
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.slices import checked_qubits
from simulator.errors import InputError


class State:
    """A final state, which stays on the ranks and GPUs that computed it.

    Qubit 0 is the lowest bit of a basis index. Every method but `close` is collective, and gives
    each rank the same whole answer.
    """

    def __init__(self, state: Representation, serial: int, circuit: Circuit, end: Finish) -> None:
        """Wrap the state that `run` has left. Not for direct use."""
        self._state, self._sharded, self._serial, self._end = state, state.storage, serial, end
        self._physical = circuit.physical_qubits
        self._calls = state.storage.machine.world.calls

    @property
    def qubits(self) -> int:
        """How many qubits the circuit has, idle ones included."""
        return self._sharded.qubits

    def amplitudes(self, indices: Iterable[Any]) -> NDArray[Any]:
        """The amplitudes of some basis states: indices, keys of `counts`, or rows of `samples`."""
        with self._calls.call() as call:
            wanted = basis_indices(indices, self.qubits, self._sharded.held, self._end)
            state = self._begin(call, "amplitudes", wanted)
            found: NDArray[Any] = state.amplitudes(wanted)[0]
            return found

    def probabilities(self, qubits: Iterable[int] | None = None) -> NDArray[np.float64]:
        """The distribution of some qubits, or of all. The first is the lowest bit of its index."""
        with self._calls.call() as call:
            listed = checked_qubits(self._sharded, range(self.qubits) if qubits is None else qubits)
            state = self._begin(call, "probabilities", listed)
            found: NDArray[np.float64] = state.marginal(listed)[0]
            return found

    def expval(self, observable: Any) -> Any:
        """The expectation value of an `Observable`, or of anything that makes one.

        A list of them gives an array, from passes over the state that they share.
        """
        with self._calls.call() as call:
            readout = Expectations.of(operators_of(observable, self.qubits, self._physical))
            with widened(self._begin(call, "expval", readout), readout) as state:
                values = readout.read(state)[0]
            return values if is_list(observable) else float(values[0])

    def gather(self) -> NDArray[Any]:
        """All amplitudes in one array on every rank, if the hosts have the memory for that."""
        with self._calls.call() as call:
            whole: NDArray[Any] = self._begin(call, "gather").amplitudes(None)[0]
            return whole

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the amplitudes to one .npy file, without gathering them."""
        with self._calls.call() as call:
            statefile.save(self._begin(call, "save").storage, path)

    def close(self) -> None:
        """Free the memory now. Does not communicate."""
        self._sharded.close()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("a State stays distributed, so an array of it is always a copy.")
        return np.asarray(self.gather(), dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        closed = ", closed" * self._sharded.closed
        return f"<simulator.State of {counted(self.qubits, 'qubit')}{closed}>"

    def __reduce__(self) -> Any:
        raise TypeError("a State cannot be copied or pickled. Use its save() or gather().")

    def _begin(self, call: Call, method: str, argument: Any = None) -> Representation:
        sharded_of(self)
        call.begin(lambda: {"calls": method, "states": self._serial, "readouts": digest(argument)})
        sharded_of(self)
        return self._state


def sharded_of(state: State) -> ShardedState:
    if state._sharded.closed:
        raise InputError(
            "this state has been closed or consumed, and its memory is freed. Read it before that."
        )
    if state._sharded.machine.is_inherited:
        raise InputError(
            "this state is on the GPU or the ranks of the process that this one was forked from. "
            "Run the circuit here, or read the state before the fork."
        )
    return state._sharded


def initial_from(state: State, consume: bool) -> FromState:
    return FromState(state._serial, consume, sharded_of(state))
