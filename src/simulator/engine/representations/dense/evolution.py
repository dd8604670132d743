"""Applying exp(-i t H) to a sharded state. Controls commute with H, so they only project."""

import math
from collections.abc import Generator, Sequence
from functools import partial

import numpy as np

from simulator.circuit.arrays import Angles, Matrix, Reals
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.masks import mask_of
from simulator.circuit.operators.combination import Combination
from simulator.circuit.operators.evolution import Evolution, Hamiltonian
from simulator.circuit.operators.matrices import MULTIPLIED_QUBITS, propagator
from simulator.engine.plans.evolve import evolve
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.chebyshev import Algebra, Propagator, propagating
from simulator.engine.representations.evolution_series import (
    taylor_coefficients,
)
from simulator.engine.representations.terms import apply_combination
from simulator.engine.state.operators import add_scaled, apply_diagonal, apply_paulis
from simulator.engine.state.sharded import ShardedState

# A long time is cut into steps in which |t| times the norm is at most this, to bound cancellation.
_TAYLOR_STEP = 2
# A projector on this many controls is one small table.
_CONTROLS_PER_PASS = 10
_ALGEBRA = Algebra[ShardedState](apply_combination, add_scaled)


def apply_evolution(state: ShardedState, evolution: Evolution, times: Angles) -> None:
    """Apply an evolution, with one time or one for each state of the batch. Collective."""
    hamiltonian = evolution.hamiltonian
    hamiltonian.require_feasible(times)
    if not np.abs(times).max() * hamiltonian.norm:
        return
    with propagating(state, _ALGEBRA, partial(_project, evolution)) as series:
        if hamiltonian.is_hermitian:
            series.evolve(hamiltonian, times)
        else:
            _exponentiate_any(series, hamiltonian, times)


def _exponentiate_any(
    propagator: Propagator[ShardedState], hamiltonian: Hamiltonian, times: Angles
) -> None:
    """Apply the exponential of a sum that is not Hermitian, by a scaled Taylor series."""
    terms, tolerance = propagator.terms, propagator.tolerance
    steps = math.ceil(float(np.abs(times).max()) * hamiltonian.norm / _TAYLOR_STEP)
    weights = hamiltonian.paulis.coefficients / hamiltonian.norm
    phases = times * (hamiltonian.norm / steps)
    if weights.real.any():
        series: Matrix = taylor_coefficients(phases, tolerance / steps)
    else:
        # Real weights take half the work of complex ones.
        weights, series = weights.imag, taylor_coefficients(1j * phases, tolerance / steps)
    for _ in range(steps):
        propagator.start_series()
        for k in range(1, series.shape[1]):
            apply_paulis(terms[1 - k % 2], terms[k % 2], hamiltonian.paulis, weights)
            add_scaled(terms[k % 2], propagator.state, series[:, k])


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
    with propagating(state, _ALGEBRA) as series:
        yield from series.follow(parts, intervals, tolerance, progress)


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
