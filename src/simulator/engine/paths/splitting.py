"""Splitting paths between the outcomes of measurements, of readout errors and of noise."""

from collections.abc import Callable

import numpy as np

from simulator.circuit.arrays import Counts, Places, Reals
from simulator.circuit.noise.model import ReadoutError
from simulator.engine.paths.noise_segments import DrawnErrors, NoiseSegment
from simulator.engine.paths.table import PathTable


class Splitter:
    """Shares out shots at random, or else probabilities, of which the `least` are dropped."""

    least = 0.0

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def split(self, paths: PathTable, weights: Reals) -> tuple[PathTable, Places, Places]:
        """Return the paths that take each column of `weights`, their parents and their columns."""
        chances = weights / weights.sum(axis=1, keepdims=True)
        if paths.shares.dtype.kind == "f":
            shares = paths.shares[:, None] * chances
            parents, columns = np.nonzero(shares > self.least)
        else:
            shares = self._rng.multinomial(paths.shares, chances)
            # Shots that rounding has left over go to the last column, though it may be impossible.
            stray = np.flatnonzero(shares[:, -1] * (chances[:, -1] == 0))
            shares[stray, chances[stray].argmax(axis=1)] += shares[stray, -1]
            shares[stray, -1] = 0
            parents, columns = np.nonzero(shares)
        return paths.take(parents, shares[parents, columns]), parents, columns

    def misread(self, paths: PathTable, serial: int, error: ReadoutError) -> PathTable:
        """Draw the readout error of an outcome, which changes no state."""
        chances = np.array(error)[paths.read([serial])]
        paths, _, is_flipped = self.split(paths, np.hstack([1 - chances, chances]))
        paths.flip(serial, is_flipped)
        return paths

    def draw_errors(
        self, segment: NoiseSegment, shots: Counts, squared_norms: Callable[[DrawnErrors], Reals]
    ) -> DrawnErrors:
        return segment.draw(shots, self._rng, squared_norms)


class EntropySplitter(Splitter):
    """Adds up the `entropy` of the outcomes that it draws, in bits, on average over the paths."""

    entropy = 0.0

    def split(self, paths: PathTable, weights: Reals) -> tuple[PathTable, Places, Places]:
        chances = (weights / weights.sum(axis=1, keepdims=True))[weights > 0]
        self.entropy -= float(chances @ np.log2(chances)) / max(1, len(weights))
        return super().split(paths, weights)


class PathsPart(Exception):
    """A path that was to stay whole has met more than one outcome."""


class OnePathSplitter(Splitter):
    """Keeps to one path, which meets no error. Shots that would part raise `PathsPart`."""

    def split(self, paths: PathTable, weights: Reals) -> tuple[PathTable, Places, Places]:
        found = super().split(paths, weights)
        if len(found[0]) > 1 and paths.shares.dtype.kind != "f":
            raise PathsPart
        return found

    def draw_errors(
        self, segment: NoiseSegment, shots: Counts, squared_norms: Callable[[DrawnErrors], Reals]
    ) -> DrawnErrors:
        return segment.without_errors(shots)
