"""Gates of Qiskit's library whose own definitions are missing, or exponential in their width."""

import ast
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit.circuit import library

from simulator.circuit.arrays import Angles
from simulator.circuit.gates import wide_gates
from simulator.circuit.gates.basis_permutation import ConditionalFlip
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.table_memory import TABLE_COPIES
from simulator.circuit.gates.wide_gates import Conjugation, diagonal
from simulator.circuit.limits import MAX_POWER_QUBITS
from simulator.circuit.source_errors import SourceError
from simulator.frontends.qiskit.definitions import require_memory

# Up to this width Qiskit's definitions are short, and fuse with the gates around them.
NARROW_QUBITS = 5

# An eigenphase this close to -pi is pi with a rounding error.
_BRANCH_TOLERANCE = 1e-12
# Qiskit takes a sine this close to 1 for 1.
_RECIPROCAL_TOLERANCE = 1e-5

_CONNECTIVES = {ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or, ast.BitXor: np.logical_xor}


def parts(operation: Any) -> Conjugation | None:
    """Decompose an operation into a few gates, or return None if its definition will serve."""
    kind = getattr(operation, "base_class", None)
    if kind is library.PermutationGate:
        return wide_gates.permutation([int(source) for source in operation.pattern])
    if kind is library.WeightedSumGate:
        return _weighted_sum(operation)
    if kind is library.IntegerComparatorGate:
        return _comparator(operation)
    if kind in _TABULATED and operation.num_qubits > NARROW_QUBITS:
        return _TABULATED[kind](operation)
    return None


def power(operation: Any, exponents: Sequence[float]) -> Conjugation | None:
    """Raise a wide gate to each exponent in turn if its eigenbasis is known, or return None."""
    if all(exponent == -1 for exponent in exponents) or operation.num_qubits <= MAX_POWER_QUBITS:
        return None
    kind = getattr(operation, "base_class", None)
    if kind is library.PauliGate and set(word := operation.params[0][::-1]) != {"I"}:
        angle = float(_raised(np.array([math.pi]), exponents)[0])
        rotation = wide_gates.pauli_rotation(_qubits(operation), angle, word)
        return rotation._replace(core=[*rotation.core, wide_gates.phase(angle / 2)])
    if kind is library.DiagonalGate:
        found: Conjugation | None = Conjugation([diagonal(_qubits(operation), operation.params)])
    else:
        found = parts(operation)
    if found is None or len(found.core) != 1 or (table := found.core[0].table) is None:
        return None
    entries = np.exp(1j * _raised(np.angle(table), exponents))
    return found._replace(core=[diagonal(found.core[0].qubits, entries)])


def _raised(phases: Angles, exponents: Sequence[float]) -> Angles:
    """Eigenphases after each power, which first takes them in (-pi, pi]."""
    for exponent in exponents:
        if not math.isfinite(exponent * math.tau):
            raise SourceError(f"the exponent of a gate must be finite, not {exponent}")
        phases = np.angle(np.exp(1j * phases))
        phases = np.where(phases < _BRANCH_TOLERANCE - math.pi, math.pi, phases) * exponent
    return phases


def _qubits(operation: Any) -> tuple[int, ...]:
    return tuple(range(operation.num_qubits))


def _weighted_sum(operation: Any) -> Conjugation:
    weights, count = operation.params, operation.num_state_qubits
    if len(weights) != count or any(weight != int(weight) for weight in weights):
        raise SourceError(f"{operation.name} needs {count} whole weights, not {weights}")
    return wide_gates.weighted_sum([*map(int, weights)], _qubits(operation)[count:])


def _comparator(operation: Any) -> Conjugation:
    *state, flag = _qubits(operation)
    bound = math.ceil(min(max(operation.value, 0), 1 << len(state)))
    negation = [Gate("x", (flag,))] if operation.geq else []
    return Conjugation(negation + wide_gates.less_than(tuple(state), bound, flag))


