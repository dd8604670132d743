"""The lowest eigenstate that a start overlaps, by Lanczos' method in three states.

A first run of the recurrence finds the eigenvector's coefficients, and a second sums it up. Both
round alike, bit for bit, so the vectors need not be kept. The residual is then measured. If
rounding has left it too large, the sum starts another round. That also mends a search that was
resumed on other ranks, whose two runs round differently.

Equal rounding matters where the start has a symmetry. Errors along a lower state of another
symmetry grow, and only the coefficients that were computed with those errors cancel them. Such a
state is told by its overlap with the start, and later rounds keep to the first one's eigenvalue.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple, cast

import numpy as np

from simulator.circuit.arrays import Reals
from simulator.circuit.operators.combination import Combination
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.dense.vector import StateVector
from simulator.engine.representations.pure import PureState
from simulator.errors import InputError, SimulatorError

# By precision, the default residual as a share of half the range of the eigenvalues.
_RELATIVE_TOLERANCES = {"double": 1e-10, "single": 1e-5}
# Rounding errors reach the eigenstates that a symmetry keeps a start from, and grow. An overlap
# below this counts as none.
_LEAST_OVERLAPS = {"double": 1e-10, "single": 1e-6}
# Two values of one eigenvalue may differ by so many rounding errors.
_ROUNDINGS = 100


class Eigenvalue(NamedTuple):
    """`residual` is the norm of (H - energy) times the state."""

    energy: float
    residual: float
    iterations: int


def negligible_norm(hamiltonian: Combination, tolerance: float | None) -> float:
    """Return the norm up to which terms would add a hundredth of the tolerance to the residual."""
    unit = hamiltonian.spectrum(np.ones(1))[1]
    return (tolerance or _RELATIVE_TOLERANCES["double"] * unit) / 100


def find_ground_state(
    state: PureState,
    hamiltonian: Combination,
    *,
    seed: int | None,
    tolerance: float | None,
    max_iterations: int,
    progress: Progress,
) -> Eigenvalue:
    """Turn a state into the lowest eigenstate that it overlaps. Collective.

    With a `seed`, it starts from a random vector instead, which only a dense state can hold.
    """
    precision = state.storage.machine.backend.precision
    with closing(state.empty_like()) as even, closing(state.empty_like()) as odd:
        if seed is not None:
            state.storage.bookmark.read(partial(cast(StateVector, state).randomize, seed))
        least_overlap = _LEAST_OVERLAPS[precision] if seed is None else 0
        search = _Search(state, (even, odd), hamiltonian, least_overlap, progress)
        if tolerance is None:
            tolerance = _RELATIVE_TOLERANCES[precision] * search.unit
        return search.converge(tolerance, max_iterations)


class _Step(NamedTuple):
    """Column k of the tridiagonal matrix, and Lanczos vector k + 1 times `beta`."""

    alpha: float
    beta: float
    state: PureState


class _RitzPair(NamedTuple):
    """An eigenvalue of the tridiagonal matrix, its eigenvector, and the implied residual."""

    value: float
    vector: Reals
    residual: float


class _Search:
    """Works on h = (H - centre) / unit, whose norm is at most 1."""

    def __init__(
        self,
        state: PureState,
        pair: tuple[PureState, PureState],
        hamiltonian: Combination,
        least_overlap: float,
        progress: Progress,
    ) -> None:
        self._state, self._pair, self._hamiltonian = state, pair, hamiltonian
        self._least_overlap, self._progress, self._done = least_overlap, progress, 0.0
        self._centre, radius = hamiltonian.spectrum(np.ones(1))
        self.unit = radius or 1.0
        self._bookmark, self._read = state.storage.bookmark, state.storage.bookmark.read
        self._bookmark.note(np.array([self._centre, self.unit], np.float32))
        # The eigenvalue that the first round has found, and how near to it another counts as equal.
        self._target: tuple[float, float] | None = None

    def converge(self, tolerance: float, max_iterations: int) -> Eigenvalue:
        if not 0 < float(self._read(self._state.norms)[0]) < math.inf:
            raise InputError("the initial state has the norm 0, so it overlaps no eigenstate.")
        self._read(self._state.normalize)
        # Half, since rounding adds to the estimate, and no less than rounding allows.
        epsilon = float(np.finfo(self._state.storage.machine.backend.dtype).eps)
        goal, iterations, best = max(tolerance / self.unit / 2, epsilon / 4), 0, math.inf
        while True:
            alphas, betas, ritz = self._tridiagonalize(goal, max_iterations - iterations)
            iterations += len(alphas)
            if ritz.residual > goal:
                found = self._in_units(ritz.value, ritz.residual, iterations)
                raise _failure(found, tolerance, "Raise max_iterations, or the tolerance.")
            self._target = self._target or (ritz.value, max(goal, _ROUNDINGS * epsilon))
            self._sum_up(alphas, betas, ritz.vector)
            value, residual = self._read(self._measure)
            found = self._in_units(value, residual, iterations)
            if found.residual <= tolerance:
                if abs(value - self._target[0]) > _ROUNDINGS * self._target[1]:
                    raise _failure(found, tolerance, "Rounding has led to another eigenstate.")
                return found
            if iterations == max_iterations or not found.residual < best / 2:
                raise _failure(found, tolerance, "Rounding leaves that, so raise the tolerance.")
            best = found.residual

    def _steps(self, known: Iterable[tuple[float, float]] = ()) -> Iterator[_Step]:
        """Run the recurrence from the state. The `known` alphas and betas are not measured again.

        The three states can be saved whenever the next step is drawn.
        """
        (current, other), norm, earlier = self._pair, 1.0, 0.0
        self._read(partial(current.assign, self._state))
        for given in chain(known, repeat(None)):
            alpha, beta = self._read(partial(self._step, current, other, norm, earlier, given))
            yield _Step(alpha, beta, other)
            self._bookmark.advance(1, [own.storage for own in (self._state, *self._pair)])
            current, other, norm, earlier = other, current, beta, norm

    def _step(
        self,
        current: PureState,
        other: PureState,
        norm: float,
        earlier: float,
        given: tuple[float, float] | None,
    ) -> tuple[float, float]:
        # `other` holds the last vector, so it becomes `scale` times h v - beta v_last.
        scale = -earlier / norm if earlier else 1.0
        self._multiply(current, other, scale / norm, keep=bool(earlier))
        alpha = given[0] if given else current.inner(other).real / (norm * scale)
        beta = other.combine(1 / scale, -alpha / norm, current)
        return given or (alpha, beta)

    def _tridiagonalize(self, goal: float, most: int) -> tuple[list[float], list[float], _RitzPair]:
        """Iterate until the residual meets the goal, or `most` times. Returns the matrix too."""
        alphas, betas, done = [], [], self._done
        solved, estimate, left = 0, 0.0, 0.0
        for size, (alpha, beta, _) in enumerate(self._steps(), 1):
            alphas.append(alpha)
            betas.append(beta)
            # LAPACK's threads stay busy after each call, so it waits for half of what seems left.
            if size > solved + min(left / 2, solved / 3) or size == most or beta <= goal:
                ritz = _RitzPair(*self._read(partial(self._agreed_pair, alphas, betas)))
                earlier, estimate = estimate, ritz.residual
                if estimate <= goal or size == most:
                    break
                rate = math.log(earlier / estimate) / (size - solved) if earlier > estimate else 0
                solved, left = size, math.log(estimate / goal) / rate if rate else most
            self._report(done + (1 - done) * size / (2 * max(size, solved + left)))
        return alphas, betas, ritz

    def _agreed_pair(self, alphas: list[float], betas: list[float]) -> _RitzPair:
        """Solve on one rank, since all must stop alike, whatever their LAPACK."""
        world = self._state.storage.machine.world
        return cast(_RitzPair, world.broadcast(world.rank or self._solve(alphas, betas)))

    def _solve(self, alphas: list[float], betas: list[float]) -> _RitzPair:
        """Return the tridiagonal matrix's lowest eigenpair that overlaps the start."""
        values, vectors = np.linalg.eigh(np.diag(alphas) + np.diag(betas[:-1], -1))
        overlaps = np.abs(vectors[0])
        lowest = np.argmax(overlaps >= min(self._least_overlap, overlaps.max()))
        if self._target:
            # A later round keeps to that eigenstate, whatever else its errors overlap.
            lowest = np.argmax(overlaps / (np.abs(values - self._target[0]) + self._target[1]))
        return _RitzPair(values[lowest], vectors[:, lowest], betas[-1] * abs(vectors[-1, lowest]))

    def _sum_up(self, alphas: list[float], betas: list[float], vector: Reals) -> None:
        """Replace the state, which is the first Lanczos vector, by a normalised sum of them all."""
        own, waiting, done = float(vector[0]), [], self._done
        steps = self._steps(zip(alphas, betas, strict=True))
        for k, (_, beta, term) in enumerate(islice(steps, len(vector) - 1), 1):
            waiting.append((vector[k] / beta, term))
            # The two vectors share a qubit map, so the sum is moved to it once for both.
            if k % 2 == 0 or k == len(vector) - 1:
                for factor, held in waiting:
                    self._read(partial(self._state.combine, own, factor, held))
                    own = 1.0
                waiting = []
            self._report(done + (1 - done) * k / len(vector))
        self._read(self._state.normalize)

    def _measure(self) -> tuple[float, float]:
        """Return the state's value of h, and its residual."""
        image = self._pair[0]
        self._multiply(self._state, image, 1.0, keep=False)
        value = self._state.inner(image).real / float(self._state.norms()[0])
        return value, image.combine(1.0, -value, self._state)

    def _in_units(self, value: float, residual: float, iterations: int) -> Eigenvalue:
        offset = self._centre + float(self._hamiltonian.constants[0])
        return Eigenvalue(value * self.unit + offset, residual * self.unit, iterations)

    def _multiply(self, source: PureState, target: PureState, factor: float, keep: bool) -> None:
        factor /= self.unit
        scaled = np.array([factor]), -factor * self._centre
        target.add_image(self._hamiltonian, *scaled, source, keep=keep)

    def _report(self, share: float) -> None:
        self._done = max(self._done, share)
        if not self._bookmark.steps_to_skip:
            self._progress(self._done)


def _failure(found: Eigenvalue, tolerance: float, remedy: str) -> SimulatorError:
    return SimulatorError(
        f"the ground state did not converge: after {found.iterations:,} iterations the residual is "
        f"{found.residual:.3g}, at the energy {found.energy:.12g}, but the tolerance is "
        f"{tolerance:.3g}. {remedy}"
    )
