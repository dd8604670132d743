"""Whether a gate's table is unitary, and the warning for one that is not."""

import numpy as np

from simulator.circuit.gate_table import Matrix

# A matrix that was computed in single precision is within this.
_SILENT_DEVIATION = 1e-6
# The product of larger matrices would take longer than most circuits.
_MOST_MULTIPLIED_ROWS = 256


def is_unitary(table: Matrix, tolerance: float) -> bool:
    """Test a diagonal, or a matrix by undoing it on one generic vector, which takes no product."""
    return _probed_deviation(table) <= tolerance


def deviation(table: Matrix) -> float:
    """The largest entry of U U^dagger - 1, or an estimate for a diagonal or a large matrix."""
    with np.errstate(all="ignore"):
        if table.ndim == 1 or len(table) > _MOST_MULTIPLIED_ROWS:
            return _probed_deviation(table)
        return float(np.abs(table @ table.conj().T - np.eye(len(table))).max())


def unitarity_warning(table: Matrix) -> str | None:
    """What to say after the name of a table that is not unitary, or None if it is unitary."""
    with np.errstate(all="ignore"):
        if is_unitary(table, _SILENT_DEVIATION) or (found := deviation(table)) <= _SILENT_DEVIATION:
            return None
    return f"is not unitary, by {found:.0e}, so the state's norm will drift"


def _probed_deviation(table: Matrix) -> float:
    if table.ndim == 1:
        return float(np.abs(np.abs(table) - 1).max())
    probe = np.exp(1j * np.arange(1, len(table) + 1) ** 1.5)
    return float(np.abs(((table @ probe).conj() @ table).conj() - probe).max())
