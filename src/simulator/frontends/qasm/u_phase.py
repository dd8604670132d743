"""Finds where a program can tell our `U`, which is Qiskit's, from the specification's.

OpenQASM 3 multiplies Qiskit's matrix by exp(i theta / 2). That phase is global until a control
turns it into a relative one.
"""

import math
from collections.abc import Iterable, Iterator

from simulator.circuit.interpreter.bytecode import GateList, Instruction, Invoke
from simulator.circuit.interpreter.calls import Call, Definition
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import is_constant

# An object of its own, since `u` and `u3` are the same gate of the table.
BUILT_IN_U = Definition.standard("u")


def warn_if_controlled(builder: Builder) -> None:
    """Warn at the first control that the program puts on `U`, or on a gate defined by it."""
    search = _Search()
    for definition in builder.definitions:
        search.add(definition)
    if call := search.first_control(_calls(builder.code)):
        gate = "U" if call.gate is BUILT_IN_U else f"{call.gate.name}, which is defined by U"
        builder.warn(
            f"this controls {gate}. U has Qiskit's phase here, so results can differ from the "
            "specification's. Write u for Qiskit's gate, and add gphase(theta/2) for the other",
            call.location,
        )


class _Search:
    """What is known of the definitions so far, each of which calls only earlier ones."""

    def __init__(self) -> None:
        self._phased: set[Definition] = set()
        self._controls: dict[Definition, Call] = {}

    def add(self, definition: Definition) -> None:
        body = definition.body or ()
        if any(map(self._has_phase, body)):
            self._phased.add(definition)
        if call := self.first_control(body):
            self._controls[definition] = call

    def first_control(self, calls: Iterable[Call]) -> Call | None:
        """Find a call that controls the phase, among these or within their gates."""
        for call in calls:
            if call.controls and self._has_phase(call):
                return call
            if call.gate in self._controls:
                return self._controls[call.gate]
        return None

    def _has_phase(self, call: Call) -> bool:
        if call.gate is not BUILT_IN_U:
            return call.gate in self._phased
        theta = call.params[0]
        if isinstance(theta, tuple):
            if not is_constant(theta):
                return True
            theta = theta[0][1]
        return bool(theta % (2 * math.tau))


def _calls(code: Iterable[Instruction]) -> Iterator[Call]:
    for instruction in code:
        if isinstance(instruction, Invoke):
            yield instruction.call
        elif isinstance(instruction, GateList):
            yield from (item for item in instruction.items if isinstance(item, Call))
