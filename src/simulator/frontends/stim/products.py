"""The Pauli products that an instruction measures, rotates about or applies."""

import re
from typing import NamedTuple

import stim

from simulator.circuit.source_errors import SourceError, abridged
from simulator.frontends.stim.operations import Operation

_FACTOR = re.compile(r"([XYZ])(\d+)")
ON_PRODUCTS = frozenset(["MPP", "SPP", "SPP_DAG", "TPP", "TPP_DAG", "R_PAULI"])
# The product that these take of each qubit, or of each pair.
_LETTERS = {
    **{f"M{letters}": letters for letters in ("XX", "YY", "ZZ")},
    **{f"R_{letters}": letters for letters in ("X", "Y", "Z", "XX", "YY", "ZZ")},
    **dict.fromkeys(["T", "T_DAG"], "Z"),
}


class Product(NamedTuple):
    """A Pauli product, with a letter for each qubit that it acts on."""

    letters: dict[int, str]
    is_negated: bool = False

    def __str__(self) -> str:
        factors = "*".join(f"{letter}{qubit}" for qubit, letter in self.letters.items())
        return "!" * self.is_negated + factors


def factors_of(targets: str) -> list[tuple[int, str]]:
    """List the qubit and the letter of each Pauli target."""
    return [(int(qubit), letter) for letter, qubit in _FACTOR.findall(targets)]


def multiplied(targets: str) -> tuple[dict[int, str], complex]:
    """Multiply Pauli targets, and return the letters and the phase."""
    factors, sign = factors_of(targets), (-1) ** targets.count("!")
    if len(letters := dict(factors)) == len(factors):
        return letters, sign
    product = stim.PauliString("*".join(f"{letter}{qubit}" for qubit, letter in factors))
    return {q: "_XYZ"[product[q]] for q in product.pauli_indices()}, sign * product.sign


def products_of(operation: Operation) -> list[Product]:
    """List the products of a joint measurement or a rotation. Other operations have none."""
    targets = operation.targets.split()
    if letters := _LETTERS.get(operation.name):
        groups = zip(*[iter(targets)] * len(letters), strict=True)
        return [_hermitian("*".join(map(_lettered, letters, group))) for group in groups]
    return [*map(_hermitian, targets)] if operation.name in ON_PRODUCTS else []


def _lettered(letter: str, target: str) -> str:
    return f"!{letter}{target[1:]}" if target[0] == "!" else letter + target


def _hermitian(target: str) -> Product:
    letters, phase = multiplied(target)
    if phase.imag:
        raise SourceError(f"the product {abridged(target)} is not Hermitian")
    return Product(letters, phase.real < 0)
