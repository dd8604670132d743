"""A loaded circuit."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from simulator.circuit.events import Cursor
from simulator.circuit.interpreter.bytecode import Bytecode
from simulator.circuit.interpreter.inputs import RowError, input_table, listed
from simulator.circuit.interpreter.loaded import BoundRows, LoadedProgram
from simulator.circuit.noise.confusion import Confusion
from simulator.circuit.noise.model import NoiseModel
from simulator.circuit.parities import Parities
from simulator.circuit.source_errors import counted
from simulator.errors import InputError


class Zeros(IntEnum):
    """Which qubits that no gate has used since are sure to be |0>. Each includes the one before."""

    NONE, AFTER_RESETS, AT_START = range(3)


class Recompile(NamedTuple):
    """How to compile again bytecode that `relies_on` some qubits being |0>, to rely on fewer."""

    relies_on: Zeros
    compile: Callable[[Zeros], "Circuit"]


class Checks(NamedTuple):
    """A Stim circuit's detectors and observables.

    The last `hidden` classical bits, which are a register, serve only them and are not reported.
    """

    detectors: Parities
    observables: Parities
    hidden: int = 0


class Circuit:
    """A program that is ready to run. `load`, `loads` and the `from_` functions make one.

    Attributes:
        qubits: How many qubits it has, idle ones included.
        physical_qubits: The index of each physical qubit, by the number after its `$`.
        registers: The name and size of each classical register, in the order of declaration.
        inputs: The names of the values that a run must be given.
        gate_count: The gates after definitions and loops are expanded. From the first decision
            that depends on a measurement or an input, each gate statement counts once.
        widest: The most qubits that one gate needs inside a shard.
        warnings: Messages on what is valid but may not be meant.
        checks: The detectors and observables, if it is a Stim circuit that has any.
    """

    # For circuits that were pickled without any.
    checks: Checks | None = None
    _confusions: tuple[Confusion, ...] = ()

    def __init__(
        self,
        bytecode: Bytecode,
        warnings: Iterable[str] = (),
        recompile: Recompile | None = None,
        checks: Checks | None = None,
        confusions: Iterable[Confusion] = (),
    ) -> None:
        self._loaded, self._recompile = LoadedProgram(bytecode), recompile
        self._recompiled: dict[Zeros, LoadedProgram] = {}
        # The last noise that it ran with, since a loop of calls will bring the same again.
        self._noisy: tuple[object, LoadedProgram] | None = None
        self.qubits = bytecode.qubits
        self.physical_qubits = dict(bytecode.physical)
        registers = tuple((name, len(slots)) for name, slots in bytecode.registers)
        self.registers = registers or (("meas", bytecode.qubits),)
        self.inputs = tuple(declared.name for declared in bytecode.inputs)
        self.gate_count, self.widest = self._loaded.gate_count, self._loaded.widest
        self.warnings, self.checks = tuple(warnings), checks
        self._confusions = tuple(confusions)

    def start(self, inputs: Mapping[Any, Any] | None = None) -> Cursor:
        """Make a cursor at the start of the program, which yields its gates and measurements."""
        try:
            return self._loaded.cursor(input_table(self._loaded.bytecode, [inputs or {}]).row(0))
        except RowError as error:
            raise InputError(error.message) from None

    def __repr__(self) -> str:
        parts = [counted(self.qubits, "qubit"), counted(self.gate_count, "gate")]
        if self.inputs:
            parts.append(f"inputs {listed(self.inputs)}")
        if self.physical_qubits:
            parts.append(describe_physical(self.physical_qubits))
        return f"<Circuit: {', '.join(parts)}>"


def loaded_program(circuit: Circuit, zeros: Zeros = Zeros.AT_START) -> LoadedProgram:
    """Return the circuit's program, for a run in which these qubits are sure to be |0>."""
    if circuit._recompile is None or circuit._recompile.relies_on <= zeros:
        return circuit._loaded
    if zeros not in circuit._recompiled:
        circuit._recompiled[zeros] = circuit._recompile.compile(zeros)._loaded
    return circuit._recompiled[zeros]


def has_measurements(circuit: Circuit) -> bool:
    """Whether it measures anything itself. If not, a run measures all qubits at the end."""
    return bool(circuit._loaded.bytecode.registers)


def confusions_of(circuit: Circuit) -> tuple[Confusion, ...]:
    """Return the errors of bits that the program never reads, which are left to its samples."""
    return circuit._confusions


def noisy_program(
    circuit: Circuit, model: NoiseModel | None, from_zero: bool = True, on_final: bool = True
) -> LoadedProgram:
    """Return the program under a noise model, which may spare the final measurements."""
    zeros = Zeros.AT_START if from_zero else Zeros.AFTER_RESETS
    # Aer's models have errors for resets, for delays, and for the gates inside a preparation.
    loaded = loaded_program(circuit, Zeros.NONE if model and model.follows_aer else zeros)
    key, known = (model, from_zero, on_final), circuit._noisy
    if model is None:
        return loaded
    if known is None or known[0] != key:
        known = circuit._noisy = key, loaded.with_noise(model, from_zero, on_final)
    if known[1].noise and (warning := known[1].noise.mismatch()):
        warnings.warn(warning, stacklevel=2)
    return known[1]


def bound_rows(
    circuit: Circuit, rows: Sequence[Mapping[Any, Any]], model: NoiseModel | None = None
) -> list[BoundRows]:
    """Bind the circuit to some rows of inputs, for runs from |0...0>. Raises `RowError`."""
    loaded = noisy_program(circuit, model)
    return loaded.bind(input_table(loaded.bytecode, rows), from_zero=True)


def single_program(
    circuit: Circuit, inputs: Mapping[Any, Any], model: NoiseModel | None = None
) -> BoundRows:
    """Do `bound_rows` for one row."""
    try:
        return bound_rows(circuit, [inputs], model)[0]
    except RowError as error:
        raise InputError(error.message) from None


def describe_physical(physical: Mapping[int, int]) -> str:
    return listed([f"${number} is qubit {qubit}" for number, qubit in physical.items()])
