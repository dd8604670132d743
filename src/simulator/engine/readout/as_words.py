"""Exact readouts as the expectation values of Pauli sums, which is all that a frame can read."""

from collections import defaultdict
from functools import reduce

import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.rotations import pauli_terms
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of, members
from simulator.circuit.operators.observables import MatrixTerm, Operator, SparseMatrix
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.predicated import NoFrame
from simulator.engine.readout.base import Readout
from simulator.engine.readout.exact import Probabilities
from simulator.engine.readout.operators import Expectations, Moments

# The most qubits of a table of probabilities or of a matrix, and the most pairs in a product.
_TABLE_QUBITS, _MATRIX_QUBITS, _MOST_PAIRS = 8, 6, 1 << 20

_Sum = dict[tuple[int, int], complex]


def as_words(readout: Readout) -> Expectations:
    """Return a readout with the same results and no matrix. Raises `NoFrame`."""
    if isinstance(readout, Expectations):
        if not readout.matrices:
            return readout
        sums = [[own] for own in readout.summed]
        for owner, term in readout.matrices:
            sums[owner].append(_listed(_of_term(term)))
        return Expectations.of([Operator(PauliSum.joined(own)) for own in sums])
    if isinstance(readout, Moments):
        operator = as_words(Expectations.of([readout.operator])).paulis
        terms: _Sum = defaultdict(complex)
        for *word, weight in zip(operator.x, operator.z, operator.coefficients, strict=True):
            terms[word[0], word[1]] += weight
        return Expectations.of([Operator(operator), Operator(_listed(_product(terms, terms)))])
    if isinstance(readout, Probabilities) and not readout.basis:
        return _of_probabilities(readout.qubits)
    raise NoFrame("it reads amplitudes, a density matrix or a shadow, which take a state")


def _of_probabilities(qubits: tuple[int, ...]) -> Expectations:
    if len(qubits) > _TABLE_QUBITS:
        raise NoFrame(f"it reads the probabilities of more than {_TABLE_QUBITS} qubits")
    indices = np.arange(1 << len(qubits))
    words = [_placed(z, qubits) for z in indices.tolist()]
    weights = (-1.0) ** np.bitwise_count(indices[:, None] & indices) / len(indices)
    return Expectations.of([Operator(PauliSum([0] * len(words), words, own)) for own in weights])


def _of_term(term: MatrixTerm) -> _Sum:
    if isinstance(term, SparseMatrix):
        _require_narrow(len(term.qubits))
        return _of_matrix(term.matrix.toarray(), term.qubits)
    factors = [_of_gate(term.gates, place) for place in range(len(term.gates))]
    return reduce(lambda earlier, later: _product(later, earlier), factors, {(0, 0): 1 + 0j})


def _of_gate(gates: GateSequence, place: int) -> _Sum:
    gate: Gate = gates.gates[place]
    _require_narrow(len(gate.operands))
    targets, table = gates.table_of(place, gates.values()[0])
    controls = gate.qubits[: len(gate.qubits) - len(targets)] + gate.controls
    matrix = np.eye(1 << len(gate.operands), dtype=np.complex128)
    acting = slice(((1 << len(controls)) - 1) << len(targets), 1 << len(controls) + len(targets))
    matrix[acting, acting] = np.diag(table) if table.ndim == 1 else table
    return _of_matrix(matrix, targets + controls + gate.open_controls)


def _require_narrow(qubits: int) -> None:
    if qubits > _MATRIX_QUBITS:
        raise NoFrame(f"it reads a matrix on more than {_MATRIX_QUBITS} qubits")


def _of_matrix(matrix: Matrix, qubits: tuple[int, ...]) -> _Sum:
    # Rounding is judged beside the largest entry.
    scale = float(abs(matrix).max()) or 1.0
    terms = pauli_terms(matrix / scale).items()
    return {(_placed(x, qubits), _placed(z, qubits)): scale * own for (x, z), own in terms}


def _placed(mask: int, qubits: tuple[int, ...]) -> int:
    return mask_of(qubits[place] for place in members(mask))


def _product(left: _Sum, right: _Sum) -> _Sum:
    if len(left) * len(right) > _MOST_PAIRS:
        raise NoFrame(f"it reads a product of operators with over {_MOST_PAIRS:,} terms")
    found: _Sum = defaultdict(complex)
    for (x, z), weight in left.items():
        for (other_x, other_z), other in right.items():
            word = x ^ other_x, z ^ other_z
            ys = (
                (x & z).bit_count()
                + (other_x & other_z).bit_count()
                - (word[0] & word[1]).bit_count()
            )
            found[word] += (
                weight * other * (1, 1j, -1, -1j)[(ys + 2 * (z & other_x).bit_count()) % 4]
            )
    return found


def _listed(terms: _Sum) -> PauliSum:
    """Return the Hermitian part."""
    kept = {word: own.real for word, own in terms.items() if own.real}
    return PauliSum([x for x, _ in kept], [z for _, z in kept], [*kept.values()])
