"""Cirq's gates and channels. Its first qubit is the highest bit of a matrix's index."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import cirq
import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.table_memory import TABLE_COPIES, shortage
from simulator.circuit.gates.unitarity import unitarity_warning
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.limits import LARGEST_DEVIATION
from simulator.circuit.noise.channels import Channel, cheapest_channel, depolarizing
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError, OutOfMemoryError
from simulator.frontends.cirq.channels import operators_of
from simulator.frontends.cirq.permutations import arithmetic_images, is_arithmetic, permutation_gate
from simulator.frontends.cirq.rotations import Part, parts_of
from simulator.frontends.cirq.symbols import Symbols
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.modifiers import Modifiers
from simulator.frontends.compiler.terms import QUBIT, constant

# A wider gate is decomposed if it can be, since its matrix would be a pass of its own.
_MOST_MATRIX_QUBITS = 4

_standard = cache(Definition.standard)


class NeedsValues(InputError):
    """A symbol is somewhere other than in an angle, so the circuit has to be resolved first."""

    @staticmethod
    def of(operation: Any) -> "NeedsValues":
        return NeedsValues(
            f"the symbols of {operation} are not the angles of a gate that is known here. Give "
            "them values first, with cirq.resolve_parameters."
        )


class Controls(NamedTuple):
    """Some qubits, and whether each has to be 1."""

    qubits: tuple[int, ...] = ()
    states: tuple[bool, ...] = ()


class CirqGates:
    """Compiles gates and channels. `numbers` has the number of each of Cirq's qubits."""

    def __init__(self, builder: Builder, numbers: dict[Any, int]) -> None:
        self._builder, self._numbers, self._symbols = builder, numbers, Symbols(builder)
        # By the id of a gate, since those that Cirq finds equal may differ in their phase.
        self._known: dict[int, tuple[Any, Definition | Channel]] = {}
        self._phase = 0.0

    def apply(self, operation: Any, controls: Controls) -> bool:
        """Compile an operation, or return False if its decomposition must replace it."""
        gate, qubits = operation.gate, [self._numbers[qubit] for qubit in operation.qubits]
        if (parts := parts_of(gate)) is not None:
            for part in parts:
                self._part(part, qubits, controls)
            return True
        if cirq.is_measurement(operation):
            return False
        # An operation of a user's own class may have no gate, and speak for itself.
        subject = operation if gate is None else gate
        if id(subject) not in self._known:
            if (made := self._made(operation, subject)) is None:
                return False
            self._known[id(subject)] = subject, made
        made = self._known[id(subject)][1]
        if isinstance(made, Channel):
            self._builder.channel(made, qubits[::-1])
        else:
            self._call(made, (), qubits[::-1], controls)
        return True

    def flush_phase(self) -> None:
        """Apply the global phases that have been added up."""
        if self._phase:
            self._builder.add_standard(_standard("gphase"), (self._phase,), ())
        self._phase = 0.0

    def _part(self, part: Part, qubits: Sequence[int], outer: Controls) -> None:
        operands = tuple([qubits[place] for place in part.operands])
        is_plain = all(isinstance(value, float | int) for value, _ in part.angles)
        if is_plain and not outer.qubits and not part.controls:
            angles = tuple([float(value * factor) for value, factor in part.angles])
            if not all(map(math.isfinite, angles)):
                raise SourceError("an angle must be a finite number")
            if part.name == "gphase":
                self._phase = math.remainder(self._phase + angles[0], math.tau)
            else:
                self._builder.add_standard(_standard(part.name), angles, operands)
            return
        own, targets = operands[: part.controls], operands[part.controls :]
        controls = Controls(outer.qubits + own, outer.states + (True,) * len(own))
        self._call(_standard(part.name), part.angles, targets, controls)

    def _call(
        self,
        gate: Definition,
        angles: Sequence[tuple[Any, float]],
        targets: Sequence[int],
        controls: Controls,
    ) -> None:
        params = [self._symbols.term(*angle) for angle in angles]
        operands = [constant(QUBIT, qubit) for qubit in (*controls.qubits, *targets)]
        self._builder.call(gate, params, operands, Modifiers(controls.states))

    def _made(self, operation: Any, gate: Any) -> Definition | Channel | None:
        width, location = len(operation.qubits), self._builder.location
        if cirq.is_parameterized(gate):
            if gate is operation or isinstance(
                gate, cirq.ParallelGate | cirq.PauliStringPhasorGate
            ):
                return None
            raise NeedsValues.of(operation)
        if isinstance(gate, cirq.DepolarizingChannel):
            return depolarizing(width, gate.p)
        if isinstance(gate, cirq.DiagonalGate):
            return Definition.of_table(np.exp(1j * np.array(gate.diag_angles_radians, float)))
        is_narrow = width <= _MOST_MATRIX_QUBITS or isinstance(gate, cirq.MatrixGate)
        if not is_narrow and cirq.decompose_once(operation, None) is not None:
            return None
        if is_arithmetic(gate):
            images = arithmetic_images(gate)
            if is_narrow:
                return Definition.of_table(np.eye(1 << width, dtype=complex).take(images, axis=1))
            return permutation_gate(gate, images, location)
        if hasattr(gate, "_apply_unitary_") and not hasattr(gate, "_has_unitary_"):
            # Cirq would try it on a state of its width.
            _require_matrix_memory(gate, width)
        if cirq.has_unitary(gate):
            return self._matrix(gate, width)
        if cirq.has_kraus(gate, allow_decompose=False):
            return cheapest_channel(operators_of(self._builder, gate))
        return None

    def _matrix(self, gate: Any, width: int) -> Definition:
        _require_matrix_memory(gate, width)
        matrix = np.array(_unitary(gate, width), np.complex128, order="C")
        if warning := unitarity_warning(matrix, LARGEST_DEVIATION):
            self._builder.warn(f"the matrix of a {type(gate).__name__} {warning}")
        return Definition.of_table(matrix)


def _require_matrix_memory(gate: Any, width: int) -> None:
    if problem := shortage(4**width, TABLE_COPIES):
        raise OutOfMemoryError(
            f"the matrix of a {type(gate).__name__} on {width} qubits {problem}. Give it a "
            "decomposition."
        )


def _unitary(gate: Any, width: int) -> Any:
    """Return a gate's matrix. An `_apply_unitary_` is given vectors, as in Cirq's simulator."""
    is_applied = hasattr(gate, "_apply_unitary_") and not hasattr(gate, "_unitary_")
    if is_applied and width <= _MOST_MATRIX_QUBITS:
        columns = [_applied_to(gate, vector) for vector in np.eye(1 << width, dtype=complex)]
        if all(column is not None for column in columns):
            return np.array(columns).T
    return cirq.unitary(gate)


def _applied_to(gate: Any, vector: Matrix) -> Matrix | None:
    """Return what a gate's `_apply_unitary_` makes of a vector, or None if it declines."""
    width = cirq.num_qubits(gate)
    tensor = vector.reshape((2,) * width)
    arguments = cirq.ApplyUnitaryArgs(tensor, np.empty_like(tensor), range(width))
    result = gate._apply_unitary_(arguments)
    return None if result is None or result is NotImplemented else np.ravel(result)
