"""The types of the arrays that the engine works on, and grouping their rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.complex128]
Angles = NDArray[np.float64]
Reals = NDArray[np.float64]
Places = NDArray[np.intp]
Counts = NDArray[np.int64]
Bits = NDArray[np.uint8]


def distinct_rows(table: NDArray[Any]) -> tuple[Places, Places]:
    """Return a place of each distinct row of whole numbers from 0, and which each row is."""
    widths = [int(most).bit_length() for most in table.max(axis=0, initial=0)]
    if sum(widths) < 64:
        keys = table @ (1 << np.cumsum([0, *widths])[:-1])
    else:
        keys = np.ascontiguousarray(table).view(f"V{table[0].nbytes}").ravel()
    _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, owners