def _rotations(operation: Any) -> Conjugation:
    angles = np.array(operation.params, float)
    return wide_gates.multiplexed_rotation(_qubits(operation), angles, operation.rot_axes)


def _reciprocal(operation: Any) -> Conjugation:
    """Rotate the last qubit by 2 asin(scaling / x), where the others hold x as a fraction."""
    require_memory(operation, 1 << operation.num_qubits, TABLE_COPIES, "Use fewer qubits.")
    *state, flag = _qubits(operation)
    size = 1 << len(state) - operation.neg_vals
    fractions = np.arange(1, size) / size
    angles = []
    for values in (fractions, fractions - 1)[: 1 + operation.neg_vals]:
        ratios = operation.scaling / values
        ratios = np.where(
            np.abs(np.abs(ratios) - 1) <= _RECIPROCAL_TOLERANCE, np.sign(ratios), ratios
        )
        angles += [np.zeros(1), 2 * np.arcsin(np.where(np.abs(ratios) <= 1, ratios, 0))]
    return wide_gates.multiplexed_rotation((flag, *state), np.concatenate(angles), "Y")


def _multiplexer(operation: Any) -> Conjugation | None:
    qubits = _qubits(operation)
    is_simplified, kept = operation.simp_contr
    if is_simplified:
        # Qiskit drops the controls that make no difference, and counts the rest from the top.
        qubits = (0, *sorted(len(qubits) - place for place in kept))
    if len(qubits) == 1 or (operation.up_to_diagonal and not hasattr(operation, "_dec_ucg_help")):
        return None
    gates = wide_gates.multiplexer(qubits, np.array(operation.params, complex)).gates()
    if operation.up_to_diagonal:
        # Only Qiskit's synthesis knows which diagonal it leaves out.
        gates.append(diagonal(qubits, np.conj(operation._dec_ucg_help()[1])))
    return Conjugation(gates)


def _phase_oracle(operation: Any) -> Conjugation:
    return Conjugation([diagonal(_qubits(operation), np.where(_truth_table(operation), -1, 1))])


def _bit_flip_oracle(operation: Any) -> Conjugation:
    qubits, truth = _qubits(operation), _truth_table(operation)
    return Conjugation(ConditionalFlip(qubits[-1], qubits[:-1], truth).gates())


def _truth_table(oracle: Any) -> NDArray[np.bool_]:
    """Evaluate an oracle's expression, with an axis for each variable, the last one first."""
    remedy = "Compute the expression with gates on spare qubits."
    require_memory(oracle, 1 << oracle.num_qubits, TABLE_COPIES, remedy)
    expression = oracle.boolean_expression
    variables = {
        name: np.array([False, True]).reshape((2,) + (1,) * bit)
        for bit, name in enumerate(expression.args)
    }
    return np.broadcast_to(_evaluate(expression.expression_ast, variables), (2,) * len(variables))


def _evaluate(node: ast.AST, variables: Mapping[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
    match node:
        case ast.Module(body=[ast.Expr(value=value)]):
            return _evaluate(value, variables)
        case ast.Name(id=name):
            return variables[name]
        case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=operand):
            return ~_evaluate(operand, variables)
        case ast.BinOp(left=left, op=ast.BitAnd() | ast.BitOr() | ast.BitXor() as op, right=right):
            connective = _CONNECTIVES[type(op)]
            return np.asarray(connective(_evaluate(left, variables), _evaluate(right, variables)))
    raise SourceError(f"an oracle's expression takes ~, &, | and ^, but has {ast.unparse(node)}")


_TABULATED: dict[Any, Callable[[Any], Conjugation | None]] = {
    library.UCPauliRotGate: _rotations,
    library.UCRXGate: _rotations,
    library.UCRYGate: _rotations,
    library.UCRZGate: _rotations,
    library.ExactReciprocalGate: _reciprocal,
    library.UCGate: _multiplexer,
    library.PhaseOracleGate: _phase_oracle,
    library.BitFlipOracleGate: _bit_flip_oracle,
}
