"""The types of the arrays that hold gates' entries and angles."""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.complex128]
Angles = NDArray[np.float64]
