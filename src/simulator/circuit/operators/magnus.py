"""Evolution by a time-dependent Hamiltonian, as a product of exponentials of its parts.

The coefficients become piecewise polynomials, and each stretch on which all are smooth is cut into
equal steps of a commutator-free Magnus scheme. The number of steps comes from the scheme's leading
error, which is a sum of nested commutators of H and its derivatives, so no state is needed.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from simulator.circuit.arrays import Counts, Reals
from simulator.circuit.limits import MAX_EVOLUTION_EXPONENTIALS
from simulator.circuit.operators.combination import matrix_norm_bound
from simulator.circuit.operators.commutators import Commutators
from simulator.circuit.operators.observables import Operator
from simulator.circuit.operators.piecewise import (
    NODE_COUNT,
    Piecewise,
    approximate,
    time_resolution,
)
from simulator.errors import InputError

# The shares of the tolerance for the polynomials and for the steps' leading error. The rest is a
# margin for the higher orders.
_FIT_SHARE, _STEP_SHARE = 0.1, 0.5
# The schemes read this many Legendre coefficients of a step, and their errors as many derivatives.
_MOMENTS = 4
_NODES, _WEIGHTS = legendre.leggauss((NODE_COUNT + _MOMENTS) // 2)
_TO_MOMENTS = legendre.legvander(_NODES, _MOMENTS - 1) * np.outer(
    _WEIGHTS, np.arange(_MOMENTS) + 0.5
)


class Scheme(NamedTuple):
    """A commutator-free Magnus scheme.

    Attributes:
        order: The power of the step size in its error over a fixed time.
        exponents: For each exponential in turn, the factors of H's Legendre coefficients.
        errors: The leading error of a step of length 1. Each key lists the derivatives of H in
            some nested commutators, and its value is the sum of their coefficients' moduli.
    """

    order: int
    exponents: Sequence[Sequence[float]]
    errors: dict[tuple[int, ...], float]

    def error(self, energies: Reals, extents: Reals) -> Reals:
        """Estimate the error of one step over each stretch."""
        terms = [factor * energies[list(key)].prod(axis=0) for key, factor in self.errors.items()]
        return np.asarray(extents * np.sum(terms, axis=0))


# The last is CF6:5Opt of Alvermann and Fehske. The others are cheaper for short stretches.
SCHEMES = (
    Scheme(2, [[1, 0, 0, 0]], {(0, 1): 1 / 12}),
    Scheme(
        4,
        [[1 / 2, -1 / 3, 0, 0], [1 / 2, 1 / 3, 0, 0]],
        {(0, 0, 0, 1): 1 / 2880, (0, 0, 2): 1 / 720, (0, 1, 1): 1 / 2160, (1, 2): 1 / 720},
    ),
    Scheme(
        6,
        [
            [0.1714, -0.15409059414309687, 0.11947178242929062, -0.07195],
            [0.37496374319946235, -0.13813675394387648, -0.13090674649282935, 0.21123356253315514],
            [-0.0927274863989247, 0, 0.02286992812707747, 0],
            [0.37496374319946235, 0.13813675394387648, -0.13090674649282935, -0.21123356253315514],
            [0.1714, 0.15409059414309687, 0.11947178242929062, 0.07195],
        ],
        {
            (0, 0, 0, 0, 0, 1): 1.92e-8,
            (0, 0, 0, 0, 2): 1.16e-7,
            (0, 0, 0, 1, 1): 2.27e-7,
            (0, 0, 0, 3): 3.41e-7,
            (0, 0, 1, 2): 1.14e-6,
            (0, 1, 1, 1): 2.26e-7,
            (0, 1, 3): 2.56e-7,
            (0, 2, 2): 4.32e-7,
            (1, 1, 2): 9.03e-7,
            (2, 3): 4.22e-8,
        },
    ),
)
_SIZES = np.array([len(scheme.exponents) for scheme in SCHEMES])


def magnus_exponents(
    parts: Sequence[Operator],
    coefficients: Sequence[Callable[[float], Any] | None],
    times: Sequence[float],
    tolerance: float,
) -> list[Reals]:
    """Return the exponentials that evolve by H(t) = sum_j coefficients[j](t) parts[j].

    Each two consecutive times get an array (exponentials, parts), which is empty if they are
    equal. Applying exp(-i sum_j row[j] parts[j]) for each row in order is within `tolerance` of
    the propagators in operator norm, summed over all intervals. None is the constant 1.
    """
    course = np.asarray(times, float)
    if not np.isfinite(course).all():
        raise InputError("an evolution's times must be finite, but one is not.")
    if not parts or not np.diff(course).any():
        return [np.zeros((0, len(parts))) for _ in course[1:]]
    fits = _fitted(parts, coefficients, course, _FIT_SHARE * tolerance)
    starts, widths, counts = _stretches(fits, course)
    peaks = [[fit.peaks(starts, widths, order) for fit in fits] for order in range(_MOMENTS)]
    commutators = Commutators(parts)
    scales = commutators.scales((np.array(peaks) * np.abs(widths)).swapaxes(1, 2))
    choices, steps = _choose_steps(*scales, tolerance)
    offsets = np.append(0, (steps * _SIZES[choices]).cumsum())
    rows = np.empty((offsets[-1], len(parts)))
    for number, scheme in enumerate(SCHEMES):
        own = choices == number
        chosen = _exponents(scheme, fits, starts[own], widths[own], steps[own])
        rows[np.repeat(own, np.diff(offsets))] = chosen
    intervals = np.split(rows, offsets[counts.cumsum()[:-1]])
    if commutators.vanish:
        return [own.sum(axis=0, keepdims=True) if len(own) else own for own in intervals]
    return intervals


def _fitted(
    parts: Sequence[Operator],
    coefficients: Sequence[Callable[[float], Any] | None],
    course: Reals,
    error: float,
) -> list[Piecewise]:
    """Return polynomials for the coefficients, which change the propagator by at most `error`."""
    times, directions = np.unique(course), np.sign(np.diff(course))
    passes = 1 + np.count_nonzero(np.diff(directions[directions != 0]))
    fits = []
    for number, (part, function) in enumerate(zip(parts, coefficients, strict=True)):
        norm = np.abs(part.paulis.coefficients).sum() + sum(map(matrix_norm_bound, part.matrices))
        if not np.isfinite(norm):
            raise InputError(f"the operator of term {number} must be finite, but is not.")
        if function is None or not norm:
            fits.append(Piecewise(times[[0, -1]], np.eye(1, NODE_COUNT)))
        else:
            share = float(error / (passes * len(parts) * norm))
            fits.append(approximate(function, f"the coefficient of term {number}", times, share))
    return fits


def _stretches(fits: Sequence[Piecewise], course: Reals) -> tuple[Reals, Reals, Counts]:
    """Cut the intervals at all edges. Return the starts, the widths, and how many each has."""
    resolution = time_resolution(course)
    edges = np.unique(np.concatenate([fit.edges for fit in fits]))
    edges = edges[np.diff(edges, prepend=-np.inf) > resolution]
    points, counts = [course[:1]], []
    for start, stop in pairwise(course):
        low, high = min(start, stop) + resolution, max(start, stop) - resolution
        inner = edges[edges.searchsorted(low, "right") : edges.searchsorted(high)]
        last = [stop] if start != stop else []
        points.append(np.append(inner if start < stop else inner[::-1], last))
        counts.append(len(points[-1]))
    path = np.concatenate(points)
    return path[:-1], np.diff(path), np.array(counts)


def _choose_steps(energies: Reals, extents: Reals, tolerance: float) -> tuple[Counts, Counts]:
    """Return the scheme that takes the fewest exponentials on each stretch, and its steps."""
    with np.errstate(all="ignore"):
        errors = np.array([scheme.error(energies, extents) for scheme in SCHEMES])
        # The fewest steps in all are those that have equal errors.
        shares = errors[-1] ** (1 / (SCHEMES[-1].order + 1))
        budgets = _STEP_SHARE * tolerance * shares / shares.sum()
        roots = np.array([[1 / scheme.order] for scheme in SCHEMES])
        steps = np.where(errors[-1] == 0, 1, np.ceil((errors / budgets) ** roots).clip(1))
    sizes = np.nan_to_num(steps * _SIZES[:, None], nan=np.inf, posinf=np.inf)
    if (total := sizes.min(axis=0).sum()) > MAX_EVOLUTION_EXPONENTIALS:
        raise InputError(
            f"a time-dependent evolution needs {total:.3g} exponentials for the tolerance "
            f"{tolerance:g}, but the limit is {MAX_EVOLUTION_EXPONENTIALS:,}. Check the units, "
            "loosen the tolerance, or evolve for a shorter time."
        )
    choices = sizes.argmin(axis=0)
    return choices, np.choose(choices, steps).astype(np.int64)


def _exponents(
    scheme: Scheme, fits: Sequence[Piecewise], starts: Reals, widths: Reals, steps: Counts
) -> Reals:
    """Return a scheme's rows for some stretches, each of which is cut into equal steps."""
    places = np.arange(steps.sum()) - np.repeat(steps.cumsum() - steps, steps)
    lengths = np.repeat(widths / steps, steps)
    firsts = np.repeat(starts, steps) + places * lengths
    quadrature = _TO_MOMENTS @ np.transpose(scheme.exponents)
    shares = (_NODES + 1) / 2
    columns = [(fit.values(firsts, lengths, shares) * lengths).T @ quadrature for fit in fits]
    return np.stack(columns, axis=-1).reshape(-1, len(fits))
