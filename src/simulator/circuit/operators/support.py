"""The qubits that an operator acts on."""

from collections.abc import Iterable
from typing import NamedTuple

from simulator.circuit.masks import mask_of


class Support(NamedTuple):
    """The masks of the qubits on which an operator has X, Y and Z, or functions of them."""

    x: int = 0
    y: int = 0
    z: int = 0

    @staticmethod
    def of_word(x: int, z: int) -> "Support":
        return Support(x & ~z, x & z, z & ~x)

    @staticmethod
    def of_any_operator(qubits: Iterable[int]) -> "Support":
        mask = mask_of(set(qubits))
        return Support(x=mask, z=mask)
