"""Approximating a function of time, which can only be called, by piecewise polynomials."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from simulator.circuit.arrays import Places, Reals
from simulator.errors import InputError

# Chebyshev nodes with both ends, so that no jump lies outside them. None is at the centre, where
# functions like sin(t) / t tend to be undefined.
NODE_COUNT = 32
_NODES = chebyshev.chebpts2(NODE_COUNT)
_VALUES_AT_NODES = chebyshev.chebvander(_NODES, NODE_COUNT - 1)
_TO_SERIES = np.linalg.inv(_VALUES_AT_NODES)
# The sum of this many last coefficients estimates the error of a series.
_TAIL = 8
# The first look at a function, which finds its narrow pulses. The offset avoids round times.
_GRID = (np.arange(4096) + 0.381966) / 4096
# Noise is what no polynomial fits over this share of the time, which is about 100 float32 steps.
_NOISE_WINDOW, _NOISE_PROBES, _MOST_NOISE = 1e-5, 8, 1e-2
# A shorter piece than this share of the span may have the integrated error of one that long.
_SHORT_PIECE = 1e-5
# A function has a pole if it varies by this many times its size within this many roundings of t.
_POLE = 1000
# A period takes about 50 calls, and a jump or a kink about 200.
_MOST_CALLS = 2_000_000


class Piecewise(NamedTuple):
    """A Chebyshev series between each two of some rising `edges`."""

    edges: Reals
    series: Reals

    def pieces_at(self, times: Reals) -> Places:
        return np.searchsorted(self.edges[1:-1], times)

    def values(self, starts: Reals, widths: Reals, shares: Reals) -> Reals:
        """Evaluate it at some shares of each step, as (shares, steps). A step has one piece."""
        pieces = self.pieces_at(starts + widths / 2)
        offsets = starts - self.edges[pieces] + np.outer(shares, widths)
        places = 2 * offsets / np.diff(self.edges)[pieces] - 1
        return np.asarray(chebyshev.chebval(places, self.series[pieces].T, tensor=False))

    def peaks(self, starts: Reals, widths: Reals, derivative: int) -> Reals:
        """Return a derivative's largest modulus on each step's piece, in units of the step."""
        series = chebyshev.chebder(self.series, derivative, axis=1)
        peaks = np.abs(series @ _VALUES_AT_NODES[:, : series.shape[1]].T).max(axis=1)
        pieces = self.pieces_at(starts + widths / 2)
        scales = np.abs(2 * widths / np.diff(self.edges)[pieces])
        return np.asarray(peaks[pieces] * scales**derivative)


def time_resolution(times: Reals) -> float:
    """Return the distance below which times differ only by rounding."""
    return 2 * math.ulp(np.abs(times).max())


def approximate(
    function: Callable[[float], Any], name: str, times: Reals, error: float
) -> Piecewise:
    """Approximate a function over some rising times, with its jumps and kinks as edges.

    The integral of the difference's modulus is within `error`, or what the function's rounding
    noise allows. A pulse that is zero at all of `times` and of a fine grid can be missed.
    """
    return _Fitter(function, name, times, error).fit()


class _Fitter:
    """Splits a span until a polynomial on each piece agrees with all samples that it has."""

    def __init__(
        self, function: Callable[[float], Any], name: str, times: Reals, error: float
    ) -> None:
        self._function, self._name, self._error = function, name, error
        self._start, self._stop = float(times[0]), float(times[-1])
        self._span, self._resolution = self._stop - self._start, time_resolution(times)
        self._calls, self._epsilon = 0, math.ulp(1)
        grid = np.union1d(self._start + self._span * _GRID, times[1:-1] + self._resolution)
        self._grid = self._sample(grid)
        self._size = float(np.abs(self._grid[1]).max())
        self._noise = self._measure_noise()

    def fit(self) -> Piecewise:
        edges, pieces = [self._start], []
        pending = [(self._stop, self._grid)]
        while pending:
            start, (stop, known) = edges[-1], pending.pop()
            series, samples = self._interpolate(start, stop)
            if (accepted := self._accepted(start, stop, series, known)) is not None:
                edges.append(stop)
                pieces.append(accepted)
                continue
            known, cut = np.hstack([known, samples]), self._cut(start, stop)
            pending.append((stop, known[:, known[0] > cut + self._resolution]))
            pending.append((cut, known[:, known[0] < cut - self._resolution]))
        return Piecewise(np.array(edges), np.array(pieces))

    def _interpolate(self, start: float, stop: float) -> tuple[Reals, Reals]:
        """Return the series through a piece's nodes, and the samples there."""
        # A jump may be at either end, so those nodes move inside.
        inset = min(self._resolution, (stop - start) / 2)
        nodes = np.clip(start + (stop - start) / 2 * (_NODES + 1), start + inset, stop - inset)
        samples = self._sample(nodes)
        # Without its first value, a constant has a series of exact zeros.
        series = _TO_SERIES @ (samples[1] - samples[1, 0])
        series[0] += samples[1, 0]
        return series, samples

    def _accepted(self, start: float, stop: float, series: Reals, known: Reals) -> Reals | None:
        """Return a series without its negligible terms, or None if it does not fit."""
        width, tails = stop - start, np.abs(series)[::-1].cumsum()[::-1]
        is_pole = width < _POLE * self._resolution and tails[1] > _POLE * self._size
        if is_pole and tails[1] * self._resolution > self._error:
            raise InputError(
                f"{self._name} grows without bound near t = {start:.6g}. Keep it finite, or "
                "evolve over times that stay clear of that one."
            )
        if width <= 8 * self._resolution:
            return np.append(series[0], np.zeros(NODE_COUNT - 1))
        allowed = self._error / 4 / min(self._span, width / _SHORT_PIECE)
        rounding = 8 * (math.ulp(tails[0]) + tails[1] * self._resolution / width)
        limit = max(allowed, self._noise, rounding)
        if tails[-_TAIL] > limit:
            return None
        misfit = chebyshev.chebval(2 * (known[0] - start) / width - 1, series) - known[1]
        if np.abs(misfit).max(initial=0) > 2 * limit:
            return None
        return np.where(tails > allowed, series, series * (np.arange(NODE_COUNT) == 0))

    def _cut(self, start: float, stop: float) -> float:
        """Return the time of a jump or a kink in a piece, or else its middle.

        It zooms in on the largest second difference. With each halving, that stays the same at a
        jump, is halved at a kink, and is quartered where the function is smooth.
        """
        middle, margin = (start + stop) / 2, 4 * self._resolution
        times = [start + self._resolution, middle, stop - self._resolution]
        values, bends = [*map(self._value, times)], list[float]()
        while times[2] - times[0] > self._resolution:
            for place in (2, 1):
                times.insert(place, (times[place - 1] + times[place]) / 2)
                values.insert(place, self._value(times[place]))
            bend, first = max(
                (abs(values[k] - 2 * values[k + 1] + values[k + 2]), k) for k in range(3)
            )
            times, values = times[first : first + 3], values[first : first + 3]
            is_flat = bend <= max(self._noise, math.ulp(values[1]))
            if is_flat if len(bends) < 4 else bend < bends[-4] / 48:
                return middle
            if is_flat:
                break
            bends.append(bend)
        return times[1] if start + margin < times[1] < stop - margin else middle

    def _measure_noise(self) -> float:
        """Return the error that rounding noise gives a series, from where the function varies."""
        times, values = self._grid
        reach = max(abs(self._start), abs(self._stop))
        window = _NOISE_WINDOW * min(reach, 10 * self._span)
        variation = np.abs(np.diff(values, prepend=values[0])).cumsum()
        places = np.searchsorted(variation, np.linspace(0, 1, _NOISE_PROBES) * variation[-1])
        noise = self._epsilon * self._size
        for time in np.clip(times[places], self._start + window, self._stop - window).tolist():
            # Noise is on both sides, and a jump on one.
            sides = self._interpolate(time - window, time), self._interpolate(time, time + window)
            noise = max(noise, min(np.abs(series[-_TAIL:]).sum() for series, _ in sides))
            if self._size and noise > max(_MOST_NOISE * self._size, self._error / self._span):
                raise InputError(
                    f"{self._name} is noisy, or varies too fast to follow, near t = {time:.6g}. "
                    "Check the units, and give noise as an interpolation of fixed samples."
                )
        return 4 * noise

    def _sample(self, times: Reals) -> Reals:
        """Return some times and the values at them, as two rows."""
        times = np.clip(times, self._start, self._stop)
        return np.array([times, [*map(self._value, times.tolist())]])

    def _value(self, time: float) -> float:
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise InputError(
                f"{self._name} is not resolved after {_MOST_CALLS:,} calls, near "
                f"t = {time:.6g}. It is noisy there, or has too many periods or jumps. Smooth it, "
                "or evolve for a shorter time."
            )
        try:
            value = self._function(time)
        except Exception as error:
            raise InputError(
                f"{self._name} raised {type(error).__name__} at t = {time:.6g}: {error}. It must "
                "be a function f(t) of the time alone."
            ) from error
        if isinstance(value, float) and math.isfinite(value):
            return float(value)
        number = np.asarray(None if isinstance(value, list | tuple) else value)
        if number.ndim or number.dtype.kind not in "biufc" or number.imag or ~np.isfinite(number):
            raise InputError(
                f"{self._name} must be one finite real number, but is {value!r} at t = {time:.6g}."
            )
        if number.dtype.kind in "fc":
            self._epsilon = max(self._epsilon, float(np.finfo(number.dtype).eps))
        return float(number.real)
