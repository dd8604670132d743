"""Exponentials of operators as products of narrow gates and of evolutions."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.exceptions import OperatorPropertyUndefined
from pennylane.operation import Operator
from pennylane.ops import Adjoint, Conditional, Controlled, Evolution, Exp, Sum
from pennylane.ops.qubit.observables import BasisStateProjector
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.wires import Wires

from simulator.circuit.operators.commuting import commuting_groups
from simulator.pennylane.translate.evolution import (
    PauliEvolution,
    scaled_generator,
    takes_polynomial,
)
from simulator.pennylane.translate.parameters import exponential_in, is_constant
from simulator.pennylane.translate.tables import DENSE_WIRES, diagonal_operation, sparse_diagonal

# The widest of PennyLane's gates whose generator is a sum, such as DoubleExcitation.
_GENERATED_WIRES = 4
# Up to this width a gate for each eigenvalue of a generator is a short circuit.
_DIAGONALIZED_WIRES = 10
# PennyLane's shift rule takes the eigenvalues of a dense generator, and an equation for each gap.
_MOST_SHIFTED_WIRES, _MOST_SHIFTED_EIGENVALUES = 13, 64
# A shift rule whose weights are this much larger than its frequencies sums up rounding errors.
_LARGEST_AMPLIFICATION = 1e6


def exponential_parts(op: Operator) -> list[Operator] | None:
    """Split exp(cH) into a factor for each set of H's terms that commutes with all the others."""
    terms, is_wide = op.base.pauli_rep, len(op.wires) > DENSE_WIRES
    is_projector = is_wide and isinstance(op.base, BasisStateProjector)
    if is_projector and (angle := _angle(op, 1)) is not None:
        return [phase_where(op.wires, op.base.data[0], angle / -2)]
    if is_wide and terms is None and (parts := _general_factors(op)) is not None:
        return parts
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
    if takes_polynomial(op):
        return _evolution(op)
    return None if is_constant(op.data[0]) else _eigenphases(op)


def has_shift_rule(op: Operator) -> bool:
    """Tell whether PennyLane has a sound shift rule for an `Evolution`, under any modifiers."""
    evolution = exponential_in(op)
    assert evolution is not None
    if len(evolution.wires) > _MOST_SHIFTED_WIRES:
        return False
    if len(evolution.base.pauli_rep or ()) == 1:
        return True
    try:
        if len(set(np.round(qml.eigvals(evolution.base), 8))) > _MOST_SHIFTED_EIGENVALUES:
            return False
        (frequencies,) = (op.base if isinstance(op, Conditional) else op).parameter_frequencies
        if not frequencies:
            return True
        weights = qml.gradients.generate_shift_rule(tuple(frequencies))[:, 0]
    except (OperatorPropertyUndefined, np.linalg.LinAlgError):
        return False
    return bool(np.abs(weights).sum() < _LARGEST_AMPLIFICATION * max(frequencies))


def _evolution(op: Operator) -> list[Operator] | None:
    """Write a unitary exponential of a constant generator as an evolution, or return None."""
    if not is_constant(*op.base.data, *op.base.pauli_rep.values()) or op.base.batch_size:
        return None
    for phase in (1, 1j):
        hamiltonian = scaled_generator(op, 1 / phase)
        if hamiltonian.is_hermitian and (time := _angle(op, phase / 2)) is not None:
            return [PauliEvolution(time, op.wires, hamiltonian)]
    return None


def _eigenphases(op: Operator) -> list[Operator] | None:
    """Write an exponential as a phase for each eigenvector, so that its time is only in angles."""
    wires, generator = op.wires, op.base
    if len(wires) > _DIAGONALIZED_WIRES or not generator.has_matrix:
        return None
    if not is_constant(*generator.data) or generator.batch_size or (angle := _angle(op, 1)) is None:
        return None
    if qml.math.is_abstract(matrix := generator.matrix()):
        return None
    matrix = np.asarray(matrix, np.complex128)
    if not np.allclose(matrix, matrix.conj().T, rtol=0, atol=1e-12):
        return None
    energies, vectors = np.linalg.eigh(matrix)
    states = product((0, 1), repeat=len(wires))
    phases = [
        phase_where(wires, bits, angle * (energy / -2))
        for bits, energy in zip(states, energies.tolist(), strict=True)
    ]
    return [qml.QubitUnitary(vectors.conj().T, wires), *phases, qml.QubitUnitary(vectors, wires)]


def _general_factors(op: Operator) -> list[Operator] | None:
    """Split the exponential of a sparse diagonal, or of a sum of terms on separate wires."""
    if isinstance(op.base, Sum) and len(groups := op.base.overlapping_ops) > 1:
        return [type(op)(qml.sum(*g) if g[1:] else g[0], op.data[0]) for g in groups]
    is_fixed = not op.batch_size and is_constant(op.coeff)
    if is_fixed and (entries := sparse_diagonal(op.base)) is not None:
        return [diagonal_operation(np.exp(complex(op.coeff) * entries), op.wires)]
    return None


def _factors(op: Operator, terms: PauliSentence) -> list[Operator] | None:
    words = list(terms)
    groups = [[words[place] for place in group] for group in commuting_groups(words)]
    if len(groups) < len(terms) and (len(groups) == 1 or len(op.wires) <= DENSE_WIRES):
        return None
    parts = []
    for word, *others in groups:
        if others:
            generator = PauliSentence({w: terms[w] for w in (word, *others)}).operation()
            parts.append(type(op)(generator, op.data[0]))
        elif (angle := _angle(op, terms[word])) is not None:
            parts.append(word_rotation(word, angle))
        elif len(op.wires) > DENSE_WIRES and is_constant(op.coeff, terms[word]):
            parts += _scaling(word, op.coeff * terms[word], op.wires)
        else:
            return None
    return parts


def _scaling(word: PauliWord, coefficient: Any, wires: Wires) -> list[Operator]:
    """Write exp(cP), where that is not unitary, as a matrix on a wire that holds P's parity."""
    if not word:
        return [Exp(qml.Identity(wires[0]), coefficient)]
    *others, last = word
    frame = [
        *(gate for wire in word for gate in getattr(qml, word[wire])(wire).diagonalizing_gates()),
        *(qml.CNOT([wire, last]) for wire in others),
    ]
    return [*frame, Exp(qml.Z(last), coefficient), *map(Adjoint, reversed(frame))]


def _angle(op: Operator, weight: Any) -> Any:
    """Return the rotation angle of one term of an exponential, or None if it is not unitary."""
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


def word_rotation(word: PauliWord, angle: Any) -> Operator:
    """Return exp(-i angle P / 2) for the Pauli word P."""
    if not word:
        return qml.GlobalPhase(angle / 2)
    return qml.PauliRot(angle, "".join(word.values()), list(word))


def phase_where(wires: Wires, bits: Sequence[Any], angle: Any) -> Operator:
    """Multiply one basis state of the wires by exp(i angle)."""
    return Controlled(qml.GlobalPhase(-angle), wires, [bool(bit) for bit in bits])
