"""Tapes as rows, and rows of one structure as batches that run together.

A broadcast tape is many rows. So are the tapes of a parameter shift, and those into which a
broadcast tape was split because its batched parameters are being differentiated.
"""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from numpy.typing import NDArray
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator
from pennylane.ops import CompositeOp, MeasurementValue, SProd
from pennylane.tape import QuantumScript
from scipy import sparse

from simulator.circuit.gate_table import Angles
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import scatter
from simulator.pennylane.observables import pauli_sum
from simulator.pennylane.operations import takes_angles
from simulator.pennylane.program import Script, loads_state, outcome_sources
from simulator.pennylane.wiring import Wire, Wiring, natural_order

# Beyond this a batch keeps the device busy anyway, and more rows would only take memory.
_BATCH_AMPLITUDES = 1 << 24
_BATCH_ROWS = 1024

# Functions of mid-circuit outcomes are compared by their values, if they have few enough inputs.
_TABULATED_OUTCOMES = 4


class Row(NamedTuple):
    tape: int
    row: int
    parameters: Angles
    amplitudes: NDArray[Any] | None


@dataclass
class Batch:
    """Rows that differ only in their angles and prepared states. `tape` is the first one's."""

    tape: QuantumScript
    script: Script
    rows: list[Row] = field(default_factory=list)

    @cached_property
    def parameters(self) -> Angles:
        return np.array([row.parameters for row in self.rows])

    @cached_property
    def state_key(self) -> bytes:
        """Equal for batches that end in the same state."""
        script = self.script
        return digest(
            script.program.signature,
            [_value_signature(condition, script) for condition in script.conditions],
            _prepared_bits(script),
            self.parameters,
            *(row.amplitudes for row in self.rows),
        )

    @property
    def signature(self) -> bytes:
        """Equal on ranks that were handed the same work."""
        return digest(self.state_key, _readout_signature(self.tape, self.script))

    def prepare(self, state: ShardedState) -> None:
        state.reset()
        if vectors := [row.amplitudes for row in self.rows if row.amplitudes is not None]:
            # One row may be as large as the host allows, so it is not copied.
            scatter(state, vectors if vectors[1:] else vectors[0], _prepared_bits(self.script))


def digest(*items: Any) -> bytes:
    """A hash that is the same in every process."""
    hashed = hashlib.sha256()
    for item in items:
        if sparse.issparse(item):
            matrix = item.tocsr()
            item = digest(matrix.data, matrix.indices, matrix.indptr)
        is_numpy = isinstance(item, np.ndarray | np.generic)
        hashed.update(np.ascontiguousarray(item).data if is_numpy else repr(item).encode())
    return hashed.digest()


def _prepared_bits(script: Script) -> tuple[int, ...]:
    wires = () if script.preparation is None else script.preparation.wires
    return script.program.wiring.index_bits(wires)


def _value_signature(value: MeasurementValue, script: Script) -> Hashable:
    places = [script.places[op] for op in value.measurements]
    if len(places) > _TABULATED_OUTCOMES:
        return tuple(sorted(places))
    # PennyLane orders a value's measurements by random names, so the table is by their places.
    order = np.argsort(places)
    table = sorted(
        (np.take(bits, order).tolist(), complex(result)) for bits, result in value.items()
    )
    return repr((sorted(places), table))


def _operator_signature(op: Operator, wiring: Wiring) -> bytes:
    if op.pauli_rep is not None:
        terms = pauli_sum(op.pauli_rep, wiring)
        return digest(terms.x, terms.z, terms.coefficients)
    inner = op.operands if isinstance(op, CompositeOp) else [op.base] if hasattr(op, "base") else []
    own = () if isinstance(op, CompositeOp) else (op.scalar,) if isinstance(op, SProd) else op.data
    signatures = [_operator_signature(operand, wiring) for operand in inner]
    return digest(op.name, wiring.qubits(op.wires), signatures, *own)


def _measurement_signature(measurement: MeasurementProcess, script: Script) -> bytes:
    wiring, value = script.program.wiring, measurement.mv
    items: list[Any] = [type(measurement).__name__]
    if isinstance(value, list):
        items.append([script.places[op] for op in outcome_sources(value)])
    elif value is not None:
        items.append(_value_signature(value, script))
    elif measurement.obs is not None:
        items.append(_operator_signature(measurement.obs, wiring))
        if isinstance(measurement, qml.measurements.ProbabilityMP):
            items.append(wiring.qubits(measurement.wires))
    else:
        items += [wiring.qubits(measurement.wires), measurement.eigvals()]
    if isinstance(measurement, qml.measurements.MutualInfoMP):
        items.append(len(measurement.raw_wires[0]))
    options = [getattr(measurement, name, None) for name in ("log_base", "all_outcomes", "_dtype")]
    return digest(*items, options)


def _readout_signature(tape: QuantumScript, script: Script) -> bytes:
    measurements = [_measurement_signature(m, script) for m in tape.measurements]
    return digest(measurements, tape.shots.shot_vector)


def _is_shareable(measurement: MeasurementProcess) -> bool:
    """Whether its signature says all there is to it. Shadows and users' classes hold more."""
    is_builtin = type(measurement).__module__.startswith("pennylane.")
    return is_builtin and not isinstance(measurement, qml.measurements.MeasurementTransform)


def is_array(value: Any) -> bool:
    """`numpy.ndim` is too slow to ask of every angle."""
    return bool(getattr(value, "ndim", 0))


def batch_size(tape: QuantumScript) -> int | None:
    """As `tape.batch_size`, which is slow to find that a tape of scalars has none."""
    has_arrays = any(is_array(value) for op in tape.operations for value in op.data)
    return tape.batch_size if has_arrays else None


def _scripts(tape: QuantumScript, order: tuple[Wire, ...]) -> Iterator[tuple[Script, int]]:
    """Scripts and their numbers of rows. A broadcast matrix makes each row another program."""
    size, operations = batch_size(tape), tape.operations
    gates = operations[bool(operations) and loads_state(operations[0]) :]
    if size is None or all(op.batch_size is None or takes_angles(op) for op in gates):
        yield Script.of(operations, order), size or 1
    else:
        for single in qml.transforms.broadcast_expand(QuantumScript(operations))[0]:
            yield Script.of(single.operations, order), 1


def batches(tapes: Sequence[QuantumScript], wires: Sequence[Wire] | None) -> list[Batch]:
    found: list[Batch] = []
    filling: dict[Hashable, Batch] = {}
    readouts: dict[Hashable, Hashable] = {}
    for number, tape in enumerate(tapes):
        order = tuple(natural_order(tape) if wires is None else wires)
        row = 0
        for script, size in _scripts(tape, order):
            program = script.program
            readout: Hashable = number
            if len(tapes) > 1 and all(map(_is_shareable, tape.measurements)):
                identity = (order, tape.shots, *map(id, tape.measurements))
                if identity not in readouts:
                    readouts[identity] = _readout_signature(tape, script)
                readout = readouts[identity]
            key = (program, len(script.values), _prepared_bits(script), readout)
            room = 1 if program.is_dynamic else min(_BATCH_ROWS, _BATCH_AMPLITUDES >> len(order))
            parameters = script.parameters(size)
            prepared = [None] * size if script.preparation is None else script.amplitudes(size)
            for angles, amplitudes in zip(parameters, prepared, strict=True):
                if key not in filling or len(filling[key].rows) >= room:
                    filling[key] = Batch(tape, script)
                    found.append(filling[key])
                filling[key].rows.append(Row(number, row, angles, amplitudes))
                row += 1
    return found
