"""The rows of a job: all in which its runs of one program differ."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.arrays import Places, Reals


@dataclass(frozen=True, eq=False)
class RowTable:
    """A table with a row for each run.

    Attributes:
        parameters: What the program's cursor is given, (rows, columns).
        amplitudes: Each row's initial state, if the job starts `FromAmplitudes` of their own.
        cotangents: The weights (rows, sums, results) of the readouts' results in the sums that a
            gradient differentiates. With None, it differentiates each result.
    """

    parameters: NDArray[Any]
    amplitudes: Sequence[NDArray[Any]] = ()
    cotangents: Reals | None = None

    def __len__(self) -> int:
        return len(self.parameters)

    def take(self, rows: slice | Places) -> "RowTable":
        """Return some rows, which may be listed many times."""
        places = np.arange(len(self))[rows].tolist() if self.amplitudes else ()
        return RowTable(
            self.parameters[rows],
            [self.amplitudes[place] for place in places],
            None if self.cotangents is None else self.cotangents[rows],
        )

    def repeat(self, copies: int, part: slice) -> "RowTable":
        """Return a part of the table that has each row so many times, without making the rest."""
        return self.take(np.arange(*part.indices(len(self) * copies)) // copies)
