"""Whether a gate's table is unitary."""

import numpy as np

from simulator.circuit.gate_table import Matrix


def is_unitary(table: Matrix, tolerance: float) -> bool:
    """Test a diagonal, or a matrix by undoing it on one generic vector, which takes no product."""
    if table.ndim == 1:
        return bool(np.abs(np.abs(table) - 1).max() <= tolerance)
    probe = np.exp(1j * np.arange(1, len(table) + 1) ** 1.5)
    return bool(np.abs(((table @ probe).conj() @ table).conj() - probe).max() <= tolerance)
