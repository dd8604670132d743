"""Exponentials and powers of operators as products of narrow gates."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operation, Operator
from pennylane.ops import Adjoint, CompositeOp, Controlled, Evolution, Exp, Pow, SymbolicOp
from pennylane.ops.qubit.observables import BasisStateProjector
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.wires import Wires

from simulator.pennylane.parameters import is_constant
from simulator.pennylane.tables import dense_matrix, sparse_diagonal

# Up to this width a matrix takes less time to build and apply than many gates.
DENSE_WIRES = 6
# The widest of PennyLane's gates whose generator is a sum, such as DoubleExcitation.
_GENERATED_WIRES = 4
# A narrow gate is repeated up to this many times, and beyond that its matrix is raised.
_MOST_REPEATS = 64


def exponential_parts(op: Operator) -> list[Operator] | None:
    """Split exp(cH) into a factor for each set of H's terms that commutes with all the others."""
    terms, is_wide = op.base.pauli_rep, len(op.wires) > DENSE_WIRES
    is_projector = is_wide and isinstance(op.base, BasisStateProjector)
    if is_projector and (angle := _angle(op, 1)) is not None:
        return [_phase_where(op.wires, op.base.data[0], angle / -2)]
    if terms is not None and len(terms) == 1 and (parts := _factors(op, terms)):
        return parts
    if op.batch_size is None and (terms is None or len(op.wires) <= _GENERATED_WIRES):
        # PennyLane's test multiplies the coefficient in place, so it is asked of a copy.
        twin = type(op)(op.base, op.data[0] * 1)
        if twin.has_decomposition:
            return list(type(op)(op.base, op.data[0] * 1).decomposition())
    if terms is not None and (parts := _factors(op, terms)) is not None:
        return parts
    if isinstance(op, Evolution) and not is_constant(*op.base.data):
        # An Exp lists its generator's parameters, so a derivative by them is not lost in silence.
        return [Exp(op.base, op.coeff)]
    return None


def _factors(op: Operator, terms: PauliSentence) -> list[Operator] | None:
    groups = list(_commuting_groups(list(terms), op.wires))
    if len(groups) < len(terms) and (len(groups) == 1 or len(op.wires) <= DENSE_WIRES):
        return None
    parts = []
    for word, *others in groups:
        if others:
            generator = PauliSentence({w: terms[w] for w in (word, *others)}).operation()
            parts.append(type(op)(generator, op.data[0]))
        elif (angle := _angle(op, terms[word])) is None:
            return None
        else:
            parts.append(_rotation(word, angle))
    return parts


def _commuting_groups(words: list[PauliWord], wires: Wires) -> Iterator[list[PauliWord]]:
    """The smallest groups such that words of different groups commute."""
    if len(words) == 1:
        yield words
        return
    letters = np.array([[word[wire] for wire in wires] for word in words], str)
    x, z = (np.packbits(np.isin(letters, [p, "Y"]), axis=-1) for p in "XZ")
    left = np.arange(len(words))
    while len(left):
        group, left = [left[0]], left[1:]
        for member in group:
            overlaps = np.bitwise_xor.reduce(x[left] & z[member] ^ z[left] & x[member], axis=1)
            clashes = np.unpackbits(overlaps[:, None], axis=1).sum(axis=1) % 2 == 1
            group += left[clashes].tolist()
            left = left[~clashes]
        yield [words[member] for member in group]


def _angle(op: Operator, weight: Any) -> Any:
    """The angle of the rotation that one term of an exponential is, or None if it is none."""
    time = op.param if isinstance(op, Evolution) else 1j * op.coeff
    if is_constant(weight):
        weight = np.real_if_close(qml.math.toarray(weight))[()]
        weight = weight.item() if weight.ndim == 0 else weight
    angle = 2 * time * weight
    if "complex" not in qml.math.get_dtype_name(
        qml.math.asarray(angle) if np.isscalar(angle) else angle
    ):
        return angle
    if qml.math.is_abstract(angle):
        # As in PennyLane, the exponential of one word is taken to be unitary.
        return qml.math.real(angle) if len(op.base.pauli_rep or ()) == 1 else None
    is_real = qml.math.allclose(qml.math.imag(angle), 0, atol=1e-14)
    return qml.math.real(angle) if is_real else None


