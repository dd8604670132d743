"""Our reader of statements: all of OpenQASM 2, and the plain gate statements of OpenQASM 3.

The rest of version 3 goes to the reference parser, a statement at a time. That parser is slow to
import and to run, and it reads `^` as XOR, so it cannot serve for everything.
"""

import functools
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from simulator.circuit import limits
from simulator.circuit.circuit import Circuit
from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.source_errors import SourceError, check_limit
from simulator.frontends.compiler import operators
from simulator.frontends.compiler.builder import Builder, check_qubits
from simulator.frontends.compiler.flow import Flow
from simulator.frontends.compiler.modifiers import KEYWORDS as MODIFIERS
from simulator.frontends.compiler.terms import INT, Term, Type, constant
from simulator.frontends.qasm import includes, library, u_phase
from simulator.frontends.qasm.assignments import MACHINE_SERVICES, Assignments, outside_code
from simulator.frontends.qasm.formulas import Formulas
from simulator.frontends.qasm.gates import Gates
from simulator.frontends.qasm.plain import PlainGates
from simulator.frontends.qasm.pragmas import read_pragma
from simulator.frontends.qasm.source import STRING, Source, SourceSyntaxError, read_bytes, shown

if TYPE_CHECKING:
    from simulator.frontends.qasm.version3.statements import Statements

_MARKS_OF_2 = re.compile(r"\b(?:qreg|opaque|qelib1|hqslib1)\b")
_MARKS_OF_3 = re.compile(
    r"\bstdgates\.inc|@|=\s*+measure|(?:^|;)[ \t]*+(?:qubit|bit|input|const|def|for)\b", re.M
)
_KEYWORDS_OF_3 = ("qubit", "bit", "input", "const", "def", "for", "while", "let", *MODIFIERS)


class Compilation:
    """What a file has in common with those that it includes."""

    def __init__(self, file: str) -> None:
        self.builder = Builder(file)
        self.flow = Flow(self.builder)
        self.gates = Gates(self.builder, _library_gate)
        self.open_files: list[Path] = []
        self.includes = 0

    @cached_property
    def statements(self) -> "Statements":
        from simulator.frontends.qasm.version3.statements import Statements

        return Statements(self.builder, self.flow, self.gates)


def compile_text(content: str | bytes, path: Path | None) -> Circuit:
    """Compile OpenQASM of either version.

    Includes are found beside `path`, or without one in the working directory.
    """
    compilation = Compilation("<text>" if path is None else str(path))
    builder = compilation.builder
    with builder.reading():
        if path is not None:
            compilation.open_files.append(path.resolve())
        source = Source(content, builder.location.file)
        _read_file(compilation, source, Path() if path is None else path.parent, None)
        if "U" in compilation.gates.known:
            u_phase.warn_if_controlled(builder)
        return builder.finish()


def _read_file(compilation: Compilation, source: Source, folder: Path, version: int | None) -> None:
    """Compile a file. If it states no version, it has its includer's, or the one it looks like."""
    builder = compilation.builder
    builder.location = source.location()
    try:
        check_limit(source.text.count(";"), limits.MAX_GATES, "statements")
        if source.accept("OPENQASM"):
            stated = source.take()
            if not re.fullmatch(r"2(\.0)?|3(\.[01])?", stated):
                raise SourceError(f"the version must be 2.0, 3.0 or 3.1, not {shown(stated)}")
            source.expect(";")
            version = int(stated[0])
        elif version is None:
            is_2 = _MARKS_OF_2.search(source.text) and not _MARKS_OF_3.search(source.text)
            version = 2 if is_2 else 3
        _Reader(compilation, source, folder, version).read()
    except SourceSyntaxError as error:
        raise error.at(source.location(error.position)) from None


@functools.cache
def _library_gate(name: str) -> Definition:
    compilation = Compilation("<library>")
    source = Source(f"gate {name} {library.DEFINITIONS[name]}", "<library>")
    _read_file(compilation, source, Path(), 2)
    return compilation.gates.find(name)


