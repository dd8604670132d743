"""Applying exp(-i t H) to a sharded state, as a polynomial in the Pauli sum H.

Two more states hold the polynomial's last two terms, which are added to the state itself. Controls
commute with H, so they only project the first term.
"""

import math
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Angles, Matrix
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.operators.paulis import PauliSum
from simulator.engine.plans.evolution_series import chebyshev_coefficients, taylor_coefficients
from simulator.engine.state.operators import add_scaled, apply_diagonal, apply_paulis
from simulator.engine.state.sharded import ShardedState

# The most that cutting off the series changes a state of norm 1.
_TOLERANCES = {"double": 1e-14, "single": 1e-8}
# A long time is cut into equal steps, in which |t| times the norm is at most this. For Chebyshev
# that bounds the table of coefficients, at a tenth more terms. For Taylor it bounds cancellation.
_CHEBYSHEV_STEP, _TAYLOR_STEP = 1000, 2
# Chebyshev polynomials grow fast outside [-1, 1], where rounding must not move an eigenvalue.
_NORM_MARGIN = 1.001
# A projector on this many controls is one small table.
_CONTROLS_PER_PASS = 10


def apply_evolution(state: ShardedState, evolution: Evolution, times: Angles) -> None:
    """Apply an evolution, with one time or one for each state of the batch. Collective."""
    hamiltonian = evolution.hamiltonian
    hamiltonian.require_feasible(times)
    norm, is_chebyshev = _NORM_MARGIN * hamiltonian.norm, hamiltonian.is_hermitian
    longest = float(np.abs(times).max()) * norm
    if not (steps := math.ceil(longest / (_CHEBYSHEV_STEP if is_chebyshev else _TAYLOR_STEP))):
        return
    weights, phases = hamiltonian.paulis.coefficients / norm, times * (norm / steps)
    tolerance = _TOLERANCES[state.machine.backend.precision] / steps
    if is_chebyshev:
        series = chebyshev_coefficients(phases, tolerance)
    elif weights.real.any():
        series = taylor_coefficients(phases, tolerance)
    else:
        # Real weights take half the work of complex ones.
        weights, series = weights.imag, taylor_coefficients(1j * phases, tolerance)
    # The state holds the first term already, with the coefficient 1.
    series[:, 0] -= 1
    add_series = _add_chebyshev if is_chebyshev else _add_powers
    with closing(state.empty_like()) as even, closing(state.empty_like()) as odd:
        for _ in range(steps):
            even.assign(state)
            _project(even, evolution)
            add_series(state, (even, odd), hamiltonian.paulis, weights, series)


def apply_generator(source: ShardedState, target: ShardedState, evolution: Evolution) -> None:
    """Write G `source` into `target`, where exp(-i t G) is the evolution with its controls."""
    apply_paulis(source, target, evolution.hamiltonian.paulis)
    _project(target, evolution)


def _project(state: ShardedState, evolution: Evolution) -> None:
    """Clear the amplitudes at which the evolution's controls do not hold."""
    controls = evolution.controls + evolution.open_controls
    for first in range(0, len(controls), _CONTROLS_PER_PASS):
        own = controls[first : first + _CONTROLS_PER_PASS]
        setting = mask_of(bit for bit, qubit in enumerate(own) if qubit in evolution.controls)
        apply_diagonal(state, state, np.eye(1, 1 << len(own), setting), own)


def _add_chebyshev(
    total: ShardedState,
    terms: tuple[ShardedState, ShardedState],
    paulis: PauliSum,
    weights: NDArray[Any],
    series: Matrix,
) -> None:
    """Add a Chebyshev series in a Pauli sum, applied to the first of `terms`, to `total`.

    The terms are held with the signs +, +, -, -, and so on. That turns the recurrence
    T(k) = 2 h T(k - 1) - T(k - 2) into an addition to the state that holds T(k - 2).
    """
    size = series.shape[1]
    signed = series * (-1) ** (np.arange(size) // 2)
    for k in range(1, size):
        factor = 1 if k == 1 else 2 if k % 2 else -2
        apply_paulis(terms[1 - k % 2], terms[k % 2], paulis, factor * weights, accumulate=k > 1)
        # The two terms share a qubit map, so `total` has to be moved to it only once for both.
        if k % 2 or k == size - 1:
            for term in range(k - k % 2, k + 1):
                add_scaled(terms[term % 2], total, signed[:, term])


def _add_powers(
    total: ShardedState,
    terms: tuple[ShardedState, ShardedState],
    paulis: PauliSum,
    weights: NDArray[Any],
    series: Matrix,
) -> None:
    """Add a power series in a Pauli sum, applied to the first of `terms`, to `total`.

    The series has no constant term.
    """
    for k in range(1, series.shape[1]):
        apply_paulis(terms[1 - k % 2], terms[k % 2], paulis, weights)
        add_scaled(terms[k % 2], total, series[:, k])