def _rotation(word: PauliWord, angle: Any) -> Operator:
    if not word:
        return qml.GlobalPhase(angle / 2)
    return qml.PauliRot(angle, "".join(word.values()), list(word))


def _phase_where(wires: Wires, bits: Sequence[Any], angle: Any) -> Operator:
    """Multiply one basis state of the wires by exp(i angle)."""
    return Controlled(qml.GlobalPhase(-angle), wires, [bool(bit) for bit in bits])


def power_parts(op: Operator) -> list[Operator] | None:
    """A power for which PennyLane has only a wide matrix, very many gates, or nothing."""
    base, exponent = op.base, op.z
    if isinstance(base, Exp):
        # `Exp.pow` returns an operator where PennyLane's decomposition expects a list.
        return [type(base)(base.base, base.data[0] * exponent)]
    if qml.math.ndim(exponent) or not is_constant(exponent) or np.imag(exponent):
        return None
    is_whole = float(exponent).is_integer()
    is_dense = len(op.wires) <= DENSE_WIRES and base.has_matrix
    is_long = is_whole and abs(exponent) > _MOST_REPEATS
    if isinstance(base, Controlled) and (is_whole or not is_dense or isinstance(base.base, Exp)):
        return [Controlled(Pow(base.base, exponent), base.control_wires, base.control_values)]
    if type(base) is qml.QubitUnitary and not base.has_matrix and not (is_whole and exponent >= 0):
        if (entries := sparse_diagonal(base)) is not None:
            return [Pow(qml.DiagonalQubitUnitary(entries, base.wires), exponent)]
        return [Pow(qml.QubitUnitary(dense_matrix(base), base.wires), exponent)]
    if is_long and is_dense:
        is_repeated = type(base).pow is Operator.pow and exponent > 0
        if is_repeated and is_constant(*base.data) and base.batch_size is None:
            matrix = np.linalg.matrix_power(np.asarray(base.matrix(), complex), int(exponent))
            return [qml.QubitUnitary(matrix, base.wires)]
        return None
    if is_dense:
        return [Adjoint(base)] if exponent == -1 and _is_rotation(base) else None
    if op.has_decomposition:
        return None
    if not is_whole:
        return _reflection_power(base, float(exponent))
    if exponent > 0:
        return [Pow(base, int(exponent))]
    return _inverse(base) if exponent == -1 else [Pow(base, -1)] * -int(exponent)


def _is_rotation(op: Operator) -> bool:
    """Whether it is a gate of PennyLane's with angles for parameters, and so surely unitary."""
    is_plain = isinstance(op, Operation) and not isinstance(op, SymbolicOp | CompositeOp)
    is_builtin = type(op).__module__.startswith("pennylane.ops.")
    return is_plain and is_builtin and bool(op.data) and not any(op.ndim_params)


def _inverse(op: Operator) -> list[Operator] | None:
    """Invert part by part, since the adjoint does not undo a part that is not unitary."""
    if isinstance(op, Adjoint):
        return [Adjoint(Pow(op.base, -1))]
    if isinstance(op, qml.BlockEncode):
        return [Adjoint(op)]
    if not op.has_decomposition:
        return None
    return [Pow(part, -1) for part in reversed(op.decomposition())]


def _reflection_power(op: Operator, exponent: float) -> list[Operator] | None:
    """The power of an operator with eigenvalues 1 and -1, or None. The phase of -1 is pi."""
    angle = np.pi * exponent
    if type(op) is qml.GroverOperator:
        frame = [qml.Hadamard(wire) for wire in op.wires]
        uniform = _phase_where(op.wires, [0] * len(frame), -angle)
        return [*frame, uniform, qml.GlobalPhase(-angle), *frame]
    if type(op) is qml.FlipSign:
        return [_phase_where(op.wires, op.hyperparameters["arr_bin"], angle)]
    if op.pauli_rep is not None and len(op.pauli_rep) == 1 and is_constant(*op.data):
        ((word, weight),) = op.pauli_rep.items()
        if weight in (1, -1):
            return [_rotation(word, angle * float(np.real(weight))), qml.GlobalPhase(angle / -2)]
    return None
