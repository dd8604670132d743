"""Which bit of the amplitude index each qubit is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from simulator.backends.base import Bit

# The bit of every idle qubit. It lies above all real ones, so it is clear in every index.
IDLE = Bit(63)


@dataclass(frozen=True)
class QubitMap:
    """The bit of the amplitude index that holds each qubit.

    Qubit `held[i]` is bit `positions[i]`. `held` rises, and other qubits are idle, in |0>.
    """

    held: tuple[int, ...]
    positions: tuple[Bit, ...]

    @staticmethod
    def in_order(held: Iterable[int]) -> "QubitMap":
        qubits = tuple(sorted(held))
        return QubitMap(qubits, tuple(map(Bit, range(len(qubits)))))

    def __getitem__(self, qubit: int) -> Bit:
        return self._bits.get(qubit, IDLE)

    def __contains__(self, qubit: int) -> bool:
        return qubit in self._bits

    def bits(self, qubits: Iterable[int]) -> list[Bit]:
        return [self[qubit] for qubit in qubits]

    def moved_to(self, positions: Iterable[int]) -> "QubitMap":
        return QubitMap(self.held, tuple(map(Bit, positions)))

    def swapped(self, pairs: Sequence[tuple[Bit, Bit]]) -> "QubitMap":
        moves = {a: b for pair in pairs for a, b in (pair, pair[::-1])}
        return self.moved_to(moves.get(bit, bit) for bit in self.positions)

    @property
    def to_index(self) -> list[int]:
        """The columns that turn a mask over `held` into one over index bits."""
        return [1 << bit for bit in self.positions]

    @property
    def from_index(self) -> list[int]:
        """The columns that turn a mask over index bits into one over `held`."""
        return [1 << self.positions.index(bit) for bit in sorted(self.positions)]

    @cached_property
    def _bits(self) -> dict[int, Bit]:
        return dict(zip(self.held, self.positions, strict=True))
