"""The short cut for statements like `rz(0.3) q[1];`, of which a file can have millions.

It takes a statement with one regular expression, and remembers what each piece of text has meant.
Whatever it is unsure of, every mistake included, it leaves to the full reader.
"""

import math
import re

from simulator.circuit.interpreter.calls import Call
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import QUBIT
from simulator.frontends.qasm.formulas import Formulas
from simulator.frontends.qasm.gates import Gates
from simulator.frontends.qasm.source import NAME, NUMBER, Source

_MODIFIER = r"(?:ctrl|negctrl|inv|pow)\s*+(?:\([^;()]*+\)\s*+)?@\s*+"
_STATEMENT = re.compile(
    rf"\s*+((?:{_MODIFIER})*+)({NAME})\s*+(?:\(([^;{{}}]*)\))?([^;(){{}}@=]*+);"
)
# A number, or a multiple of pi as Cirq and pytket write it.
_ANGLE = re.compile(rf"\s*+(pi\*)?(-?{NUMBER})(\*pi)?\s*+")

_Modifiers = tuple[tuple[bool, ...], tuple[float, ...], tuple[str, ...]]


class PlainGates:
    def __init__(self, source: Source, formulas: Formulas, builder: Builder, gates: Gates) -> None:
        self._source = source
        self._formulas = formulas
        self._builder = builder
        self._gates = gates
        self._qubits: dict[str, int] = {}
        self._angles: dict[str, float] = {}
        self._modifiers: dict[str, _Modifiers] = {}

    def read(self) -> None:
        """Take the plain statements that come next."""
        source, builder, known = self._source, self._builder, self._gates.known
        text, position = source.text, source.start
        # A declaration since the last time may have hidden a built-in constant.
        self._angles, self._modifiers = {}, {"": ((), (), ())}
        while (match := _STATEMENT.match(text, position)) and (gate := known.get(match[2])):
            builder.location = source.location(match.start(1))
            try:
                controls, exponents, keywords = self._read_modifiers(match[1], match.start(1))
                angles = self._read_angles(match[3], match.start(3)) if match[3] else ()
                qubits = self._read_qubits(match[4], match.start(4))
            except SourceError:
                break
            count = gate.qubits + len(controls)
            if len(angles) != gate.params or not count == len(qubits) == len(set(qubits)):
                break
            if gate.body is None and not match[1]:
                builder.add_standard(gate, angles, qubits)
            else:
                builder.add(
                    Call(gate, angles, qubits, controls, exponents, builder.location, keywords)
                )
            position = match.end()
        source.seek(position)

    def _read_modifiers(self, text: str, position: int) -> _Modifiers:
        if text not in self._modifiers:
            self._source.seek(position)
            modifiers = self._formulas.modifiers()
            self._check_end(position + len(text))
            exponents = tuple(self._builder.exponent(term).value for term in modifiers.exponents)
            self._modifiers[text] = tuple(modifiers.controls), exponents, (*modifiers.keywords,)
        return self._modifiers[text]

    def _read_angles(self, text: str, position: int) -> tuple[float, ...]:
        angles = []
        for piece in text.split(","):
            if match := _ANGLE.fullmatch(piece):
                before, number, after = match.groups()
                angle = float(number) * (math.pi if before else 1) * (math.pi if after else 1)
                if not math.isfinite(angle):
                    raise SourceError
            elif piece in self._angles:
                angle = self._angles[piece]
            else:
                self._source.seek(position)
                term = self._formulas.expression()
                self._check_end(position + len(piece))
                angle = self._angles[piece] = self._builder.angle(term).value
            angles.append(angle)
            position += len(piece) + 1
        return tuple(angles)

    def _read_qubits(self, text: str, position: int) -> tuple[int, ...]:
        qubits = []
        for piece in text.split(","):
            if piece not in self._qubits:
                self._source.seek(position)
                term = self._formulas.operand()
                self._check_end(position + len(piece))
                if term.type != QUBIT:
                    raise SourceError
                self._qubits[piece] = term.value
            qubits.append(self._qubits[piece])
            position += len(piece) + 1
        return tuple(qubits)

    def _check_end(self, end: int) -> None:
        if self._source.start != end:
            raise SourceError
