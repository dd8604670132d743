"""A Cirq circuit with its noise, qubit order and initial state, as the engine runs it."""

import copy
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
from simulator.frontends.cirq.records import Record


class Sweep(NamedTuple):
    """Resolvers that share a circuit, and the inputs that each of them gives."""

    circuit: Circuit
    records: dict[str, list[Record]]
    resolvers: list[Any]
    inputs: list[dict[str, Any]]

    def bind(self, session: Session) -> Request:
        return session.bind(self.circuit, self.inputs)


class Program:
    """Cirq's first qubit gets the highest number, so that indices of amplitudes are Cirq's own.

    Attributes:
        amplitudes: Those of the initial state, unless that is a basis state.
        flips: The gates that make that basis state.
        earlier: The `ClassicalDataStore` of an initial state that has one.
    """

    def __init__(self, circuit: Any, noise: Any, qubit_order: Any, initial_state: Any) -> None:
        if not isinstance(circuit, cirq.AbstractCircuit):
            raise InputError(f"the program must be a cirq.Circuit, not a {type(circuit).__name__}.")
        self._circuit, self._noise, self._used = circuit, noise, circuit.all_qubits()
        self.earlier: Any = None
        if hasattr(initial_state, "create_merged_state"):
            state = initial_state.create_merged_state()
            if not isinstance(state, cirq.StateVectorSimulationState):
                raise InputError(
                    f"the initial state must be a state vector, not a {type(state).__name__}."
                )
            qubit_order, self.earlier = state.qubits, initial_state.classical_data
            initial_state = state.target_tensor
        self.qubits = cirq.QubitOrder.as_qubit_order(qubit_order).order_for(self._used)
        self.numbers = {qubit: number for number, qubit in enumerate(reversed(self.qubits))}
        self.amplitudes: NDArray[Any] | None = None
        self.flips: list[Any] = []
        if isinstance(initial_state, int | np.integer):
            self.check_indices([initial_state])
            self.flips = [cirq.X(q) for q, n in self.numbers.items() if int(initial_state) >> n & 1]
        elif initial_state is not None:
            self.amplitudes = _amplitudes(initial_state, len(self.qubits))

    def new_log(self) -> Any:
        """Return a `ClassicalDataStore` for one run, with the initial state's records."""
        return copy.deepcopy(self.earlier) if self.earlier else cirq.ClassicalDataDictionaryStore()

    def check_indices(self, indices: Iterable[Any]) -> None:
        for index in indices:
            if not isinstance(index, int | np.integer):
                raise InputError(
                    f"basis states are a 1-dimensional list of whole numbers, but one is {index!r}."
                )
            if not 0 <= index < 1 << len(self.qubits):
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
        is_blind = self._noise == cirq.NO_NOISE or type(self._noise) is cirq.ConstantQubitNoiseModel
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
        return self.sweeps(
            params, lambda own: without_erased(_up_to_measurements(own, len(self.qubits)))
        )

    def moments(self) -> Any:
        """Return a tree of operations for each moment that the noise model makes."""
        return self._with_noise(self._circuit)

    def _with_noise(self, circuit: Any) -> Any:
        if self._noise == cirq.NO_NOISE:
            return circuit.moments
        return self._noise.noisy_moments(circuit, sorted(self._used))

    def _operations(self, circuit: Any, points: Mapping[int, int] | None) -> list[Any]:
        moments = self._with_noise(circuit)
        if points and len(moments) != len(circuit):
            raise InputError("the noise model adds moments, so they cannot be told by their index.")
        operations = list(self.flips)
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
            converted = compile_circuit(operations, self.numbers, self.earlier)
        except NeedsValues:
            for resolver in resolvers:
                own = [cirq.resolve_parameters(operation, resolver) for operation in operations]
                yield sweep_of(compile_circuit(own, self.numbers, self.earlier), [resolver])
            return
        step = most or len(resolvers) or 1
        for first in range(0, len(resolvers), step):
            yield sweep_of(converted, resolvers[first : first + step])


def _up_to_measurements(operations: Sequence[Any], qubits: int) -> list[Any]:
    """Leave out what follows all measurements that it could affect, such as the last noise."""
    live: set[Any] = set()
    kept, end = [], len(operations)
    while end and len(live) < qubits:
        operation, end = operations[end - 1], end - 1
        if not live.isdisjoint(operation.qubits) or not _acts_only_on_its_qubits(operation):
            live.update(operation.qubits)
            kept.append(operation)
    needed = [*operations[:end], *reversed(kept)]
    if not any(map(cirq.is_measurement, reversed(needed))):
        raise InputError("Circuit has no measurements to sample.")
    return needed


def without_erased(operations: list[Any]) -> list[Any]:
    """Leave out what later state preparations erase, which changes only the global phase.

    Their resets would otherwise give each shot a path of its own.
    """
    if not any(isinstance(own.gate, cirq.StatePreparationChannel) for own in operations):
        return operations
    kept, erased = [], set[Any]()
    for operation in reversed(operations):
        if erased.issuperset(operation.qubits) and _acts_only_on_its_qubits(operation):
            continue
        kept.append(operation)
        if isinstance(operation.gate, cirq.StatePreparationChannel):
            erased.update(operation.qubits)
        else:
            erased.difference_update(operation.qubits)
    return kept[::-1]


def _acts_only_on_its_qubits(operation: Any) -> bool:
    """A measurement also writes a key, and what has no gate may set a symbol."""
    return operation.gate is not None and not cirq.is_measurement(operation)


def sweep_of(converted: Converted, resolvers: list[Any]) -> Sweep:
    circuit = warned(converted.circuit)
    inputs = [{name: _value(own, name) for name in circuit.inputs} for own in resolvers]
    return Sweep(circuit, converted.records, resolvers, inputs)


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
