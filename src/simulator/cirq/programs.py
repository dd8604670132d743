"""A Cirq circuit with its noise, qubit order and initial state, as the engine runs it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.api.request import Request, Session
from simulator.circuit.circuit import Circuit
from simulator.errors import InputError
from simulator.frontends import warned
from simulator.frontends.cirq.gates import NeedsValues
from simulator.frontends.cirq.operations import Converted, SnapshotPoint, compile_circuit


class Sweep(NamedTuple):
    """Resolvers that share a circuit, and the inputs that each of them gives."""

    circuit: Circuit
    columns: dict[str, list[range]]
    resolvers: list[Any]
    inputs: list[dict[str, Any]]

    def bind(self, session: Session) -> Request:
        return session.bind(self.circuit, self.inputs)


class Program:
    """Cirq's first qubit gets the highest number, so that indices of amplitudes are Cirq's own.

    Attributes:
        amplitudes: Those of the initial state, unless that is a basis state.
    """

    def __init__(self, circuit: Any, noise: Any, qubit_order: Any, initial_state: Any) -> None:
        if not isinstance(circuit, cirq.AbstractCircuit):
            raise InputError(f"the program must be a cirq.Circuit, not a {type(circuit).__name__}.")
        self._circuit, self._noise, self._used = circuit, noise, circuit.all_qubits()
        self.qubits = cirq.QubitOrder.as_qubit_order(qubit_order).order_for(self._used)
        self.numbers = {qubit: number for number, qubit in enumerate(reversed(self.qubits))}
        self.amplitudes: NDArray[Any] | None = None
        self._flips: list[Any] = []
        if isinstance(initial_state, int | np.integer):
            self.check_indices([initial_state])
            self._flips = [
                cirq.X(q) for q, n in self.numbers.items() if int(initial_state) >> n & 1
            ]
        elif initial_state is not None:
            self.amplitudes = _amplitudes(initial_state, len(self.qubits))

    def check_indices(self, indices: Iterable[Any]) -> None:
        for index in indices:
            if not isinstance(index, int | np.integer) or not 0 <= index < 1 << len(self.qubits):
                raise InputError(f"{index!r} is no basis state of {len(self.qubits)} qubits.")

    def sweeps(
        self,
        params: Any,
        edit: Callable[[list[Any]], list[Any]] = list,
        points: Mapping[int, int] | None = None,
        most: int | None = None,
    ) -> Iterator[Sweep]:
        """Yield sweeps of at `most` so many resolvers, over what `edit` makes of the operations.

        After some moments there is a snapshot with some point.
        """
        resolvers = list(cirq.to_resolvers(params))
        is_blind = self._noise is cirq.NO_NOISE or type(self._noise) is cirq.ConstantQubitNoiseModel
        if is_blind or not cirq.is_parameterized(self._circuit):
            yield from self._sweeps(edit(self._operations(self._circuit, points)), resolvers, most)
            return
        # A noise model may look at a gate's value, so it is asked about each resolved circuit.
        for resolver in resolvers:
            circuit = cirq.resolve_parameters(self._circuit, resolver)
            for name in cirq.parameter_names(circuit):
                _value(resolver, name)
            yield from self._sweeps(edit(self._operations(circuit, points)), [resolver], most)

    def measured_sweeps(self, params: Any) -> Iterator[Sweep]:
        """Yield the sweeps over the operations that can affect a measurement."""
        return self.sweeps(params, lambda own: _up_to_measurements(own, len(self.qubits)))

    def _operations(self, circuit: Any, points: Mapping[int, int] | None) -> list[Any]:
        moments = circuit.moments
        if self._noise is not cirq.NO_NOISE:
            moments = self._noise.noisy_moments(circuit, sorted(self._used))
        if points and len(moments) != len(circuit):
            raise InputError("the noise model adds moments, so they cannot be told by their index.")
        operations = list(self._flips)
        for index, moment in enumerate(moments):
            operations += cirq.flatten_to_ops(moment)
            if points and index in points:
                operations.append(SnapshotPoint(points[index]))
        return operations

    def _sweeps(
        self, operations: list[Any], resolvers: list[Any], most: int | None
    ) -> Iterator[Sweep]:
        """Convert the operations once, or for each resolver if a symbol is not an angle."""
        try:
            converted = compile_circuit(operations, self.numbers)
        except NeedsValues:
            for resolver in resolvers:
                own = [cirq.resolve_parameters(operation, resolver) for operation in operations]
                yield _sweep(compile_circuit(own, self.numbers), [resolver])
            return
        step = most or len(resolvers) or 1
        for first in range(0, len(resolvers), step):
            yield _sweep(converted, resolvers[first : first + step])


def _up_to_measurements(operations: Sequence[Any], qubits: int) -> list[Any]:
    """Leave out what follows all measurements that it could affect, such as the last noise."""
    live: set[Any] = set()
    kept, end = [], len(operations)
    while end and len(live) < qubits:
        operation, end = operations[end - 1], end - 1
        if not live.isdisjoint(operation.qubits) or cirq.is_measurement(operation):
            live.update(operation.qubits)
            kept.append(operation)
    if not kept:
        raise InputError("Circuit has no measurements to sample.")
    return [*operations[:end], *reversed(kept)]


def _sweep(converted: Converted, resolvers: list[Any]) -> Sweep:
    circuit = warned(converted.circuit)
    inputs = [{name: _value(own, name) for name in circuit.inputs} for own in resolvers]
    return Sweep(circuit, converted.columns, resolvers, inputs)


def _value(resolver: Any, name: str) -> Any:
    if cirq.is_parameterized(value := resolver.value_of(name)):
        raise InputError(
            f"the symbol {name} has no value. Give it one in the resolver or the sweep."
        )
    number = complex(value)
    return number if number.imag else number.real


def _amplitudes(state: Any, qubits: int) -> NDArray[Any]:
    if isinstance(state, np.ndarray) and state.dtype.kind in "fc" and state.size == 1 << qubits:
        return state.reshape(-1)
    return np.asarray(cirq.to_valid_state_vector(state, qubits, dtype=np.complex128))
