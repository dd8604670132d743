"""Reading text, or a `stim.Circuit`, into statements.

Stim's parser gives no line numbers, so it is handed one line at a time.
"""

import re

import stim

from simulator.circuit import limits
from simulator.circuit.source_errors import SourceError, SourceLocation, check_limit
from simulator.frontends.stim.extended import gate_of, tagged
from simulator.frontends.stim.operations import Loop, Operation, Statement

OBJECT_NAME = "<stim circuit>"

_LOOP_START = re.compile(r"repeat\b(?:\[[^\]]*\])?[^{#]*\{", re.I | re.A)
_BEFORE_TARGETS = re.compile(r"\w+(?:\[[^\]]*\])?(?:\([^)]*\))? ?")
_LONGEST_MESSAGE = 300


def read_text(text: str, file: str) -> list[Statement]:
    """Parse Stim's format, with the extended gates."""
    nest = [Loop(1, [], 0)]
    for line, rest in enumerate(text.split("\n"), 1):
        try:
            while (rest := rest.strip()) and rest[0] != "#":
                rest = _read_first(rest, line, nest)
        except SourceError as error:
            raise error.at(SourceLocation(file, line)) from None
    if len(nest) > 1:
        raise SourceError("this block is never closed").at(SourceLocation(file, nest[-1].line))
    return nest[0].body


def read_object(circuit: stim.Circuit) -> list[Statement]:
    """Convert a circuit. Its lines are counted as it prints them."""
    line = 0

    def converted(block: stim.Circuit, depth: int) -> list[Statement]:
        nonlocal line
        check_limit(depth, limits.MAX_NESTING, "nested blocks")
        statements: list[Statement] = []
        for item in block:
            line += 1
            if isinstance(item, stim.CircuitRepeatBlock):
                start, body = line, converted(item.body_copy(), depth + 1)
                statements.append(Loop(item.repeat_count, body, start))
                line += 1 if body else 2
            else:
                statements.append(_operation(item, line))
        return statements

    try:
        return converted(circuit, 0)
    except SourceError as error:
        raise error.at(SourceLocation(OBJECT_NAME, line)) from None


def _read_first(text: str, line: int, nest: list[Loop]) -> str:
    """Add the first statement of a line to the open loops, and return the rest of the line."""
    if text[0] == "}":
        if len(nest) == 1:
            raise SourceError("this closes no block")
        nest.pop()
        return text[1:]
    if start := _LOOP_START.match(text):
        check_limit(len(nest), limits.MAX_NESTING, "nested blocks")
        block = _parsed(start[0] + "\n}")
        assert isinstance(block, stim.CircuitRepeatBlock)
        nest[-1].body.append(loop := Loop(block.repeat_count, [], line))
        nest.append(loop)
        return text[start.end() :]
    rewritten = tagged(text)
    try:
        instruction = _parsed(rewritten)
    except SourceError as error:
        # Stim names the instruction that carries an extended gate, which the file does not have.
        carrier, name = (re.split(r"\W", own, maxsplit=1)[0] for own in (rewritten, text))
        raise SourceError(re.sub(rf"\b{carrier}\b", name, str(error))) from None
    assert isinstance(instruction, stim.CircuitInstruction)
    nest[-1].body.append(_operation(instruction, line))
    return ""


def _parsed(text: str) -> stim.CircuitInstruction | stim.CircuitRepeatBlock:
    try:
        # Only a line's end stops the parser in a tag that is never closed.
        return stim.Circuit(text.encode(errors="replace").decode() + "\n")[0]
    except UnicodeDecodeError:
        raise SourceError("only comments and tags can have characters outside ASCII") from None
    except (ValueError, IndexError) as error:
        message = " ".join(str(error).split())[:_LONGEST_MESSAGE].rstrip(".")
        raise SourceError(message[:1].lower() + message[1:]) from None


def _operation(instruction: stim.CircuitInstruction, line: int) -> Operation:
    # Printing the targets takes a fraction of the time that making an object of each does.
    name, tag, text = instruction.name, instruction.tag, str(instruction)
    head = _BEFORE_TARGETS.match(text)
    assert head
    extended = gate_of(name, tag) if tag else None
    name, args = extended or (name, tuple(instruction.gate_args_copy()))
    return Operation(name, args, text[head.end() :], line)
