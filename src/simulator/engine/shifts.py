"""The derivatives of noisy jobs, by exact shift rules: a channel cannot be walked back through.

An expectation value is a short Fourier series in each gate's angle, so its derivative is a weighted
sum of its values at a few other angles. Those become more rows of the job. An evolution has
too many frequencies for that, but they are bounded, so a central difference is as good.
"""

import math
from dataclasses import replace
from functools import cache
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.gate import Symbol
from simulator.circuit.gate_table import GATE_TYPES
from simulator.circuit.patterns import half_frequencies
from simulator.circuit.programs import StaticProgram
from simulator.engine.job import Job, JobResult

_Reals = NDArray[np.float64]
# With this many steps to each side, of half a radian at the highest frequency, a central difference
# errs by less than 3e-13 of the largest possible derivative.
_STEPS, _STEP_PHASE = 10, 0.5


class ShiftedJob(NamedTuple):
    """A job with a gradient, as one without. Each row is followed by its shifted copies."""

    given: Job
    job: Job
    # The weight of each copy in the derivative by each symbol, as the two's places and a number.
    symbols: NDArray[np.intp]
    weights: _Reals

    @staticmethod
    def of(given: Job) -> "ShiftedJob":
        program = cast(StaticProgram, given.program)
        assert given.gradient and not given.gradient.by_amplitudes
        rules = [
            _central_difference(2 * gate.hamiltonian.norm)
            if gate.hamiltonian
            else _rule(gate.name, place, bool(gate.controls or gate.open_controls))
            for gate in program.gates.gates
            for place, angle in enumerate(gate.params)
            if isinstance(angle, Symbol)
        ]
        first = given.gradient.first_symbol
        symbols = np.repeat(np.arange(len(rules))[first:], [len(own.T) for own in rules[first:]])
        shifts, weights = np.hstack([np.zeros((2, 0)), *rules[first:]])
        angles = np.repeat(program.angles[:, None], 1 + len(symbols), axis=1)
        angles[:, 1 + np.arange(len(symbols)), symbols] += shifts
        rows = replace(program, angles=angles.reshape(len(angles) * (1 + len(symbols)), -1))
        return ShiftedJob(given, replace(given, program=rows, gradient=None), symbols, weights)

    def result(self, found: JobResult) -> JobResult:
        """The given job's result, from that of its shifted rows."""
        program, gradient = cast(StaticProgram, self.given.program), self.given.gradient
        assert gradient
        step, (rows, symbols) = 1 + len(self.symbols), program.angles.shape
        table = np.hstack(found.values).reshape(rows, step, -1)
        gradients = np.zeros((symbols, rows, table.shape[2]))
        np.add.at(
            gradients, self.symbols, table[:, 1:].swapaxes(0, 1) * self.weights[:, None, None]
        )
        gradients = gradients.T
        if gradient.cotangents is not None:
            cotangents = np.concatenate(gradient.cotangents, axis=2)
            gradients = np.einsum("srv,vrp->srp", cotangents, gradients)
        errors = {number: own[::step] for number, own in found.squared_errors.items()}
        values = [own[::step] for own in found.values]
        return JobResult(values, found.paths[::step], gradients, squared_errors=errors)


def _central_difference(frequency: float) -> _Reals:
    """The shifts and weights for a function with no higher frequency than this, as two rows."""
    if not frequency:
        return np.zeros((2, 0))
    step, counts = _STEP_PHASE / frequency, np.arange(1, _STEPS + 1)
    ratios = np.cumprod((counts - _STEPS - 1) / (_STEPS + counts))
    ahead = np.array([counts * step, -ratios / (counts * step)])
    return np.hstack([ahead, -ahead])


@cache
def _rule(name: str, place: int, is_controlled: bool) -> _Reals:
    """The shifts of one angle of a gate type, and their weights, as two rows."""
    kind = GATE_TYPES[name]
    halves = set(half_frequencies(kind, place))
    halves |= {0} if is_controlled or kind.controls else set()
    gaps = {a - b for a in halves for b in halves if a > b}
    if not gaps:
        return np.zeros((2, 0))
    # Wierichs et al., Quantum 6, 677 (2022), for `count` multiples of one frequency.
    frequency, count = math.gcd(*gaps) / 2, max(gaps) // math.gcd(*gaps)
    phases = (np.arange(2 * count) + 0.5) * math.pi / count
    weights = (-1.0) ** np.arange(2 * count) / (4 * count * np.sin(phases / 2) ** 2)
    return np.array([phases / frequency, weights * frequency])
