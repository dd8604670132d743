"""The state as callers see it: read by qubit and basis index, wherever its amplitudes are."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from simulator.api.basis_states import basis_indices
from simulator.api.observable import is_list, numbered_operator, operators_of
from simulator.circuit.arrays import Matrix
from simulator.circuit.digest import digest
from simulator.circuit.events import Finish
from simulator.circuit.source_errors import counted
from simulator.distributed.calls import Call
from simulator.engine.physics.elements import matrix_elements, overlap
from simulator.engine.readout.operators import Expectations
from simulator.engine.representations.base import Representation, Storage
from simulator.engine.representations.pure import PureState
from simulator.engine.state import statefile
from simulator.engine.state.initial import InitialState, Norm
from simulator.engine.state.slices import checked_qubits
from simulator.errors import InputError


class State:
    """A final state, which stays on the ranks and GPUs that computed it.

    Qubit 0 is the lowest bit of a basis index. Every method but `close` is collective, and gives
    each rank the same whole answer.
    """

    def __init__(
        self,
        state: Representation,
        serial: int,
        physical: Mapping[int, int],
        end: Finish,
        is_normalized: bool,
    ) -> None:
        """Wrap the state that a call has left. Not for direct use."""
        self._state, self._storage, self._serial, self._end = state, state.storage, serial, end
        self._physical, self._is_normalized = physical, is_normalized
        self._calls = state.storage.machine.world.calls

    @property
    def qubits(self) -> int:
        """How many qubits the circuit has, idle ones included."""
        return self._storage.qubits

    def amplitudes(self, indices: Iterable[Any]) -> NDArray[Any]:
        """The amplitudes of some basis states: indices, keys of `counts`, or rows of `samples`."""
        with self._calls.call() as call:
            wanted = basis_indices(indices, self.qubits, self._state.held, self._end)
            state = self._begin(call, "amplitudes", wanted)
            found: NDArray[Any] = state.amplitudes(wanted)[0]
            return found

    def probabilities(self, qubits: Iterable[int] | None = None) -> NDArray[np.float64]:
        """The distribution of some qubits, or of all. The first is the lowest bit of its index."""
        with self._calls.call() as call:
            listed = checked_qubits(self.qubits, range(self.qubits) if qubits is None else qubits)
            state = self._begin(call, "probabilities", listed)
            found: NDArray[np.float64] = state.marginal(listed)[0]
            return found

    def expval(self, observable: Any) -> Any:
        """The expectation value of an `Observable`, or of anything that makes one.

        A list of them gives an array, from passes over the state that they share.
        """
        with self._calls.call() as call:
            readout = Expectations.of(operators_of(observable, self.qubits, self._physical))
            with self._begin(call, "expval", readout).widened(readout.needs) as state:
                values = readout.read(state)[0]
            return values if is_list(observable) else float(values[0])

    def inner(self, other: "State", operator: Any = None) -> Any:
        """The overlap <self|other>, or with an operator <self|operator|other>.

        An operator is what `Observable` takes, but need not be Hermitian. A list of them gives an
        array, from passes over the states that they share.
        """
        with self._calls.call() as call:
            _require_alike(self, other)
            if operator is None:
                self._begin(call, "inner", other=other)
                return overlap(pure_state_of(self), pure_state_of(other))
            listed = map(numbered_operator, operator if is_list(operator) else [operator])
            physical = self._physical or other._physical
            operators = [one.placed(self.qubits, physical) for one in listed]
            self._begin(call, "inner", operators, other)
            values = matrix_elements(pure_state_of(self), operators, pure_state_of(other))
            return values if is_list(operator) else complex(values[0])

    def apply(self, operator: Any) -> "State":
        """A new state, the operator times this one. It is not normalised.

        The operator is what `Observable` takes, but need not be Hermitian.
        """
        with self._calls.call() as call:
            placed = numbered_operator(operator).acting_on(self.qubits, self._physical)
            self._begin(call, "apply", placed)
            return successor_of(self, pure_state_of(self).image(placed), call.number, False)

    def density_matrix(self, qubits: Iterable[int]) -> NDArray[np.complex128]:
        """The state of some qubits with all others traced out. The first is the lowest bit."""
        with self._calls.call() as call:
            listed = checked_qubits(self.qubits, qubits)
            found: Matrix = self._begin(call, "density_matrix", listed).reduced(listed)[0]
            return found

    def entropy(self, qubits: Iterable[int]) -> float:
        """The von Neumann entropy of some qubits, in bits: their entanglement with the others."""
        with self._calls.call() as call:
            listed = checked_qubits(self.qubits, qubits)
            self._begin(call, "entropy", listed)
            return pure_state_of(self).entropy(listed)

    def gather(self) -> NDArray[Any]:
        """All amplitudes in one array on every rank, if the hosts have the memory for that."""
        with self._calls.call() as call:
            whole: NDArray[Any] = self._begin(call, "gather").amplitudes(None)[0]
            return whole

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the amplitudes to one .npy file, without gathering them."""
        with self._calls.call() as call:
            self._begin(call, "save")
            with pure_state_of(self).dense("saving") as dense:
                statefile.save(dense, path)

    def close(self) -> None:
        """Free the memory now. Does not communicate."""
        self._storage.close()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("a State stays distributed, so an array of it is always a copy.")
        return np.asarray(self.gather(), dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        closed = ", closed" * self._storage.closed
        return f"<simulator.State of {counted(self.qubits, 'qubit')}{closed}>"

    def __reduce__(self) -> Any:
        raise TypeError("a State cannot be copied or pickled. Use its save() or gather().")

    def _begin(
        self, call: Call, method: str, argument: Any = None, other: "State | None" = None
    ) -> Representation:
        storage_of(self)
        serials = self._serial, other and other._serial
        call.begin(lambda: {"calls": method, "states": serials, "readouts": digest(argument)})
        storage_of(self)
        return self._state


def _require_alike(bra: State, ket: Any) -> None:
    if not isinstance(ket, State):
        raise InputError(
            f"inner takes a simulator.State, not a {type(ket).__name__}. Make one with "
            "simulator.run, whose initial_state may be an array."
        )
    own, theirs = storage_of(bra).machine, storage_of(ket).machine
    if own.world is not theirs.world:
        raise InputError("these states were made on different communicators. Make both on one.")
    _require_equal("numbers of qubits", bra.qubits, ket.qubits)
    _require_equal("precisions", own.backend.precision, theirs.backend.precision)
    # The GPU's back ends share its memory, and plain qubits can stand for any physical ones.
    if own.backend.on_gpu != theirs.backend.on_gpu:
        _require_equal("back ends", own.backend.name, theirs.backend.name)
    if bra._physical and ket._physical:
        _require_equal("physical qubits", [*bra._physical], [*ket._physical])


def _require_equal(what: str, left: object, right: object) -> None:
    if left != right:
        raise InputError(
            f"these states have different {what}, {left} and {right}. Make both alike."
        )


def storage_of(state: State) -> Storage:
    if state._storage.closed:
        raise InputError(
            "this state has been closed or consumed, and its memory is freed. Read it before that."
        )
    if state._storage.machine.is_inherited:
        raise InputError(
            "this state is on the GPU or the ranks of the process that this one was forked from. "
            "Run the circuit here, or read the state before the fork."
        )
    return state._storage


def pure_state_of(state: State) -> PureState:
    storage_of(state)
    assert isinstance(state._state, PureState)
    return state._state


def physical_qubits_of(state: State) -> Mapping[int, int]:
    return state._physical


def is_normalized(state: State) -> bool:
    """Whether its norm is known to be 1."""
    return state._is_normalized


def successor_of(state: State, pure: PureState, serial: int, normalized: bool) -> State:
    """Wrap what has been made from a state, with its names for qubits and outcomes."""
    return State(pure, serial, state._physical, state._end, normalized)


def initial_from(state: State, consume: bool, norm: Norm = Norm.ANY) -> InitialState:
    known = Norm.ANY if state._is_normalized else norm
    return pure_state_of(state).as_initial(state._serial, consume, known)
