"""The signatures of subroutines, and the checks on a call's arguments."""

from collections.abc import Sequence
from typing import NamedTuple

from openqasm3 import ast

from simulator.circuit.interpreter.bytecode import Enter, Routine
from simulator.circuit.interpreter.classical import PUSH, Code
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.conversions import check_shape
from simulator.frontends.compiler.terms import VOID, Term, Type, constant, stored


class Parameter(NamedTuple):
    """A subroutine's parameter. `access` is set for an array, which is passed by its address."""

    type: Type
    access: ast.AccessControl | None


class Subroutine(NamedTuple):
    name: str
    routine: Routine
    parameters: list[Parameter]
    result: Type

    def call(self, builder: Builder, arguments: Sequence[Term]) -> Term:
        """Emit a call with one argument for each parameter, and return its result."""
        pairs = zip(arguments, self.parameters, strict=True)
        codes = tuple(_passed(builder, argument, parameter) for argument, parameter in pairs)
        slot = None if self.result == VOID else builder.scope.new_slot()
        enter = builder.emit(Enter(builder.location, self.routine, codes, slot))
        builder.aliasing.note(self.name, enter, arguments)
        if slot is None:
            return constant(VOID, None)
        return Term(self.result, stored(self.result, ((PUSH, slot),)).code)


def _passed(builder: Builder, argument: Term, parameter: Parameter) -> Code:
    if parameter.access is None:
        return builder.converted(argument, parameter.type).code
    check_shape(argument.type, parameter.type)
    if argument.address is None or argument.type.element != parameter.type.element:
        raise SourceError(f"a variable of type {parameter.type} is needed, not {argument.type}")
    if argument.readonly and parameter.access == ast.AccessControl.mutable:
        raise SourceError("a read-only array cannot be passed as mutable")
    return argument.address
