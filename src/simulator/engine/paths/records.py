"""What is known of paths once they have ended."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks
from simulator.circuit.arrays import Bits, Places
from simulator.circuit.events import Finish, Step
from simulator.circuit.parities import Words


class PathRecords(NamedTuple):
    """Paths that came to the same end. Samples come in the order of these.

    Attributes:
        finish: Tells which bits are sampled, and which readout errors are yet to be drawn.
        packed: The other classical bits of each path, eight to a byte, or of all alike.
        shares: The shots of each path, or its probability if all paths were followed.
        after_sampling: The qubits with resets or gates that come after all that decides the bits.
        are_shots: Each path is one shot, in the order of their drawing, with all its bits in
            `packed`. Its rows are whole words of 64 bits.
    """

    finish: Finish
    packed: Bits
    shares: NDArray[Any]
    after_sampling: frozenset[int] = frozenset()
    are_shots: bool = False

    @staticmethod
    def of_shots(words: Words, bits: int) -> "PathRecords":
        shares = np.broadcast_to(np.int64(1), len(words))
        return PathRecords(Finish((0,) * bits, {}), words.view(np.uint8), shares, are_shots=True)

    def take(self, paths: slice | Places) -> "PathRecords":
        packed = self.packed if len(self.packed) == 1 else self.packed[paths]
        return self._replace(packed=packed, shares=self.shares[paths])

    @property
    def bits(self) -> Bits:
        """The classical bits, (paths, bits)."""
        bits = np.unpackbits(self.packed, 1, len(self.finish.bits), bitorder="little")
        return np.broadcast_to(bits, (len(self.shares), bits.shape[1]))


def count_paths(records: Sequence[PathRecords]) -> int:
    return sum(len(own.shares) for own in records)


def shares_of(records: Sequence[PathRecords]) -> NDArray[Any]:
    return np.concatenate([np.zeros(0, np.int64), *(own.shares for own in records)])


def bits_of(records: Sequence[PathRecords]) -> list[list[int]]:
    """Return the classical bits of each path."""
    return [bits for own in records for bits in own.bits.tolist()]


class Ending(NamedTuple):
    """Paths that have ended, each in a row of a state.

    Attributes:
        owners: The row of the job that each belongs to.
        tail: The steps that were left out.
        flips: For each, the held qubits whose samples have to be flipped, if any do.
    """

    records: PathRecords
    owners: Places
    tail: tuple[Step, ...] = ()
    flips: Masks | None = None
