"""Checking our limits, and what Stim's parser leaves to its simulators, before unrolling."""

from collections.abc import Sequence
from dataclasses import dataclass

import stim

from simulator.circuit import limits
from simulator.circuit.source_errors import SourceError, SourceLocation, check_limit
from simulator.frontends.stim.gates import feedback_of
from simulator.frontends.stim.operations import Loop, Operation, Statement
from simulator.frontends.stim.products import ON_PRODUCTS, products_of

_GATES = stim.gate_data()
_RECORDING = frozenset(name for name, gate in _GATES.items() if gate.produces_measurements)
_RESETTING = frozenset(name for name, gate in _GATES.items() if gate.is_reset)
_ON_PAIRS = frozenset(name for name, gate in _GATES.items() if gate.is_two_qubit_gate)
_LIMITS = {
    "records": (limits.MAX_BITS, "measurement records"),
    "collapses": (limits.MAX_MEASUREMENTS, "measurements and resets"),
    "detectors": (limits.MAX_VALUES, "detectors"),
    "turns": (limits.MAX_ITERATIONS, "loop iterations"),
    "steps": (limits.MAX_STEPS, "instructions and targets"),
}


@dataclass
class Sizes:
    """The totals of a circuit with its loops unrolled."""

    qubits: int = 0
    observables: int = 0
    records: int = 0
    collapses: int = 0
    detectors: int = 0
    turns: int = 0
    steps: int = 0


def validated_sizes(statements: Sequence[Statement], file: str) -> Sizes:
    """Check a circuit, in a time that does not depend on its loops' turns."""
    sizes = Sizes()
    _add_all(statements, sizes, file)
    return sizes


def _add_all(statements: Sequence[Statement], sizes: Sizes, file: str) -> None:
    for statement in statements:
        try:
            if isinstance(statement, Loop):
                before = {name: getattr(sizes, name) for name in _LIMITS}
                _add_all(statement.body, sizes, file)
                sizes.turns += 1
                for name, first in before.items():
                    setattr(sizes, name, first + statement.turns * (getattr(sizes, name) - first))
            else:
                _add(statement, sizes)
            for name, (limit, what) in _LIMITS.items():
                check_limit(getattr(sizes, name), limit, what)
        except SourceError as error:
            raise error.at(SourceLocation(file, statement.line)) from None


def _add(operation: Operation, sizes: Sizes) -> None:
    name, targets = operation.name, operation.targets.split()
    if name == "DETECTOR":
        sizes.detectors += 1
    else:
        sizes.qubits = max(sizes.qubits, max(operation.qubits, default=-1) + 1)
        check_limit(sizes.qubits, limits.MAX_QUBITS, "qubits")
    if "[" in operation.targets:
        _check_classical_targets(operation, sizes.records)
    if name in ON_PRODUCTS:
        products_of(operation)
    elif name == "OBSERVABLE_INCLUDE":
        sizes.observables = max(sizes.observables, int(operation.args[0]) + 1)
        check_limit(sizes.observables, limits.MAX_BITS, "observables")
    groups = len(targets) // (2 if name in _ON_PAIRS else 1)
    sizes.records += groups * (name in _RECORDING)
    sizes.collapses += groups * ((name in _RECORDING) + (name in _RESETTING))
    sizes.steps += 1 + len(targets) + operation.targets.count("*")


def _check_classical_targets(operation: Operation, records: int) -> None:
    for lookback in operation.lookbacks:
        if not 0 < -lookback <= records:
            raise SourceError(f"there is no rec[-{-lookback}] among {records:,} records so far")
    if operation.name in _ON_PAIRS:
        targets = operation.targets.split()
        for pair in zip(targets[::2], targets[1::2], strict=True):
            feedback_of(operation.name, *pair)
