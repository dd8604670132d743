"""A noise model bound to one program: the channels that go with each of its instructions."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from simulator.circuit.gates.gate import Gate, channel_gate
from simulator.circuit.interpreter.bytecode import (
    Bytecode,
    GateList,
    Idle,
    Instruction,
    Invoke,
    Measure,
    Reset,
    Span,
)
from simulator.circuit.interpreter.calls import Call, Definition, Label, rows, spread
from simulator.circuit.interpreter.classical import PUSH, Code
from simulator.circuit.interpreter.gate_names import NATIVE_TO_AER
from simulator.circuit.noise.model import ErrorTooWide, NoiseModel, Placed, ReadoutError
from simulator.circuit.source_errors import SourceError, SourceLocation

_Qubits = tuple[int, ...]


class CallView(NamedTuple):
    """A call as a noise model sees it.

    Attributes:
        label: The name of the gate with all its controls closed.
        is_entered: Its errors are those of the gates in its body.
        controls: Of so many first controls, each open one is closed by an X before and after.
        flip_label: The name of those X gates.
    """

    label: str
    is_entered: bool
    controls: int
    flip_label: str


class ProgramNoise:
    """Gives a model's errors as gates. Qubits are numbered as the code numbers them.

    Attributes:
        on_final_measurements: Whether those have errors, which only their samples should show.
    """

    def __init__(
        self, model: NoiseModel, bytecode: Bytecode, used: set[int] | None, on_final: bool
    ) -> None:
        """If it is known, `used` has all qubits that would not stay |0> without noise."""
        self.model, self.on_final_measurements = model, on_final
        self._bytecode, self._used = bytecode, used
        physical = {qubit: number for number, qubit in bytecode.physical.items()}
        self._numbers = [physical.get(q, q) for q in bytecode.layout or range(bytecode.qubits)]
        self._first_ancilla = bytecode.qubits - bytecode.ancillas
        self._gates: dict[tuple[str, _Qubits], list[Gate]] = {}
        self._blocks: dict[object, GateList | None] = {}

    def after_gate(self, label: str, qubits: _Qubits) -> list[Gate]:
        if (gates := self._gates.get((label, qubits))) is None:
            numbers = tuple(self._numbers[qubit] for qubit in qubits)
            is_real = qubits and max(qubits) < self._first_ancilla
            errors = self.model.after_gate(label, numbers) if is_real else ()
            gates = self._gates[label, qubits] = _gates_of(errors, qubits)
        return gates

    def view(self, call: Call, controls: int = 0, inverse: bool = False) -> CallView:
        """Describe a call as the model sees it, under the controls and inversion around it."""
        name = (call.name.inverted() if inverse else call.name).controlled(controls)
        given = Label() if controls or inverse else call.label
        label, gate = given.user or given.name or str(name), call.gate
        if not self.model.follows_aer:
            return CallView(label, False, 0, "x")
        is_entered = (
            gate.body is not None
            and gate.label is None
            and "pow" not in call.keywords
            and str(name) not in NATIVE_TO_AER
            and label not in self.model.gate_names
        )
        outermost = min(call.name.controls, len(call.controls))
        return CallView(label, is_entered, outermost, given.user or "x")

    def after_flip(self, seen: CallView, qubit: int) -> list[Gate]:
        """Return the errors of an X that closes a control. A label's may be too wide for it."""
        with contextlib.suppress(*[ErrorTooWide] * (seen.flip_label != "x")):
            return self.after_gate(seen.flip_label, (qubit,))
        return []

    def enters_span(self, span: Span) -> bool:
        is_named = span.label in self.model.gate_names
        return self.model.follows_aer and not span.is_whole and not is_named

    def after_span(self, span: Span) -> GateList | None:
        if span not in self._blocks:
            self._blocks[span] = _block(self.after_gate(span.label, span.qubits))
        return self._blocks[span]

    def on_qubit(self, label: str, qubit: int, wait: tuple[float, float] | None) -> GateList | None:
        """Return the errors of an identity gate or a wait, if they can change the qubit."""
        key = label, qubit, wait
        if key not in self._blocks:
            is_zero = self._used is not None and qubit not in self.touched
            self._blocks[key] = None if is_zero else _block(self._on_qubit(*key))
        return self._blocks[key]

    def of_collapse(self, kind: str, label: str, qubit: int) -> GateList | None:
        """Return the errors of a "measure" or a "reset" that has this label."""
        return self.on_qubit(self._known_as(kind, label, qubit), qubit, None)

    def readout_error(self, label: str, qubit: int) -> ReadoutError | None:
        is_real = qubit < self._first_ancilla
        return self.model.named_readout_error(label, self._numbers[qubit]) if is_real else None

    def _known_as(self, kind: str, label: str, qubit: int) -> str:
        """Return a measurement's or reset's label if the model has errors for it, or its kind."""
        is_named = label != kind and label in self.model.gate_names
        return label if is_named and self._on_qubit(label, qubit, None) else kind

    @cached_property
    def touched(self) -> set[int]:
        """The qubits that are known not to stay |0>."""
        touched, everything = set(self._used or ()), range(self._bytecode.qubits)

        def note(label: str, qubits: Sequence[int], wait: tuple[float, float] | None) -> None:
            for qubit in set(qubits) - touched:
                errors = self._on_qubit(label, qubit, wait)
                if not all(gate.channel and gate.channel.fixes_zero for gate in errors):
                    touched.add(qubit)

        for one in self._bytecode.code:
            try:
                if isinstance(one, Span) and self.after_span(one):
                    touched.update(one.qubits)
                elif isinstance(one, Measure | Reset | Idle):
                    known = _constant(one.qubits)
                    for qubit in everything if known is None else spread(known):
                        label = one.label
                        if not isinstance(one, Idle):
                            label = self._known_as(type(one).__name__.lower(), label, qubit)
                        note(label, [qubit], _wait(one))
            except SourceError as error:
                raise error.at(one.location) from None
        note("measure", () if self._bytecode.registers else everything, None)
        return touched

    def mismatch(self) -> str | None:
        """Return a warning, if the model has errors for gates but for none of the program's."""
        names = self.model.gate_names
        if not names or any(map(self._matches, self._bytecode.code)):
            return None
        return (
            f"the noise model matches no gate of the circuit. It has errors for "
            f"{', '.join(sorted(names))}, so transpile to those, on the qubits that it names."
        )

    def _on_qubit(self, label: str, qubit: int, wait: tuple[float, float] | None) -> list[Gate]:
        model, number = self.model, self._numbers[qubit]
        if qubit >= self._first_ancilla:
            return []
        if label in ("measure", "reset"):
            errors = model.after_gate(label, (number,)) if model.follows_aer else ()
        elif wait is None:
            errors = model.after_gate(label, (number,))
        else:
            errors = model.during_delay(label, number, *wait)
        return _gates_of(errors, (qubit,))

    def _matches(self, one: Instruction) -> bool:
        names = self.model.gate_names
        if isinstance(one, GateList):
            return any(map(self._matches_item, one.items))
        if isinstance(one, Invoke):
            constants = [*map(_constant, one.call.operands)]
            if None in constants:
                return not names.isdisjoint(self._labels(one.call, 0, False, set()))
            return self._matches_item(one.call._replace(operands=tuple(constants)))
        if isinstance(one, Span):
            return bool(self.after_span(one))
        return isinstance(one, Idle | Measure | Reset) and one.label in names

    def _matches_item(self, item: Gate | Call) -> bool:
        if isinstance(item, Gate):
            return bool(self.after_gate(item.label or item.name, item.qubits))
        if (seen := self.view(item)).is_entered or not all(item.controls):
            return not self.model.gate_names.isdisjoint(self._labels(item, 0, False, set()))
        return any(self.after_gate(seen.label, row) for row in rows(item.operands))

    def _labels(
        self, call: Call, controls: int, inverse: bool, done: set[tuple[Definition, int, bool]]
    ) -> Iterator[str]:
        seen = self.view(call, controls, inverse)
        if not all(call.controls[: seen.controls]):
            yield seen.flip_label
        controls, inverse = controls + seen.controls, inverse != len(call.exponents) % 2
        if not seen.is_entered:
            yield seen.label
        elif (call.gate, controls, inverse) not in done:
            done.add((call.gate, controls, inverse))
            for inner in call.gate.body or ():
                yield from self._labels(inner, controls, inverse, done)


def _gates_of(errors: Sequence[Placed], qubits: _Qubits) -> list[Gate]:
    return [channel_gate(channel, map(qubits.__getitem__, places)) for channel, places in errors]


def _block(gates: list[Gate]) -> GateList | None:
    qubits = {qubit for gate in gates for qubit in gate.qubits}
    return GateList(SourceLocation("", 0), [*gates], qubits) if gates else None


def _constant(code: Code) -> Any:
    return code[0][1] if len(code) == 1 and code[0][0] == PUSH else None


def _wait(instruction: Measure | Reset | Idle) -> tuple[float, float] | None:
    """Return the length of a delay. One that is computed at run time counts as a long one."""
    if not isinstance(instruction, Idle) or instruction.duration is None:
        return None
    known = _constant(instruction.duration)
    return (1.0, 0.0) if known is None else instruction.length(known)
