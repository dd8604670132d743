"""Whether a gate's table is unitary, and the warning for one that is not."""

import numpy as np

from simulator.circuit.arrays import Matrix

# A matrix that was computed in single precision is within this.
_SILENT_DEVIATION = 1e-6
# A product is taken this many rows at a time, which bounds its memory.
_ROWS = 256


def deviation(table: Matrix, rows: int | None = None) -> float:
    """Return the largest entry of U U^dagger - 1 (in `rows` rows), for a matrix or a diagonal."""
    with np.errstate(all="ignore"):
        if table.ndim == 1:
            return float(np.abs(np.abs(table) - 1).max())
        found = []
        for first in range(0, min(len(table), rows or len(table)), _ROWS):
            part = table[first : first + _ROWS].conj() @ table.T
            found.append(np.abs(part - np.eye(len(part), len(table), first)).max())
        return float(np.max(found))


def unitarity_warning(table: Matrix, tolerance: float = _SILENT_DEVIATION) -> str | None:
    """Return the warning that follows the name of a table, if that is not unitary.

    No result depends on this, so of a large matrix it checks only some rows against all.
    """
    if (found := deviation(table, _ROWS)) <= tolerance:
        return None
    return f"is not unitary, by {found:.0e}, so the state's norm will drift"
