"""Pragmas do nothing, but for those of Braket's that change the state."""

import re
from functools import partial

import numpy as np

from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.unitarity import deviation, unitarity_warning
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.limits import LARGEST_DEVIATION
from simulator.circuit.noise.channels import kraus_channel
from simulator.circuit.source_errors import SourceError, counted
from simulator.frontends.compiler.builder import Builder, check_qubits
from simulator.frontends.compiler.indexing import indexed
from simulator.frontends.compiler.terms import INT, Term, constant
from simulator.frontends.qasm.braket_noise import checked_width, named_channel
from simulator.frontends.qasm.formulas import Formulas
from simulator.frontends.qasm.source import Source

_ROW = re.compile(r"\[([^\[\]]*+)\]")
_BETWEEN_MATRICES = re.compile(r"(?<=\])\s*+\]\s*+,")
_SIGNS = re.compile(r"[-+]{2,}")


def read_pragma(source: Source, formulas: Formulas, builder: Builder) -> None:
    source.accept("#")
    start = source.start
    source.expect("pragma")
    end = source.text.find("\n", start)
    end = len(source.text) if end < 0 else end
    match re.findall(r"\w+", source.text[start:end])[1:3]:
        case ["braket", "noise"]:
            _read_noise(source, formulas, builder, start, end)
        case ["braket", "result"]:
            builder.warn("Braket's result types are ignored. The result is the counts")
        case ["braket", "unitary"]:
            matrix = _matrix(_arguments(source, start, end))
            _check_unitary(matrix, builder)
            gate, operands = Definition.of_table(matrix), _operands(source, formulas, end)
            if gate.qubits > 1:
                operands = [qubit for operand in operands for qubit in _each_qubit(operand)]
            if len(operands) != gate.qubits:
                raise SourceError(f"this matrix is for {counted(gate.qubits, 'qubit')}")
            # Braket's first qubit is the highest bit of the matrix's index.
            builder.call(gate, [], operands[::-1])
    source.seek(end)


def _arguments(source: Source, start: int, end: int) -> str:
    """Take the pragma's text up to its last closing parenthesis."""
    close = source.text.rfind(")", start, end)
    source.seek(max(close + 1, start))
    return source.text[start : max(close, start)]


def _operands(source: Source, formulas: Formulas, end: int) -> list[Term]:
    if source.start >= end:
        raise SourceError("the pragma needs its qubits, on the same line")
    operands = [formulas.operand()]
    while source.start < end and source.accept(","):
        operands.append(formulas.operand())
    if source.start < end:
        raise source.unexpected("',' or the end of the line")
    return operands


def _read_noise(source: Source, formulas: Formulas, builder: Builder, start: int, end: int) -> None:
    head, _, arguments = _arguments(source, start, end).partition("(")
    if len(words := head.split()) != 4:
        raise SourceError("noise is written like `#pragma braket noise bit_flip(0.1) q[0]`")
    if (name := words[3]) == "kraus":
        channel = kraus_channel([*map(_matrix, _BETWEEN_MATRICES.split(arguments))])
    else:
        source.seek(start + len(head) + 1)
        terms = [*map(builder.angle, formulas.listed(formulas.expression, ")"))]
        width = checked_width(name, len(terms))
        if not all(term.is_constant for term in terms):
            operands = _noisy_qubits(width, _operands(source, formulas, end))
            return builder.computed_channel(partial(named_channel, name), terms, width, operands)
        channel = named_channel(name, *(term.value for term in terms))
    for qubits in _noisy_qubits(channel.qubits, _operands(source, formulas, end)):
        builder.channel(channel, qubits)


def _noisy_qubits(width: int, operands: list[Term]) -> list[list[int]]:
    """List the qubits of each application of a channel. That of one qubit acts on each given."""
    terms = [qubit for operand in operands for qubit in _each_qubit(operand)]
    if not all(term.is_constant for term in terms):
        raise SourceError("the qubits of a noise pragma must be constants")
    qubits = [term.value for term in terms]
    return [[qubit] for qubit in qubits] if width == 1 else [qubits[::-1]]


def _each_qubit(operand: Term) -> list[Term]:
    check_qubits(operand)
    if not operand.type.shape:
        return [operand]
    return [indexed(operand, [constant(INT, n)]) for n in range(operand.type.shape[0] or 0)]


def _matrix(text: str) -> Matrix:
    text = re.sub(r"\s", "", text).replace("im", "j")
    # An imaginary part may have a sign of its own, as in `0 - -1im`.
    rows = _ROW.findall(_SIGNS.sub(lambda signs: "+-"[signs[0].count("-") % 2], text))
    try:
        matrix = np.array([[complex(entry) for entry in row.split(",")] for row in rows])
    except ValueError:
        raise SourceError(
            "the matrix must be rows of numbers, such as [[0, -1im], [1im, 0]]"
        ) from None
    size = len(matrix)
    if size < 2 or size.bit_count() != 1 or matrix.shape != (size, size):
        raise SourceError("the matrix must be square, with a power of two as its size")
    return matrix


def _check_unitary(matrix: Matrix, builder: Builder) -> None:
    """Refuse a matrix that Braket would, and warn of one that is unitary to only a few digits."""
    if not deviation(matrix) <= LARGEST_DEVIATION:
        raise SourceError("the matrix is not unitary")
    if warning := unitarity_warning(matrix):
        builder.warn(f"the matrix {warning}. Give its entries more digits")
