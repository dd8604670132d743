"""Polynomials that are within a tolerance of exp(-i x h), for operators h of norm at most 1.

Each function takes one x for each row, and returns coefficients as (rows, degree + 1).
"""

import math
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Angles, Matrix


def chebyshev_coefficients(phases: Angles, tolerance: float) -> Matrix:
    """Return the coefficients of the Chebyshev polynomials T_k(h), for a Hermitian h."""
    largest = float(np.abs(phases).max())
    size = next(k for k in count(int(largest) + 1) if _chebyshev_tail(largest, k) < tolerance / 2)
    # They are the Fourier coefficients of exp(-i x cos a). Aliasing adds at most one more tail.
    cosines = np.cos(np.arange(2 * size) * (math.pi / size))
    coefficients = np.fft.fft(np.exp(-1j * np.outer(phases, cosines)))[:, :size] / size
    coefficients[:, 0] /= 2
    return np.asarray(coefficients, np.complex128)


def _chebyshev_tail(phase: float, first: int) -> float:
    """Bound the sum of 2 |J_k(phase)| from k = `first` on, by Kapteyn's inequality."""
    root = math.sqrt(1 - (phase / first) ** 2)
    ratio = phase / first / (1 + root)
    return 2 * (ratio * math.exp(root)) ** first / (1 - ratio)


def taylor_coefficients(phases: NDArray[Any], tolerance: float) -> Matrix:
    """Return the coefficients of the powers of any h. Large phases lose digits to cancellation."""
    largest = float(np.abs(phases).max())
    size = next(
        k for k in count(2) if math.exp(largest) * largest**k / math.factorial(k) < tolerance
    )
    ratios = np.outer(-1j * phases, 1 / np.arange(1, size))
    return np.asarray(np.insert(ratios, 0, 1, axis=1).cumprod(axis=1), np.complex128)
