"""Cirq's gates and channels. Its first qubit is the highest bit of a matrix's index."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import cirq
import numpy as np

from simulator.circuit.gates.table_memory import TABLE_COPIES, shortage
from simulator.circuit.gates.unitarity import unitarity_warning
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.noise.channels import (
    TOLERANCE,
    Channel,
    check_width,
    depolarizing,
    kraus_channel,
)
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError, OutOfMemoryError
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
        if gate is None or cirq.is_measurement(operation):
            return False
        if id(gate) not in self._known:
            if (made := self._made(operation)) is None:
                return False
            self._known[id(gate)] = gate, made
        made = self._known[id(gate)][1]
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

    def _made(self, operation: Any) -> Definition | Channel | None:
        gate, width = operation.gate, len(operation.qubits)
        if cirq.is_parameterized(gate):
            if isinstance(gate, cirq.ParallelGate | cirq.PauliStringPhasorGate):
                return None
            raise NeedsValues.of(operation)
        if isinstance(gate, cirq.DepolarizingChannel):
            return depolarizing(width, gate.p)
        if isinstance(gate, cirq.DiagonalGate):
            return Definition.of_table(np.exp(1j * np.array(gate.diag_angles_radians, float)))
        is_narrow = width <= _MOST_MATRIX_QUBITS or isinstance(gate, cirq.MatrixGate)
        if not is_narrow and cirq.decompose_once(operation, None) is not None:
            return None
        if cirq.has_unitary(gate):
            return self._matrix(gate, width)
        if not cirq.has_kraus(gate, allow_decompose=False):
            return None
        check_width(width, is_pauli=False)
        return self._channel(gate, width)

    def _channel(self, gate: Any, width: int) -> Channel:
        """Operators that all lack the same factor are taken, since the states are normalised."""
        operators = np.array([np.reshape(own, (1 << width, -1)) for own in cirq.kraus(gate)])
        scale = np.vdot(operators, operators).real / (1 << width)
        channel = kraus_channel(operators / np.sqrt(scale or 1))
        if abs(scale - 1) > TOLERANCE:
            name = type(gate).__name__
            self._builder.warn(f"a {name} multiplies the trace by {scale:.6g}, which is undone")
        return channel

    def _matrix(self, gate: Any, width: int) -> Definition:
        if problem := shortage(4**width, TABLE_COPIES):
            raise OutOfMemoryError(
                f"the matrix of a {type(gate).__name__} on {width} qubits {problem}. Give it a "
                "decomposition."
            )
        matrix = np.array(cirq.unitary(gate), np.complex128, order="C")
        if warning := unitarity_warning(matrix):
            self._builder.warn(f"the matrix of a {type(gate).__name__} {warning}")
        return Definition.of_table(matrix)
