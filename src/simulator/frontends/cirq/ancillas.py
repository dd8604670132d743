"""Spare qubits, which follow the circuit's own."""

import contextlib
from collections.abc import Iterator

from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import QUBIT, constant


class Ancillas:
    """Lends qubits that are |0>, and adds one to the circuit only if none is free."""

    def __init__(self, builder: Builder) -> None:
        self._builder, self._free = builder, list[int]()

    @contextlib.contextmanager
    def lent(self, count: int) -> Iterator[list[int]]:
        """Lend some for the context, and reset them after it."""
        builder, free = self._builder, self._free
        qubits = [free.pop() if free else builder.new_ancilla() for _ in range(count)]
        yield qubits
        for qubit in qubits:
            builder.reset(constant(QUBIT, qubit), is_ideal=True)
        free += qubits