class _Reader:
    def __init__(
        self, compilation: Compilation, source: Source, folder: Path, version: int
    ) -> None:
        self._compilation = compilation
        self._builder, self._gates = compilation.builder, compilation.gates
        self._source = source
        self._folder = folder
        self._version = version
        self._formulas = Formulas(source, self._builder.scope, version)
        self._assignments = Assignments(source, self._formulas, self._builder)

    def read(self) -> None:
        source = self._source
        plain = PlainGates(source, self._formulas, self._builder, self._gates)
        while True:
            plain.read()
            if not source.token:
                return
            self._builder.location = source.location()
            if source.accept("include"):
                self._include()
            elif source.token == "OPENQASM":
                raise SourceError("the version must be the first statement of a file")
            elif self._version == 2:
                self._statement_of_2()
            elif source.token in ("#", "pragma"):
                read_pragma(source, self._formulas, self._builder)
            elif source.accept("gate"):
                self._definition()
            elif not source.accept(";"):
                self._statement_of_3()

    def _statement_of_3(self) -> None:
        source, start = self._source, self._source.start
        if source.token in MODIFIERS or source.token in self._gates:
            try:
                return self._call()
            except SourceError:
                # It may be valid but not plain. If not, the reference parser names the mistake.
                source.seek(start)
        self._compilation.statements.read(source)

    def _statement_of_2(self) -> None:
        source, builder = self._source, self._builder
        if source.token in ("qreg", "creg"):
            keyword, name = source.take(), source.name()
            source.expect("[")
            size = self._formulas.whole_number()
            source.expect("]")
            source.expect(";")
            if keyword == "qreg":
                builder.declare_qubits(name, size)
            else:
                builder.declare(name, Type("bit", None, (size,)))
        elif source.accept("gate"):
            self._definition()
        elif source.accept("opaque"):
            name, params, qubits = self._signature(";")
            self._gates.declare_opaque(name, len(params), len(qubits))
        elif source.accept("if"):
            self._compilation.flow.branch(self._condition(), self._operation)
        elif not source.accept(";"):
            self._operation()

    def _condition(self) -> Term:
        source = self._source
        source.expect("(")
        bits = self._formulas.operand()
        if source.token not in operators.COMPARISONS:
            raise source.unexpected("'=='")
        symbol, value = source.take(), constant(INT, self._formulas.whole_number())
        source.expect(")")
        return operators.binary(symbol, bits, value)

    def _operation(self) -> None:
        source, operand = self._source, self._formulas.operand
        if source.accept("measure"):
            qubits = operand()
            source.expect("->")
            self._builder.measure(qubits, operand())
            source.expect(";")
        elif source.accept("reset"):
            self._builder.reset(operand())
            source.expect(";")
        else:
            self._call()

    def _call(self) -> None:
        source, formulas = self._source, self._formulas
        if source.accept("barrier"):
            for operand in formulas.listed(formulas.operand, ";"):
                check_qubits(operand)
            return
        modifiers = formulas.modifiers()
        if not source.at_name():
            found = shown(source.token)
            raise SourceSyntaxError(f"expected a statement, not {found}", source.start)
        start, name = source.start, source.take()
        if self._version == 2:
            self._refuse_foreign_syntax(name)
            if source.token in ("=", "["):
                source.seek(start)
                self._assignments.read()
                return
        gate = self._gates.find(name)
        params = formulas.listed(formulas.expression, ")") if source.accept("(") else []
        operands = formulas.listed(formulas.operand, ";")
        self._builder.call(gate, params, operands, modifiers, name)

    def _refuse_foreign_syntax(self, name: str) -> None:
        if name in self._gates.known or name in self._builder.scope:
            return
        if name in _KEYWORDS_OF_3:
            raise SourceError(f"{name} is not OpenQASM 2. Start the file with OPENQASM 3.0;")
        if name in MACHINE_SERVICES:
            raise outside_code(name)

    def _signature(self, end: str) -> tuple[str, list[str], list[str]]:
        source, listed = self._source, self._formulas.listed
        name = source.name()
        params = listed(source.name, ")") if source.accept("(") else []
        if source.token == end:
            raise source.unexpected("the name of a qubit")
        return name, params, listed(source.name, end)

    def _definition(self) -> None:
        source = self._source
        statement = self._operation if self._version == 2 else self._statement_of_3
        with self._gates.define(*self._signature("{")):
            while not source.accept("}"):
                if not source.token:
                    raise source.unexpected("'}'")
                self._builder.location = source.location()
                if not source.accept(";"):
                    statement()

    def _include(self) -> None:
        source, compilation = self._source, self._compilation
        if not re.fullmatch(STRING, source.token):
            raise source.unexpected("a file's name in quotes")
        name = source.take()[1:-1]
        source.expect(";")
        if Path(name).name in library.STANDARD_INCLUDES:
            return
        path = self._folder / name
        identity = includes.checked_file(self._folder, name)
        content = read_bytes(path)
        if identity in compilation.open_files:
            raise SourceError(f"the includes form a cycle: {name!r} is already being read")
        compilation.includes += 1
        check_limit(compilation.includes, limits.MAX_INCLUDES, "includes")
        check_limit(len(compilation.open_files), limits.MAX_INCLUDE_DEPTH, "nested includes")
        compilation.open_files.append(identity)
        # The gates of one block are all from one file.
        self._builder.label()
        with includes.unquoted(identity, name, self._builder.location):
            _read_file(compilation, Source(content, str(path)), path.parent, self._version)
        self._builder.label()
        compilation.open_files.pop()
