"""From a Stim file or a `stim.Circuit` to a `Circuit`."""

from collections.abc import Sequence

import stim

from simulator.circuit.circuit import Checks, Circuit
from simulator.circuit.gates.gate import Gate
from simulator.circuit.source_errors import SourceError, SourceLocation
from simulator.frontends.compiler.builder import without_collection
from simulator.frontends.stim import noise
from simulator.frontends.stim.assembly import Assembly, qubits_of, value_of
from simulator.frontends.stim.gates import UNITARY, feedback_of, gates_of
from simulator.frontends.stim.measurements import COLLAPSING, add_collapsing
from simulator.frontends.stim.operations import Operation, Statement, replaced, unrolled
from simulator.frontends.stim.pauli_observables import with_ancillas
from simulator.frontends.stim.reader import OBJECT_NAME, read_object, read_text
from simulator.frontends.stim.reference import relative_parities
from simulator.frontends.stim.validation import Sizes, validated_sizes

_WITHOUT_EFFECT = frozenset(["TICK", "QUBIT_COORDS", "SHIFT_COORDS", "I_ERROR", "II_ERROR"])


def compile_text(text: str, file: str) -> Circuit:
    with without_collection():
        return _compile(read_text(text, file), file)


def compile_circuit(circuit: stim.Circuit) -> Circuit:
    with without_collection():
        return _compile(read_object(circuit), OBJECT_NAME)


def _compile(statements: Sequence[Statement], file: str) -> Circuit:
    sizes = validated_sizes(statements, file)
    if not (sizes.qubits or sizes.records):
        raise SourceError("the circuit has no qubits").at(SourceLocation(file, 1))
    qubits = max(sizes.qubits, 1)
    statements = replaced(statements, lambda one: [] if one.name in _WITHOUT_EFFECT else [one])
    statements, hidden, random = with_ancillas(statements, qubits)
    if hidden:
        validated_sizes(statements, file)
    assembly = Assembly(file, qubits + hidden, sizes.records + hidden)
    translation = _Translation(assembly, [*unrolled(statements)], sizes)
    translation.add_all()
    checks = None
    if sizes.detectors or sizes.observables:
        parities = relative_parities(statements, translation.detectors, translation.observables)
        checks = Checks(*parities, hidden)
    warnings = [
        f"{SourceLocation(file, one.line)}: observable {one.args[0]:.0f} includes Pauli operators "
        "and is random without noise, so its flips are drawn apart from all else."
        for one in random
    ]
    return Circuit(assembly.finish(hidden), warnings, checks=checks)


class _Translation:
    """Adds operations to an assembly, and lists the records of each detector and observable."""

    def __init__(self, assembly: Assembly, operations: list[Operation], sizes: Sizes) -> None:
        self.detectors: list[list[int]] = []
        self.observables: list[list[int]] = [[] for _ in range(sizes.observables)]
        self._assembly, self._operations = assembly, operations
        self._correlated = noise.CorrelatedErrors(assembly, operations)
        # A loop's turns share their gates, and so do the repeated lines of a flat file.
        self._gates: dict[tuple[object, ...], tuple[list[Gate], set[int]]] = {}

    def add_all(self) -> None:
        assembly, file = self._assembly, self._assembly.location.file
        try:
            for place, operation in enumerate(self._operations):
                assembly.location = SourceLocation(file, operation.line)
                self._add(operation, place)
        except SourceError as error:
            raise error.at(assembly.location) from None

    def _add(self, operation: Operation, place: int) -> None:
        name, assembly = operation.name, self._assembly
        if name == "DETECTOR":
            self.detectors.append(self._records(operation))
        elif name == "OBSERVABLE_INCLUDE":
            self.observables[int(operation.args[0])] += self._records(operation)
        elif name in UNITARY and "[" in operation.targets:
            self._add_with_feedback(operation)
        elif name in UNITARY:
            assembly.apply(*self._gates_of(operation))
        elif name in noise.CHANNELS:
            assembly.apply_noise(*self._gates_of(operation))
        elif name in COLLAPSING:
            add_collapsing(assembly, operation)
        elif name in noise.HERALDED:
            noise.add_heralded(assembly, operation)
        elif name in noise.CORRELATED:
            self._correlated.add(place)
        else:
            raise SourceError(f"the instruction {name} of Stim {stim.__version__} is not supported")

    def _records(self, operation: Operation) -> list[int]:
        return [self._assembly.recorded + lookback for lookback in operation.lookbacks]

    def _gates_of(self, operation: Operation) -> tuple[list[Gate], set[int]]:
        if (known := self._gates.get(key := operation[:3])) is None:
            gates = (gates_of if operation.name in UNITARY else noise.channels_of)(operation)
            known = self._gates[key] = gates, qubits_of(gates)
        return known

    def _add_with_feedback(self, operation: Operation) -> None:
        assembly, targets = self._assembly, operation.targets.split()
        for pair in zip(targets[::2], targets[1::2], strict=True):
            if (feedback := feedback_of(operation.name, *pair)) is None:
                assembly.apply(gates_of(operation._replace(targets=" ".join(pair))))
            for lookback, gate in feedback or ():
                assembly.apply_if(value_of(assembly.recorded + lookback), gate)
