"""The entries of operations that reach the engine as a matrix or a diagonal."""

import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from pennylane.exceptions import DeviceError
from pennylane.operation import Operator
from pennylane.ops import Exp, Pow

from simulator.circuit.table_memory import FUNCTION_COPIES, TABLE_COPIES, shortage
from simulator.circuit.unitarity import is_unitary
from simulator.distributed import cgroups
from simulator.errors import InputError, OutOfMemoryError

# This admits a matrix that was computed in single precision.
_UNITARY_TOLERANCE = 1e-6
# Tables up to this size come by the thousand, so the verdicts on them are kept.
_SMALL_BYTES = 1 << 10


class MatrixTooLargeError(OutOfMemoryError, DeviceError):  # type: ignore[misc]
    """An operation has no decomposition, and its matrix does not fit in the host's memory."""


def dense_matrix(op: Operator) -> Any:
    """An operator's matrix, which is refused beforehand if it would not fit."""
    width = len(op.wires)
    copies = FUNCTION_COPIES if isinstance(op, Exp | Pow) else TABLE_COPIES
    if problem := shortage(4**width, copies, _limits()):
        raise _too_large(op, problem)
    try:
        return op.matrix() if op.has_matrix else op.sparse_matrix().toarray()
    except MemoryError:
        raise _too_large(op, "took all the host's memory") from None


def _limits() -> Iterator[int]:
    yield from (left for _, left in cgroups.memory_left())


def _too_large(op: Operator, problem: str) -> MatrixTooLargeError:
    remedy = "Build it from narrower gates."
    if isinstance(op, Exp):
        remedy = "Only a Pauli sum whose terms commute is split exactly. Use qml.TrotterProduct."
    return MatrixTooLargeError(
        f"{op.name} on {len(op.wires)} wires has no decomposition, and its matrix {problem}. "
        f"{remedy}"
    )


def sparse_diagonal(op: Operator) -> Any:
    """The diagonal of a sparse `QubitUnitary` that has no other entries, or else None."""
    if op.has_matrix:
        return None
    entries = op.data[0].diagonal()
    return entries if np.count_nonzero(entries) == op.data[0].count_nonzero() else None


def table_bytes(op: Operator, entries: Any, axes: int) -> bytes:
    """A matrix or diagonal in a form that can be hashed. One that is not unitary is warned of."""
    table, shape = np.asarray(entries, np.complex128), (1 << len(op.wires),) * axes
    if table.shape != shape:
        raise InputError(
            f"{op.name} on {len(op.wires)} wires needs entries of shape {shape}, not {table.shape}."
        )
    data = table.tobytes()
    is_small = len(data) <= _SMALL_BYTES
    if not (_is_small_unitary(data, shape) if is_small else is_unitary(table, _UNITARY_TOLERANCE)):
        warnings.warn(
            f"the matrix of {op.name} on wires {op.wires.tolist()} is not unitary, so the state "
            "may lose its norm.",
            stacklevel=2,
        )
    return data


@lru_cache(maxsize=4096)
def _is_small_unitary(data: bytes, shape: tuple[int, ...]) -> bool:
    return is_unitary(np.frombuffer(data, np.complex128).reshape(shape), _UNITARY_TOLERANCE)
