"""Cirq's channels, taken to its own tolerance."""

from collections.abc import Sequence
from typing import Any

import cirq
import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.table_memory import TABLE_COPIES, shortage
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.limits import LARGEST_DEVIATION
from simulator.circuit.noise.channels import check_width, checked_operators
from simulator.circuit.source_errors import SourceError
from simulator.errors import OutOfMemoryError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.preparation import completed, prepare
from simulator.frontends.compiler.terms import QUBIT, constant


def operators_of(builder: Builder, channel: Any) -> Matrix:
    """Return Kraus operators in Cirq's order, and check that they preserve the trace.

    Those that all lack the same factor are taken too, since Cirq normalises its states.
    """
    width = cirq.num_qubits(channel)
    check_width(width, is_pauli=False)
    operators = np.array([np.reshape(own, (1 << width, -1)) for own in cirq.kraus(channel)])
    operators = operators.astype(np.promote_types(operators.dtype, np.float64))
    scale = np.vdot(operators, operators).real / (1 << width)
    # Taking out the mean can double the deviation of one entry.
    operators = checked_operators(operators / np.sqrt(scale or 1), 2 * LARGEST_DEVIATION)
    if abs(scale - 1) > LARGEST_DEVIATION:
        name = type(channel).__name__
        builder.warn(f"a {name} multiplies the trace by {scale:.6g}, which is undone")
    return operators


def dilation(operators: Matrix) -> Definition:
    """Make the gate that applies Kraus operator k where it leaves the number k in some ancillas.

    They start as |0>, and follow the channel's qubits.
    """
    count, size, _ = operators.shape
    rows = size << max(1, (count - 1).bit_length())
    if problem := shortage(rows**2, TABLE_COPIES):
        raise OutOfMemoryError(
            f"a channel with a key and {count} Kraus operators {problem}. Leave out its key."
        )
    columns = np.zeros((rows, size), np.complex128)
    columns[: count * size] = operators.reshape(-1, size)
    left, _, right = np.linalg.svd(columns, full_matrices=False)
    return Definition.of_table(completed(left @ right))


def add_preparation(builder: Builder, gate: Any, qubits: Sequence[int]) -> None:
    """Compile a `StatePreparationChannel`, without its 2^n Kraus operators."""
    amplitudes = np.array(gate.state, np.complex128)
    if not np.isfinite(amplitudes).all():
        raise SourceError("a StatePreparationChannel needs finite amplitudes that are not all 0")
    # Cirq takes the norm in the precision that it was given.
    amplitudes /= np.linalg.norm(amplitudes)
    with builder.one_gate("initialize", qubits, is_whole=True):
        for qubit in qubits:
            builder.reset(constant(QUBIT, qubit), is_ideal=True)
        prepare(builder, qubits[::-1], amplitudes)
