"""Stim's errors as Pauli channels, and with an ancilla where a channel cannot say it."""

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence

from simulator.circuit import limits
from simulator.circuit.gates.gate import Gate, channel_gate
from simulator.circuit.interpreter.classical import CALL, PUSH
from simulator.circuit.noise.channels import Channel, depolarizing, pauli_channel, word_of
from simulator.frontends.stim.assembly import Assembly, value_of
from simulator.frontends.stim.gates import grouped
from simulator.frontends.stim.operations import Operation
from simulator.frontends.stim.products import multiplied

# The Pauli word of each argument.
_WORDS = {
    "X_ERROR": ["X"],
    "Y_ERROR": ["Y"],
    "Z_ERROR": ["Z"],
    "PAULI_CHANNEL_1": ["X", "Y", "Z"],
    "PAULI_CHANNEL_2": [*map("".join, itertools.product("IXYZ", repeat=2))][1:],
}
_DEPOLARIZED = {"DEPOLARIZE1": 1, "DEPOLARIZE2": 2}
CHANNELS = frozenset([*_WORDS, *_DEPOLARIZED])
HERALDED = frozenset(["HERALDED_ERASE", "HERALDED_PAULI_CHANNEL_1"])
CORRELATED = frozenset(["E", "ELSE_CORRELATED_ERROR"])


def channels_of(operation: Operation) -> list[Gate]:
    """Translate one of `CHANNELS`."""
    if not any(operation.args):
        return []
    if size := _DEPOLARIZED.get(operation.name):
        channel = depolarizing(size, operation.args[0])
    else:
        channel = _mixture(_WORDS[operation.name], operation.args)
    return [channel_gate(channel, group) for group in grouped(operation, channel.qubits)]


def add_heralded(assembly: Assembly, operation: Operation) -> None:
    """Add errors that also flip the ancilla, which is then recorded."""
    chances = operation.args if operation.args[1:] else [operation.args[0] / 4] * 4
    channel = _mixture(["IX", "XX", "YX", "ZX"], chances)
    # Stim's samplers take no notice of an inverted target here.
    for qubit in operation.qubits:
        ancilla = assembly.ancilla()
        assembly.apply_noise([channel_gate(channel, (qubit, ancilla))])
        assembly.record([ancilla])
        assembly.reset([ancilla])


class CorrelatedErrors:
    """Adds the links of chains, which are an `E` and each `ELSE_CORRELATED_ERROR` up to the next.

    At most one link of a chain happens. A chain is one channel if its links are neighbours and
    have few enough qubits. Otherwise a slot tells whether a link has happened yet.
    """

    def __init__(self, assembly: Assembly, operations: Sequence[Operation]) -> None:
        self._assembly = assembly
        # The chain that starts at each place among the operations.
        self._chains = {places[0]: places for places in _chains(operations)}
        self._operations = operations
        self._is_channel = False

    def add(self, place: int) -> None:
        """Add the link at a place among the operations."""
        assembly, link = self._assembly, self._operations[place]
        if chain := self._chains.get(place):
            links = [self._operations[own] for own in chain]
            qubits = sorted({qubit for own in links for qubit in own.qubits})
            are_neighbours = chain[-1] - place == len(chain) - 1
            self._is_channel = are_neighbours and len(qubits) <= limits.MAX_PAULI_CHANNEL_QUBITS
            if not self._is_channel:
                assembly.store(assembly.spare_slots[0], ((PUSH, 0),))
            elif qubits:
                assembly.apply_noise([channel_gate(_chain_channel(links, qubits), qubits)])
        if not self._is_channel:
            self._add_by_coin(link)

    def _add_by_coin(self, link: Operation) -> None:
        assembly = self._assembly
        ancilla, (has_happened, coin) = assembly.ancilla(), assembly.spare_slots
        assembly.apply_noise([channel_gate(_mixture(["X"], link.args), [ancilla])])
        assembly.measure([ancilla], [coin], False, 0.0)
        assembly.reset([ancilla])
        both = *value_of(coin), *value_of(has_happened)
        # The Pauli gates hang on the ancilla, so that a noise model gives them no errors.
        assembly.apply_if((*both, (CALL, (operator.gt, 2))), Gate("x", (ancilla,)))
        letters, _ = multiplied(link.targets)
        assembly.apply([Gate(f"c{own.lower()}", (ancilla, q)) for q, own in letters.items()])
        assembly.reset([ancilla])
        assembly.store(has_happened, (*both, (CALL, (operator.or_, 2))))


def _chains(operations: Sequence[Operation]) -> Iterator[list[int]]:
    places: list[int] = []
    for place, operation in enumerate(operations):
        if operation.name == "E" and places:
            yield places
            places = []
        if operation.name in CORRELATED:
            places.append(place)
    if places:
        yield places


def _chain_channel(links: Sequence[Operation], qubits: Sequence[int]) -> Channel:
    words, chances, left = [], [], 1.0
    for link in links:
        letters, _ = multiplied(link.targets)
        words.append("".join(letters.get(qubit, "I") for qubit in qubits))
        chances.append(left * link.args[0])
        left *= 1 - link.args[0]
    return _mixture(words, chances)


def _mixture(words: Sequence[str], chances: Iterable[float]) -> Channel:
    totals: dict[int, float] = {}
    for word, chance in zip(map(word_of, words), chances, strict=True):
        totals[word] = min(1.0, totals.get(word, 0.0) + chance)
    return pauli_channel(len(words[0]), totals)
