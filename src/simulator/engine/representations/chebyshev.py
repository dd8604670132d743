"""Applying exp(-i t H) to stored amplitudes of any kind, as a Chebyshev polynomial in H.

Two more states hold the polynomial's last two terms, which are added to the state itself.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise, product
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from simulator.circuit.arrays import Angles, Matrix, Reals
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.evolution import Hamiltonian
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.representations.base import Storage
from simulator.engine.representations.evolution_series import chebyshev_coefficients

# The most that cutting off the series changes a state of norm 1 in a circuit.
_TOLERANCES = {"double": 1e-14, "single": 1e-8}
# A long time is cut into equal steps, in which |t| times the norm is at most this. That bounds the
# table of coefficients, at a tenth more terms.
_CHEBYSHEV_STEP = 1000
# Chebyshev polynomials grow fast outside [-1, 1], where rounding must not move an eigenvalue.
_NORM_MARGIN = 1.001
# About how many terms a series has beyond its phase.
_LEAST_TERMS = 10


class Copyable(Storage, Protocol):
    def empty_like(self) -> Self: ...

    def assign(self, source: Self, /) -> None: ...


S = TypeVar("S", bound=Copyable)


class Algebra(NamedTuple, Generic[S]):
    """The functions of one kind of storage that write or add an image, and that add a multiple."""

    apply_combination: Callable[..., None]
    add_scaled: Callable[[S, S, Matrix], None]


class Propagator(NamedTuple, Generic[S]):
    """A state, the two that hold the last terms of its series, and the projector on controls."""

    state: S
    terms: tuple[S, S]
    algebra: Algebra[S]
    project: Callable[[S], None] | None

    @property
    def tolerance(self) -> float:
        """That of an evolution in a circuit."""
        return _TOLERANCES[self.state.machine.backend.precision]

    def evolve(self, hamiltonian: Hamiltonian, times: Angles) -> None:
        """Apply a circuit's evolution by a Hermitian sum."""
        exponents = hamiltonian.exponents
        for factors in exponents if np.abs(times).max() * hamiltonian.norm else ():
            share = self.tolerance / len(exponents)
            self.exponentiate(hamiltonian.combination, factors, times, share)

    def follow(
        self, parts: Combination, intervals: Sequence[Reals], tolerance: float, progress: Progress
    ) -> Generator[None, None, None]:
        """Apply exp(-i H) for each row of factors, and pause after each interval's rows."""
        rows = [factors for own in intervals for factors in own]
        costs = np.array([_LEAST_TERMS + parts.spectrum(factors)[1] for factors in rows])
        shares = pairwise(np.append(0, costs.cumsum() / costs.sum()).tolist())
        for own in intervals:
            for factors, (start, end) in zip(own, shares, strict=False):
                report = part_of(progress, start, end - start)
                self.exponentiate(parts, factors, np.ones(1), tolerance / len(rows), report)
            yield

    def exponentiate(
        self,
        parts: Combination,
        factors: Reals,
        times: Angles,
        tolerance: float,
        progress: Progress | None = None,
    ) -> None:
        """Apply the exponential of a Hermitian combination."""
        centre, radius = parts.spectrum(factors)
        radius *= _NORM_MARGIN
        steps = math.ceil(float(np.abs(times).max()) * radius / _CHEBYSHEV_STEP) or 1
        series = chebyshev_coefficients(times * (radius / steps), tolerance / steps)
        series *= np.exp(-1j * (centre + factors @ parts.constants) / steps * times)[:, None]
        # The state holds the first term already, with the coefficient 1.
        series[:, 0] -= 1
        # The terms are held with the signs +, +, -, -, and so on. That turns the recurrence
        # T(k) = 2 h T(k - 1) - T(k - 2) into an addition to the state that holds T(k - 2).
        size = series.shape[1]
        series *= (-1) ** (np.arange(size) // 2)
        bookmark, states = self.state.bookmark, [self.state, *self.terms]
        bookmark.note(np.array([steps, size, centre, radius], np.float32))
        for step, k in product(range(steps), range(size)):
            if not bookmark.steps_to_skip:
                self._add_term(k, parts, factors, series, centre, radius)
            bookmark.advance(1, states)
            if progress and not bookmark.steps_to_skip:
                progress((step + (k + 1) / size) / steps)

    def _add_term(
        self,
        k: int,
        parts: Combination,
        factors: Reals,
        series: Matrix,
        centre: float,
        radius: float,
    ) -> None:
        if not k:
            self.start_series()
        else:
            scale = (1 if k == 1 else 2 if k % 2 else -2) / radius
            old, new = self.terms[1 - k % 2], self.terms[k % 2]
            scaled = scale * factors, -scale * centre
            self.algebra.apply_combination(old, new, parts, *scaled, accumulate=k > 1)
        # The two terms share a qubit map, so the state is moved to it once for both.
        if k % 2 or k == series.shape[1] - 1:
            for term in range(k - k % 2, k + 1):
                self.algebra.add_scaled(self.terms[term % 2], self.state, series[:, term])

    def start_series(self) -> None:
        self.terms[0].assign(self.state)
        if self.project:
            self.project(self.terms[0])


@contextmanager
def propagating(
    state: S, algebra: Algebra[S], project: Callable[[S], None] | None = None
) -> Iterator[Propagator[S]]:
    """Allocate the two states that a series needs. Collective."""
    with closing(state.empty_like()) as even, closing(state.empty_like()) as odd:
        yield Propagator(state, (even, odd), algebra, project)
