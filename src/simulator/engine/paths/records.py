"""What is known of paths once they have ended."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.backends.readout import Masks
from simulator.circuit.events import Finish, Step
from simulator.engine.paths.rows import Bits
from simulator.engine.state.sharded import ShardedState


class PathRecords(NamedTuple):
    """Paths that came to the same end. Samples come in the order of these.

    Attributes:
        finish: Tells which bits are sampled, and which readout errors are yet to be drawn.
        packed: The other classical bits of each path, eight to a byte, or of all alike.
        shares: The shots of each path, or its probability if all paths were followed.
        after_sampling: The qubits with resets or gates that come after all that decides the bits.
    """

    finish: Finish
    packed: Bits
    shares: NDArray[Any]
    after_sampling: frozenset[int] = frozenset()

    @staticmethod
    def single(finish: Finish, shots: int | None) -> "PathRecords":
        packed = np.packbits(np.array([finish.bits], np.uint8), axis=1, bitorder="little")
        return PathRecords(finish, packed, np.array([1.0 if shots is None else shots]))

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
    """The classical bits of each path."""
    return [bits for own in records for bits in own.bits.tolist()]


@dataclass(frozen=True)
class Ending:
    """Paths that have ended, each in a row of `state`, which is valid until more are drawn.

    Attributes:
        tail: The steps that were left out.
        flips: For each row, the held qubits whose samples have to be turned over, if any do.
    """

    state: ShardedState
    records: PathRecords
    tail: tuple[Step, ...] = ()
    flips: Masks | None = None
