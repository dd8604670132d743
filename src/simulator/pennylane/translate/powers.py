"""Powers of operators, without wide matrices or endless repetition."""

from typing import Any

import numpy as np
import pennylane as qml
from pennylane.exceptions import MatrixUndefinedError, TransformError
from pennylane.operation import Operation, Operator
from pennylane.ops import Adjoint, CompositeOp, Controlled, Exp, Pow, SymbolicOp

from simulator.pennylane.translate.exponentials import phase_where, word_rotation
from simulator.pennylane.translate.parameters import is_constant
from simulator.pennylane.translate.pulses import hermitian_parts, is_pulse, pulses_in
from simulator.pennylane.translate.tables import (
    DENSE_WIRES,
    diagonal_operation,
    gate_matrix,
    is_sparse,
    sparse_diagonal,
)

# A narrow gate is repeated up to this many times, and beyond that its matrix is raised.
_MOST_REPEATS = 64


def power_parts(op: Operator) -> list[Operator] | None:
    """Decompose a power for which PennyLane has only a wide matrix, very many gates, or nothing."""
    base, exponent = op.base, op.z
    if isinstance(base, Exp):
        # `Exp.pow` returns an operator where PennyLane's decomposition expects a list.
        return [type(base)(base.base, base.data[0] * exponent)]
    if qml.math.ndim(exponent) or not is_constant(exponent) or np.imag(exponent):
        return None
    is_whole = float(exponent).is_integer()
    is_dense = len(op.wires) <= DENSE_WIRES and base.has_matrix
    if isinstance(base, Controlled) and (is_whole or not is_dense or isinstance(base.base, Exp)):
        return [Controlled(Pow(base.base, exponent), base.control_wires, base.control_values)]
    if is_sparse(base):
        return _sparse_power(base, exponent)
    if is_whole and exponent > 1 and (parts := _whole_power(base, int(exponent))) is not None:
        return parts
    if is_dense and not (is_whole and any(pulses_in([base]))):
        return [Adjoint(base)] if exponent == -1 and _is_rotation(base) else None
    if op.has_decomposition:
        return None
    if not is_whole:
        return _reflection_power(base, float(exponent))
    if exponent > 0:
        return [Pow(base, int(exponent))]
    return _inverse(base) if exponent == -1 else [Pow(base, -1)] * -int(exponent)


def controlled_powers(sequence: Operator, exponent: int = 1) -> list[Operator] | None:
    """Decompose a `ControlledSequence` or its power, where PennyLane would repeat the base."""
    base = sequence.base
    if not _is_repeated(base):
        return None
    is_long = exponent << len(sequence.control) > _MOST_REPEATS
    power = _modular_power if is_long and type(base) in (qml.PhaseAdder, qml.Multiplier) else Pow
    return [
        Controlled(power(base, exponent << bit), [wire])
        for bit, wire in enumerate(reversed(sequence.control))
    ]


def _modular_power(op: Operator, exponent: int) -> Operator:
    """Write a power of a modular addition or product as one, on the inputs it is defined for.

    Those are the numbers below the modulus, with the work wires at zero.
    """
    options = op.hyperparameters
    k, wires, mod = int(options["k"]), options["x_wires"], int(options["mod"])
    if type(op) is qml.PhaseAdder:
        return qml.PhaseAdder(k * exponent % mod, wires, mod, options["work_wire"])
    return qml.Multiplier(pow(k, exponent, mod), wires, mod, options["work_wires"])


def _is_repeated(op: Operator) -> bool:
    """Tell whether PennyLane knows no other power of the operation than to repeat it."""
    return type(op).pow is Operator.pow


def _whole_power(op: Operator, exponent: int) -> list[Operator] | None:
    """Return a positive power in fewer gates than its repetitions have, or None."""
    if type(op) is qml.ControlledSequence:
        return controlled_powers(op, exponent)
    # With another modulus, one addition differs from many on the states beyond it.
    if type(op) is qml.PhaseAdder and op.hyperparameters["mod"] == 1 << len(op.wires):
        return [_modular_power(op, exponent)]
    is_long = exponent > _MOST_REPEATS and _is_repeated(op)
    if not is_long or len(op.wires) > DENSE_WIRES or op.batch_size or not is_constant(*op.data):
        return None
    try:
        matrix = np.asarray(qml.matrix(op, op.wires), np.complex128)
    except (MatrixUndefinedError, TransformError):
        return None
    return [qml.QubitUnitary(np.linalg.matrix_power(matrix, exponent), op.wires)]


def _sparse_power(op: Operator, exponent: Any) -> list[Operator] | None:
    """Return the power of a sparse matrix, which PennyLane has only for positive integers."""
    if float(exponent).is_integer() and exponent >= 0:
        return None
    if (entries := sparse_diagonal(op)) is not None:
        return [diagonal_operation(entries.astype(np.complex128) ** exponent, op.wires)]
    matrix = op.data[0]
    if float(exponent).is_integer() and (np.diff(matrix.indptr) == 1).all():
        inverse = matrix.T.astype(np.complex128).tocsr()
        inverse.data = 1 / inverse.data
        return [Pow(qml.QubitUnitary(inverse, op.wires), -int(exponent))]
    return [Pow(qml.QubitUnitary(gate_matrix(op), op.wires), exponent)]


def _is_rotation(op: Operator) -> bool:
    """Tell whether an operation is PennyLane's own gate of angles, and so surely unitary."""
    is_plain = isinstance(op, Operation) and not isinstance(op, SymbolicOp | CompositeOp)
    is_builtin = type(op).__module__.startswith("pennylane.ops.")
    return is_plain and is_builtin and bool(op.data) and not any(op.ndim_params)


def _inverse(op: Operator) -> list[Operator] | None:
    """Invert part by part, since the adjoint does not undo a part that is not unitary."""
    if isinstance(op, Adjoint):
        return [Adjoint(Pow(op.base, -1))]
    if isinstance(op, qml.BlockEncode) or (is_pulse(op) and hermitian_parts(op)):
        return [Adjoint(op)]
    if not op.has_decomposition:
        return None
    return [Pow(part, -1) for part in reversed(op.decomposition())]


def _reflection_power(op: Operator, exponent: float) -> list[Operator] | None:
    """Return the power of an operator with eigenvalues 1 and -1, or None. The phase of -1 is pi."""
    angle = np.pi * exponent
    if type(op) is qml.GroverOperator:
        frame = [qml.Hadamard(wire) for wire in op.wires]
        uniform = phase_where(op.wires, [0] * len(frame), -angle)
        return [*frame, uniform, qml.GlobalPhase(-angle), *frame]
    if type(op) is qml.FlipSign:
        return [phase_where(op.wires, op.hyperparameters["arr_bin"], angle)]
    if op.pauli_rep is not None and len(op.pauli_rep) == 1 and is_constant(*op.data):
        ((word, weight),) = op.pauli_rep.items()
        if weight in (1, -1):
            return [
                word_rotation(word, angle * float(np.real(weight))),
                qml.GlobalPhase(angle / -2),
            ]
    return None
