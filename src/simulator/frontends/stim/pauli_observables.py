"""Observables that include Pauli operators, rewritten to include records only.

Stim reads such an operator off its frame of errors, and need not measure it. Here each observable
gets an ancilla in |+>, which controls the operators as they are included, and is measured in X at
the end. If the observable is certain without noise, this changes no record's distribution, even
where the operators of several observables anticommute.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import stim

from simulator.frontends.stim.nearest_clifford import is_clifford, rounded
from simulator.frontends.stim.operations import Operation, Statement, replaced, written
from simulator.frontends.stim.products import factors_of
from simulator.frontends.stim.reference import certain_parities

_NOISY = frozenset(
    name
    for name, gate in stim.gate_data().items()
    if gate.is_noisy_gate or gate.produces_measurements
)


class Rewritten(NamedTuple):
    """A circuit with so many further qubits and records, and its observables that are `random`."""

    statements: Sequence[Statement]
    ancillas: int
    random: list[Operation]


def with_ancillas(statements: Sequence[Statement], qubits: int) -> Rewritten:
    """Rewrite a circuit of so many qubits."""
    firsts: dict[int, Operation] = {}
    for operation in written(statements):
        if _included(operation):
            firsts.setdefault(int(operation.args[0]), operation)
    if not firsts:
        return Rewritten(statements, 0, [])
    ancillas = {index: qubits + number for number, index in enumerate(firsts)}
    random: list[int] = []
    if is_clifford(statements):
        _, are_certain = certain_parities(rounded(statements))
        random = [index for index in firsts if not are_certain[index]]
    controls = {index: ancilla for index, ancilla in ancillas.items() if index not in random}
    starts, phases, ends = list[Operation](), list[Operation](), list[Operation]()
    for index, ancilla in ancillas.items():
        line = firsts[index].line
        starts.append(Operation("H", (), str(ancilla), line))
        # Controlled operators that anticommute leave phases between their ancillas.
        for other in _flipped_by(index, statements) if index in controls else ():
            if other == index:
                phases.append(Operation("S", (), str(ancilla), line))
            elif other < index and other in controls:
                phases.append(Operation("CZ", (), f"{ancilla} {ancillas[other]}", line))
        ends.append(Operation("MX" if index in controls else "M", (), str(ancilla), line))
        ends.append(Operation("OBSERVABLE_INCLUDE", (float(index),), "rec[-1]", line))
    body = replaced(statements, partial(_controlled, controls))
    return Rewritten([*starts, *body, *phases, *ends], len(ancillas), [firsts[n] for n in random])


def _included(operation: Operation) -> list[tuple[int, str]]:
    return factors_of(operation.targets) if operation.name == "OBSERVABLE_INCLUDE" else []


def _records_only(operation: Operation) -> Operation:
    return operation._replace(targets=" ".join(f"rec[{n}]" for n in operation.lookbacks))


def _controlled(controls: dict[int, int], operation: Operation) -> Iterator[Operation]:
    if not (factors := _included(operation)):
        yield operation
        return
    if (ancilla := controls.get(int(operation.args[0]))) is not None:
        for qubit, letter in factors:
            yield Operation(f"C{letter}", (), f"{ancilla} {qubit}", operation.line)
    yield _records_only(operation)


def _flipped_by(index: int, statements: Sequence[Statement]) -> list[int]:
    """List the observables that flip if each operator of one is also applied as an error."""

    def with_errors(operation: Operation) -> Iterator[Operation]:
        if not (factors := _included(operation)):
            yield _noiseless(operation)
            return
        yield _records_only(operation)
        for qubit, letter in factors:
            yield operation._replace(targets=f"{letter}{qubit}")
            if operation.args[0] == index:
                yield Operation(f"{letter}_ERROR", (1.0,), str(qubit), operation.line)

    frame = stim.FlipSimulator(batch_size=1, disable_stabilizer_randomization=True)
    frame.do(rounded(replaced(statements, with_errors)))
    flips: list[int] = frame.get_observable_flips(instance_index=0).nonzero()[0].tolist()
    return flips


def _noiseless(operation: Operation) -> Operation:
    if operation.name in _NOISY:
        return operation._replace(args=(0.0,) * len(operation.args))
    return operation
