"""The derivatives of noisy jobs that have no backward sweep, by exact shift rules.

An expectation value is a short Fourier series in each gate's angle, so its derivative is a weighted
sum of its values at a few other angles. An evolution has too many frequencies for that, but they
are bounded, so a central difference is as good. In the initial amplitudes a value is quadratic, so
there any central difference is exact. The shifted copies of the rows run a part at a time.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places, Reals
from simulator.circuit.gates.gate import Symbol
from simulator.circuit.gates.patterns import half_frequencies
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.operators.evolution import Evolution
from simulator.circuit.programs import Operation, StaticProgram
from simulator.engine.job import Gradient, Job, JobResult
from simulator.engine.rows import RowTable

# With this many steps to each side, of half a radian at the highest frequency, a central difference
# errs by less than 3e-13 of the largest possible derivative.
_STEPS, _STEP_PHASE = 10, 0.5
# The most angles, amplitudes or results that the copies in one part have between them.
_PART_NUMBERS = 1 << 20
# Each amplitude is shifted by these shares of its state's norm, which leave no state of zero norm.
_AMPLITUDE_SHIFTS = np.array([0.5, -0.5, 0.5j, -0.5j])

# Runs a job, which is the part of all the work from one share to another.
Run = Callable[[Job, float, float], JobResult]


class ShiftedJob:
    """A job with a gradient, as jobs without one.

    A row's first copy is the row itself. Those with a shifted angle follow, and then those with a
    shifted amplitude.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._gradient = job, cast(Gradient, job.gradient)
        operations = cast(StaticProgram, job.program).operations
        rules = [rule for operation in operations for rule in _rules(operation)]
        columns = self._gradient.columns(len(rules))
        rules = [rules[column] for column in columns]
        self._symbols = np.repeat(columns, [len(own.T) for own in rules])
        self._shifts, self._weights = np.hstack([np.zeros((2, 0)), *rules])
        self._amplitudes = (1 << len(job.initial.held)) if job.initial else 0
        self._amplitudes *= self._gradient.by_amplitudes
        self._copies = 1 + len(self._symbols) + len(_AMPLITUDE_SHIFTS) * self._amplitudes
        self._sizes, self._cotangents = job.sizes, job.rows.cotangents

    def result(self, run: Run) -> JobResult:
        (rows, symbols), sums = self._job.rows.parameters.shape, self._job.sums
        whole = JobResult([np.zeros((rows, size)) for size in self._sizes], [[]] * rows)
        whole.gradients = np.zeros((sums, rows, symbols))
        if self._amplitudes:
            whole.amplitude_gradients = np.zeros((sums, rows, self._amplitudes), np.complex128)
        total, widest = rows * self._copies, max(1, symbols, self._amplitudes, sums * self._width)
        step = max(1, _PART_NUMBERS // widest)
        for first in range(0, total, step):
            last = min(first + step, total)
            owners, copies = np.divmod(np.arange(first, last), self._copies)
            part, scales = self._part(
                self._job.rows.repeat(self._copies, slice(first, last)), copies
            )
            self._add(whole, run(part, first / total, last / total), owners, copies, scales)
        return whole

    @property
    def _width(self) -> int:
        """How many numbers each sum takes of a copy."""
        return 1 if self._cotangents is None else sum(self._sizes)

    def _kinds(self, copies: Places) -> tuple[Places, Places, Places]:
        """Find the copies that are plain, shifted in an angle, and shifted in an amplitude."""
        kinds = np.searchsorted([1, 1 + len(self._symbols)], copies, "right")
        return np.flatnonzero(kinds == 0), np.flatnonzero(kinds == 1), np.flatnonzero(kinds == 2)

    def _amplitude_shifts(self, copies: Places) -> tuple[Places, NDArray[np.complex128]]:
        places, shifts = np.divmod(copies - 1 - len(self._symbols), len(_AMPLITUDE_SHIFTS))
        return places, _AMPLITUDE_SHIFTS[shifts]

    def _part(self, rows: RowTable, copies: Places) -> tuple[Job, Reals]:
        """Shift some copies. Return their job, and the factor of each shift in an amplitude."""
        _, by_angle, by_amplitude = self._kinds(copies)
        vectors, rules = [*rows.amplitudes], copies[by_angle] - 1
        rows.parameters[by_angle, self._symbols[rules]] += self._shifts[rules]
        scales = np.zeros(len(by_amplitude))
        shifts = zip(by_amplitude, *self._amplitude_shifts(copies[by_amplitude]), strict=True)
        for number, (copy, place, shift) in enumerate(shifts):
            vectors[copy], scales[number] = _shifted(vectors[copy], place, shift)
        return replace(self._job, rows=RowTable(rows.parameters, vectors), gradient=None), scales

    def _add(
        self, whole: JobResult, found: JobResult, owners: Places, copies: Places, scales: Reals
    ) -> None:
        plain, by_angle, by_amplitude = self._kinds(copies)
        whole.include(found)
        for table, own in zip(whole.values, found.values, strict=True):
            table[owners[plain]] = own[plain]
        for number, own in found.squared_errors.items():
            errors = whole.squared_errors.setdefault(number, np.zeros_like(whole.values[number]))
            errors[owners[plain]] = own[plain]
        for copy in plain:
            whole.paths[owners[copy]] = found.paths[copy]
        sums = np.hstack(found.values).T
        if self._cotangents is not None:
            sums = np.einsum("csv,vc->sc", self._cotangents[owners], sums)
        rules = copies[by_angle] - 1
        terms = sums[:, by_angle] * self._weights[rules]
        _add_at(whole.gradients, owners[by_angle], self._symbols[rules], terms)
        if len(by_amplitude):
            places, shifts = self._amplitude_shifts(copies[by_amplitude])
            terms = sums[:, by_amplitude] * scales / (2 * shifts.conj())
            _add_at(whole.amplitude_gradients, owners[by_amplitude], places, terms)


def _add_at(table: Any, rows: Places, columns: Places, terms: NDArray[Any]) -> None:
    np.add.at(table.T, (columns, rows), terms.T)


def _shifted(
    vector: Sequence[complex] | NDArray[Any], place: int, shift: complex
) -> tuple[NDArray[Any], float]:
    """Shift one amplitude of a state, and return the factor of its results in a difference too.

    It is normalised, as trajectories need, and the factor has the norm that this took out.
    """
    shifted = np.array(vector, np.complex128)
    unit = float(np.linalg.norm(shifted)) or 1.0
    shifted[place] += shift * unit
    norm = float(np.linalg.norm(shifted))
    return shifted / norm, norm**2 / unit


def _rules(operation: Operation) -> Iterator[Reals]:
    """Yield the shifts and weights of each symbol."""
    if isinstance(operation, Evolution):
        yield from [_central_difference(2 * operation.hamiltonian.norm)] * len(operation.symbols)
        return
    for gate in operation.gates:
        is_controlled = bool(gate.controls or gate.open_controls)
        places = (place for place, angle in enumerate(gate.params) if isinstance(angle, Symbol))
        yield from (_rule(gate.name, place, is_controlled) for place in places)


def _central_difference(frequency: float) -> Reals:
    """Return the shifts and weights for a function with no higher frequency, as two rows."""
    if not frequency:
        return np.zeros((2, 0))
    step, counts = _STEP_PHASE / frequency, np.arange(1, _STEPS + 1)
    ratios = np.cumprod((counts - _STEPS - 1) / (_STEPS + counts))
    ahead = np.array([counts * step, -ratios / (counts * step)])
    return np.hstack([ahead, -ahead])


@cache
def _rule(name: str, place: int, is_controlled: bool) -> Reals:
    """Return the shifts of one angle of a gate type, and their weights, as two rows."""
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
