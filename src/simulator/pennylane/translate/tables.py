"""The entries of operations that reach the engine as a matrix or a diagonal."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pennylane as qml
import scipy.sparse
from pennylane.exceptions import DeviceError
from pennylane.operation import Operator
from pennylane.ops import Exp, Pow

from simulator.caches import cached
from simulator.circuit.gates.basis_permutation import conditional_flips
from simulator.circuit.gates.table_memory import FUNCTION_COPIES, TABLE_COPIES, shortage
from simulator.circuit.gates.unitarity import unitarity_warning
from simulator.circuit.gates.wide_gates import Conjugation, diagonal
from simulator.distributed import cgroups
from simulator.errors import InputError, OutOfMemoryError
from simulator.frontends.observables.from_pennylane import dense_matrix

# Up to this width a matrix takes less time to build and apply than many gates.
DENSE_WIRES = 6

# Tables up to this size come by the thousand, so the verdicts on them are kept.
_SMALL_BYTES = 1 << 10
# The tolerance of `numpy.allclose`.
_LARGEST_MODULUS_ERROR = 1.001e-5
# A column of a matrix that has one entry in each.
_COLUMN = np.dtype([("entry", np.complex128), ("row", np.int64)])


class MatrixTooLargeError(OutOfMemoryError, DeviceError):
    """An operation has no decomposition, and its matrix does not fit in the host's memory."""


def gate_matrix(op: Operator) -> Any:
    """Return an operation's matrix, if there is room to compute it and run it as a gate."""
    width = len(op.wires)
    copies = FUNCTION_COPIES if isinstance(op, Exp | Pow) else TABLE_COPIES
    if problem := shortage(4**width, copies, _limits()):
        raise _too_large(op, problem)
    try:
        return dense_matrix(op)
    except MemoryError:
        raise _too_large(op, "took all the host's memory") from None


def _limits() -> Iterator[int]:
    yield from (left for _, left in cgroups.memory_left())


def _too_large(op: Operator, problem: str) -> MatrixTooLargeError:
    remedy = "Build it from narrower gates."
    if isinstance(op, Exp):
        remedy = "Write its generator as a Pauli sum."
    return MatrixTooLargeError(
        f"{op.name} on {len(op.wires)} wires has no decomposition, and its matrix {problem}. "
        f"{remedy}"
    )


def is_sparse(op: Operator) -> bool:
    """Tell whether the operation was given as a sparse matrix."""
    return type(op) is qml.SparseHamiltonian or (type(op) is qml.QubitUnitary and not op.has_matrix)


def sparse_diagonal(op: Operator) -> Any:
    """Return the diagonal of an operation given as a sparse matrix with no other entries."""
    if not is_sparse(op):
        return None
    entries = op.data[0].diagonal()
    return entries if np.count_nonzero(entries) == op.data[0].count_nonzero() else None


def diagonal_operation(entries: Any, wires: Any) -> Operator:
    """Make a diagonal gate that, unlike a `DiagonalQubitUnitary`, need not be unitary."""
    return qml.QubitUnitary(scipy.sparse.diags(entries, format="csr"), wires)


def monomial_bytes(op: Operator) -> bytes | None:
    """Encode a wide sparse matrix that is a permutation times a diagonal, or return None."""
    if not is_sparse(op) or len(op.wires) <= DENSE_WIRES:
        return None
    matrix = op.data[0].tocsc(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if (entries := sparse_diagonal(op)) is not None:
        rows = np.arange(len(entries))
    elif (np.diff(matrix.indptr) == 1).all() and (np.bincount(matrix.indices) == 1).all():
        entries, rows = matrix.data, matrix.indices
    else:
        return None
    columns = np.empty(len(rows), _COLUMN)
    columns["entry"], columns["row"] = entries, rows
    _warn(op, unitarity_warning(columns["entry"]))
    return columns.tobytes()


def monomial_gates(qubits: tuple[int, ...], data: bytes) -> Conjugation:
    """Return the gates of the result of `monomial_bytes`. The first qubit is the highest bit."""
    columns = np.frombuffer(data, _COLUMN)
    flips = conditional_flips(qubits[::-1], columns["row"])
    entries = len(columns) + sum(2 * flip.truth.size for flip in flips)
    if problem := shortage(entries, TABLE_COPIES, _limits()):
        raise MatrixTooLargeError(
            f"a sparse permutation matrix on {len(qubits)} wires {problem}. Build it from "
            "narrower gates."
        )
    moves = [gate for flip in flips for gate in flip.gates()]
    return Conjugation([diagonal(qubits[::-1], columns["entry"]), *moves])


def diagonal_bytes(op: Operator) -> bytes:
    """Encode the entries of a `DiagonalQubitUnitary`, and refuse those that PennyLane does."""
    moduli = np.abs(np.asarray(op.data[0]))
    if not np.abs(moduli - 1).max() <= _LARGEST_MODULUS_ERROR:
        raise InputError(
            "a DiagonalQubitUnitary needs entries of modulus 1, but has moduli from "
            f"{moduli.min():.6g} to {moduli.max():.6g}."
        )
    return table_bytes(op, op.data[0], 1)


def table_bytes(op: Operator, entries: Any, axes: int) -> bytes:
    """Encode a matrix or diagonal so that it can be hashed, and warn if it is not unitary."""
    table, shape = np.asarray(entries, np.complex128), (1 << len(op.wires),) * axes
    if table.shape != shape:
        raise InputError(
            f"{op.name} on {len(op.wires)} wires needs entries of shape {shape}, not {table.shape}."
        )
    data = table.tobytes()
    is_small = len(data) <= _SMALL_BYTES
    _warn(op, _small_table_warning(data, shape) if is_small else unitarity_warning(table))
    return data


@cached()
def _small_table_warning(data: bytes, shape: tuple[int, ...]) -> str | None:
    return unitarity_warning(np.frombuffer(data, np.complex128).reshape(shape))


def _warn(op: Operator, warning: str | None) -> None:
    if warning:
        message = f"the matrix of {op.name} on wires {op.wires.tolist()} {warning}."
        warnings.warn(message, stacklevel=2)
