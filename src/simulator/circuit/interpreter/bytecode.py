"""What every front end compiles to: a flat list of instructions with jumps."""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from simulator.circuit.events import Initialize
from simulator.circuit.gates.gate import Gate
from simulator.circuit.interpreter.calls import Call, Definition
from simulator.circuit.interpreter.classical import Code
from simulator.circuit.noise.channels import Channel
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.operators.evolution import Hamiltonian
from simulator.circuit.source_errors import SourceLocation


@dataclass(eq=False)
class Instruction:
    location: SourceLocation


@dataclass(eq=False)
class GateList(Instruction):
    """Gates whose angles and qubits are constants. They act on `qubits`.

    `lines` has the line of each item that is a `Gate`, in the file of its location.
    """

    items: list[Gate | Call] = field(default_factory=list)
    qubits: set[int] = field(default_factory=set)
    weight: int = 0
    size: int = 0
    lines: "array[int]" = field(default_factory=lambda: array("I"), compare=False)


@dataclass(eq=False)
class Invoke(Instruction):
    """A gate whose angles or qubits have to be computed."""

    call: Call


@dataclass(eq=False)
class InvokeChannel(Instruction):
    """A channel whose `arguments` have to be computed. It acts on each tuple of `operands`."""

    make: Callable[..., Channel]
    arguments: tuple[Code, ...]
    operands: tuple[tuple[int, ...], ...]

    @property
    def qubits(self) -> set[int]:
        return {qubit for own in self.operands for qubit in own}


@dataclass(eq=False)
class Measure(Instruction):
    """One that `inverts` stores the opposite of its outcome.

    Its own `readout_error` follows a noise model's. With one, its qubits have to be distinct.
    A noise model knows it by its `label`, or else as a plain measurement.
    """

    qubits: Code
    address: Code | None
    inverts: bool = False
    readout_error: ReadoutError | None = None
    label: str = "measure"


@dataclass(eq=False)
class Reset(Instruction):
    """One that `is_ideal` is part of a state's preparation, and has no errors of its own."""

    qubits: Code
    is_ideal: bool = False
    label: str = "reset"


@dataclass(eq=False)
class Idle(Instruction):
    """An identity gate or a delay, which only noise can tell. `unit` is in seconds and in dt."""

    label: str
    qubits: Code
    duration: Code | None = None
    unit: tuple[float, float] = (1.0, 0.0)

    def length(self, duration: Any) -> tuple[float, float]:
        """The seconds and the steps of dt in a value of `duration`."""
        if hasattr(duration, "dt"):
            return float(duration.seconds), float(duration.dt)
        return duration * self.unit[0], duration * self.unit[1]


@dataclass(eq=False)
class Span(Instruction):
    """The start or the end of the instructions that stand for one gate, as noise sees it.

    The gates inside one that `is_whole` take no errors of their own under any model.
    """

    label: str
    qubits: tuple[int, ...]
    is_whole: bool
    opens: bool


@dataclass(eq=False)
class SetAmplitudes(Instruction):
    event: Initialize


@dataclass(eq=False)
class TakeSnapshot(Instruction):
    point: int
    key: Code


@dataclass(eq=False)
class Store(Instruction):
    address: Code
    value: Code


@dataclass(eq=False)
class Jump(Instruction):
    unless: Code | None = None
    target: int = -1


@dataclass(eq=False)
class Next(Instruction):
    """Put the next of the values in slot `values` into slot `item`, or jump if none is left."""

    values: int
    counter: int
    item: int
    target: int = -1


@dataclass(eq=False)
class Repeat(Instruction):
    """The jump back to a loop's start. The number of turns of a `while` loop is `open_ended`."""

    target: int
    open_ended: bool


@dataclass(eq=False)
class Routine:
    """A subroutine. Its `slots` are saved around each call, which lets it call itself."""

    start: int
    parameters: list[Any] = field(default_factory=list)
    slots: slice = field(default_factory=lambda: slice(0))


@dataclass(eq=False)
class Enter(Instruction):
    routine: Routine
    arguments: tuple[Code, ...]
    result: int | None


@dataclass(eq=False)
class Leave(Instruction):
    value: Code | None


@dataclass(eq=False)
class Halt(Instruction):
    pass


class Input(NamedTuple):
    """A declared input, whose elements are the `InputExpression`s from index `first` on.

    `kind` and `width` are those of an element's type. `parse` turns a user's value into numbers.
    """

    name: str
    kind: str
    width: int | None
    shape: tuple[int, ...]
    first: int
    parse: Callable[[Any], list[Any]]
    location: SourceLocation


class Register(NamedTuple):
    name: str
    slots: tuple[int, ...]


@dataclass(frozen=True)
class Bytecode:
    """A compiled program. With no `registers`, every qubit is measured at the end.

    The code numbers qubits as they appear, and `layout` gives their true numbers if those differ.
    """

    # First, and in the order of their making, so that pickling a deep gate does not recurse.
    definitions: tuple[Definition, ...]
    code: tuple[Instruction, ...]
    qubits: int
    layout: tuple[int, ...] | None
    # The true number of each physical qubit, by the number after its `$`.
    physical: Mapping[int, int]
    slots: int
    registers: tuple[Register, ...]
    inputs: tuple[Input, ...]
    input_values: int
    # The length of each vector `v` whose elements are inputs of their own, named `v[0]` and so on.
    vector_sizes: Mapping[str, int]
    widest: int
    # Of the channels among its gates.
    noise_width: int = 0
    # Those of its evolutions, by the names of their gates.
    hamiltonians: Mapping[str, Hamiltonian] = field(default_factory=dict)
    # So many last qubits only serve the compiler, and a noise model leaves them alone.
    ancillas: int = 0
