"""Finds the calls that give a subroutine one qubit twice."""

import contextlib
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

from simulator.circuit.interpreter.bytecode import Bytecode, Enter
from simulator.circuit.interpreter.calls import Operand, spread
from simulator.circuit.interpreter.classical import InputExpression, NeedsInputs
from simulator.circuit.interpreter.interpreter import Interpreter, Question
from simulator.frontends.compiler.terms import Term

# Loading runs the program anyway. This keeps a second run from doubling a long one.
_MOST_CALLS_FOLLOWED = 10_000


class _SeenEnough(Exception):
    """Ends the search."""


class Aliasing:
    """The calls with qubits that overlap, and those whose variables will decide."""

    def __init__(self) -> None:
        self._found: dict[Enter, str] = {}
        self._undecided: dict[Enter, tuple[str, list[int]]] = {}
        self._followed = 0

    def note(self, name: str, call: Enter, arguments: Sequence[Term]) -> None:
        """Take note of a call of the subroutine `name`."""
        places = [place for place, term in enumerate(arguments) if term.type.kind == "qubit"]
        operands = [arguments[place] for place in places]
        if _always_overlap(operands):
            self._found[call] = name
        elif operands[1:] and not all(term.is_constant for term in operands):
            self._undecided[call] = name, places

    def search(self, bytecode: Bytecode) -> dict[Enter, str]:
        """Return the calls that overlap, each with its subroutine's name.

        Variables are followed as far as outcomes and inputs make no difference.
        """
        if self._undecided:
            interpreter = Interpreter(bytecode, self._inspect)
            with contextlib.suppress(NeedsInputs, _SeenEnough):
                while (request := interpreter.run()) and not isinstance(request, Question):
                    interpreter.pass_request()
        return self._found

    def _inspect(self, call: Enter, arguments: list[Any]) -> None:
        self._followed += 1
        if self._followed > _MOST_CALLS_FOLLOWED:
            raise _SeenEnough
        if call in self._undecided:
            name, places = self._undecided[call]
            qubits = (arguments[place] for place in places)
            if _overlap(operand for operand in qubits if type(operand) is not InputExpression):
                self._found[call] = name


def _always_overlap(operands: Sequence[Term]) -> bool:
    """Tell whether the operands overlap whatever the values of the variables in them."""
    if _overlap(term.value for term in operands if term.is_constant):
        return True
    # The code of an element or a slice starts with that of its register.
    codes = sorted((term.code for term in operands if term.type.shape != (0,)), key=len)
    return any(longer[: len(code)] == code for code, longer in combinations(codes, 2))


def _overlap(operands: Iterable[Operand]) -> bool:
    qubits = [qubit for operand in operands for qubit in spread(operand)]
    return len(set(qubits)) < len(qubits)
