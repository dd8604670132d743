"""Applying exp(-i t H) to a sharded state, as a polynomial in H.

Two more states hold the polynomial's last two terms, which are added to the state itself. Controls
commute with H, so they only project the first term.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from simulator.circuit.arrays import Angles, Matrix, Reals
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.evolution import Evolution, Hamiltonian
from simulator.circuit.operators.matrices import MULTIPLIED_QUBITS, propagator
from simulator.engine.plans.evolve import evolve
from simulator.engine.plans.executor import Progress, part_of
from simulator.engine.representations.dense.evolution_series import (
    chebyshev_coefficients,
    taylor_coefficients,
)
from simulator.engine.representations.terms import apply_combination
from simulator.engine.state.operators import add_scaled, apply_diagonal, apply_paulis
from simulator.engine.state.sharded import ShardedState

# The most that cutting off the series changes a state of norm 1 in a circuit.
_TOLERANCES = {"double": 1e-14, "single": 1e-8}
# A long time is cut into equal steps, in which |t| times the norm is at most this. For Chebyshev
# that bounds the table of coefficients, at a tenth more terms. For Taylor it bounds cancellation.
_CHEBYSHEV_STEP, _TAYLOR_STEP = 1000, 2
# Chebyshev polynomials grow fast outside [-1, 1], where rounding must not move an eigenvalue.
_NORM_MARGIN = 1.001
# About how many terms a series has beyond its phase.
_LEAST_TERMS = 10
# A projector on this many controls is one small table.
_CONTROLS_PER_PASS = 10


class Propagator(NamedTuple):
    """A state, the two that hold the last terms of its series, and the projector on controls."""

    state: ShardedState
    terms: tuple[ShardedState, ShardedState]
    project: Callable[[ShardedState], None] | None

    def exponentiate(
        self,
        parts: Combination,
        factors: Reals,
        times: Angles,
        tolerance: float,
        progress: Progress | None = None,
    ) -> None:
        """Apply the exponential of a Hermitian combination, by a Chebyshev series."""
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
        for step in range(steps):
            self._start_series()
            for k in range(size):
                if k:
                    scale = (1 if k == 1 else 2 if k % 2 else -2) / radius
                    old, new = self.terms[1 - k % 2], self.terms[k % 2]
                    scaled = scale * factors, -scale * centre
                    apply_combination(old, new, parts, *scaled, accumulate=k > 1)
                # The two terms share a qubit map, so the state is moved to it once for both.
                if k % 2 or k == size - 1:
                    for term in range(k - k % 2, k + 1):
                        add_scaled(self.terms[term % 2], self.state, series[:, term])
                if progress:
                    progress((step + (k + 1) / size) / steps)

    def exponentiate_any(self, hamiltonian: Hamiltonian, times: Angles, tolerance: float) -> None:
        """Apply the exponential of a sum that is not Hermitian, by a scaled Taylor series."""
        steps = math.ceil(float(np.abs(times).max()) * hamiltonian.norm / _TAYLOR_STEP)
        weights = hamiltonian.paulis.coefficients / hamiltonian.norm
        phases = times * (hamiltonian.norm / steps)
        if weights.real.any():
            series: Matrix = taylor_coefficients(phases, tolerance / steps)
        else:
            # Real weights take half the work of complex ones.
            weights, series = weights.imag, taylor_coefficients(1j * phases, tolerance / steps)
        for _ in range(steps):
            self._start_series()
            for k in range(1, series.shape[1]):
                apply_paulis(self.terms[1 - k % 2], self.terms[k % 2], hamiltonian.paulis, weights)
                add_scaled(self.terms[k % 2], self.state, series[:, k])

    def _start_series(self) -> None:
        self.terms[0].assign(self.state)
        if self.project:
            self.project(self.terms[0])


@contextmanager
def propagating(
    state: ShardedState, project: Callable[[ShardedState], None] | None = None
) -> Iterator[Propagator]:
    """Allocate the two states that a series needs. Collective."""
    with closing(state.empty_like()) as even, closing(state.empty_like()) as odd:
        yield Propagator(state, (even, odd), project)


def apply_evolution(state: ShardedState, evolution: Evolution, times: Angles) -> None:
    """Apply an evolution, with one time or one for each state of the batch. Collective."""
    hamiltonian, tolerance = evolution.hamiltonian, _TOLERANCES[state.machine.backend.precision]
    hamiltonian.require_feasible(times)
    if not np.abs(times).max() * hamiltonian.norm:
        return
    with propagating(state, partial(_project, evolution)) as series:
        if not hamiltonian.is_hermitian:
            return series.exponentiate_any(hamiltonian, times, tolerance)
        exponents = hamiltonian.exponents
        for factors in exponents:
            share = tolerance / len(exponents)
            series.exponentiate(hamiltonian.combination, factors, times, share)


def apply_exponentials(
    state: ShardedState,
    parts: Combination,
    intervals: Sequence[Reals],
    tolerance: float,
    progress: Progress,
) -> Generator[None, None, None]:
    """Apply exp(-i H) for each row of factors, and pause after each interval's rows."""
    rows = [factors for own in intervals for factors in own]
    qubits = [qubit for qubit in state.held if parts.paulis.support >> qubit & 1] or state.held[:1]
    if len(rows) > len(intervals) and len(qubits) <= MULTIPLIED_QUBITS and not parts.matrices:
        for done, own in enumerate(intervals, 1):
            table = propagator([part.paulis for part in parts.parts], own, qubits)
            evolve(state, GateSequence([Gate("matrix", tuple(qubits), table=table)]))
            progress(done / len(intervals))
            yield
        return
    costs = np.array([_LEAST_TERMS + parts.spectrum(factors)[1] for factors in rows])
    shares = pairwise(np.append(0, costs.cumsum() / costs.sum()).tolist())
    with propagating(state) as series:
        for own in intervals:
            for factors, (start, end) in zip(own, shares, strict=False):
                report = part_of(progress, start, end - start)
                series.exponentiate(parts, factors, np.ones(1), tolerance / len(rows), report)
            yield


def apply_generator(source: ShardedState, target: ShardedState, evolution: Evolution) -> None:
    """Write G `source` into `target`, where exp(-i t G) is the evolution with its controls."""
    apply_paulis(source, target, evolution.hamiltonian.paulis)
    _project(evolution, target)


def _project(evolution: Evolution, state: ShardedState) -> None:
    """Clear the amplitudes at which the evolution's controls do not hold."""
    controls = evolution.controls + evolution.open_controls
    for first in range(0, len(controls), _CONTROLS_PER_PASS):
        own = controls[first : first + _CONTROLS_PER_PASS]
        setting = mask_of(bit for bit, qubit in enumerate(own) if qubit in evolution.controls)
        apply_diagonal(state, state, np.eye(1, 1 << len(own), setting), own)
