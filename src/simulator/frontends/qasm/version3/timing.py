"""Recognises statements that only set a program's timing, which no statevector depends on."""

from collections.abc import Iterable
from typing import Any

from openqasm3 import ast

from simulator.frontends.compiler.scope import Scope


def is_only_timing(statements: Iterable[Any], scope: Scope) -> bool:
    """Tell whether the statements do nothing but wait and set durations."""
    return all(_is_timing(statement, scope) for statement in statements)


def _is_timing(node: Any, scope: Scope) -> bool:
    match node:
        case ast.DelayInstruction() | ast.QuantumBarrier() | ast.QuantumNop():
            return True
        case ast.ClassicalDeclaration(type=ast.DurationType() | ast.StretchType()):
            return True
        case ast.ClassicalAssignment(
            lvalue=ast.Identifier(name=name) | ast.IndexedIdentifier(name=ast.Identifier(name=name))
        ):
            # A name that is not in scope yet is one of the durations that the block declares.
            return name not in scope or scope.type_of(name).kind == "duration"
        case ast.BranchingStatement():
            return is_only_timing([*node.if_block, *node.else_block], scope)
        case ast.Box(body=body) | ast.CompoundStatement(statements=body):
            return is_only_timing(body, scope)
        case ast.ForInLoop(block=body) | ast.WhileLoop(block=body):
            return is_only_timing(body, scope)
    return False
