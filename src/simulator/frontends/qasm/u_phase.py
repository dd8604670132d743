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
    # Each definition calls only earlier ones.
    phased: set[Definition] = set()
    controls: dict[Definition, Call | None] = {}

    def first_control(calls: Iterable[Call]) -> Call | None:
        """Find a call that controls the phase, among these or within their gates."""
        found = (c if c.controls and _has_phase(c, phased) else controls.get(c.gate) for c in calls)
        return next(filter(None, found), None)

    for definition in builder.definitions:
        body = definition.body or ()
        if any(_has_phase(call, phased) for call in body):
            phased.add(definition)
        controls[definition] = first_control(body)
    if call := first_control(_calls(builder.code)):
        gate = "U" if call.gate is BUILT_IN_U else f"{call.gate.name}, which is defined by U"
        builder.warn(
            f"this controls {gate}. U has Qiskit's phase here, so results can differ from the "
            "specification's. Write u for Qiskit's gate, and add gphase(theta/2) for the other",
            call.location,
        )


def _has_phase(call: Call, phased: set[Definition]) -> bool:
    if call.gate is not BUILT_IN_U:
        return call.gate in phased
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
