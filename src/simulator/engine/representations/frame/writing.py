"""Writing one row of a program as a circuit for a frame.

Each gate becomes Pauli rotations. Readout errors and guarded noise are drawn on spare qubits.
"""

import math
from collections.abc import Container, Hashable, Iterable, Sequence
from itertools import groupby
from typing import Any

from numpy.typing import NDArray

from simulator import _core
from simulator.circuit.events import (
    Apply,
    Collapse,
    Evolve,
    Finish,
    Initialize,
    Read,
    Snapshot,
    Step,
)
from simulator.circuit.gates.gate import Gate, Symbol, channel_gate
from simulator.circuit.gates.rotations import parts_of
from simulator.circuit.masks import WORD_BITS, members
from simulator.circuit.noise.channels import Channel, Depolarizing, PauliMixture
from simulator.circuit.noise.model import ReadoutError
from simulator.circuit.operators.paulis import PauliSum
from simulator.circuit.parities import Parities
from simulator.circuit.predicated import FALSE, TRUE, NoFrame, Parity, Recorded, Recorder
from simulator.circuit.programs import DynamicProgram, Program, StaticProgram

# A frame has a bit for each pair of an operation and a rotation or an outcome.
_MOST_PAIRS = 2e12
# An error in a record of so many bits flips only a few words.
_MOST_PLAIN_OUTPUTS = 1024
SAVES_EARLY = "it saves a result other than one average at its end"


class FrameWriter(Recorder):
    """Fills a `circuit`. The qubits after the program's own serve to draw classical bits.

    Attributes:
        reported: The serials of the outcomes that are results themselves.
        postselects: Whether the program rejects some shots.
        snapshot: The one that was its last step, if any.
    """

    def __init__(self, qubits: int, open_symbols: Container[int] = ()) -> None:
        """Rotations by the `open_symbols` of a static program hold for all values of those."""
        self.circuit = _core.FrameCircuit()
        self.reported: set[int] = set()
        self.postselects = False
        self.snapshot: Snapshot | None = None
        self._spare, self._open_symbols = qubits, open_symbols
        self._gates = self._symbols = 0
        # By kind of gate, its recipe, and a gate that keeps the key's identities alive.
        self._recipes: dict[Hashable, tuple[int, Gate]] = {}
        self._qubit_of: dict[int, int] = {}
        self._outcomes: dict[int, Parity] = {}
        self._as_read: dict[int, Parity] = {}
        self._products: dict[frozenset[Parity], Parity] = {}

    def follow(self, program: Program, row: NDArray[Any], is_eager: bool) -> Recorded:
        """Write a program's steps. See `Record`."""
        if isinstance(program, DynamicProgram) and program.record:
            return program.record(row, self, is_eager)
        cursor = program.cursor(row)
        try:
            while not isinstance(event := cursor.advance(), Finish):
                assert not isinstance(event, Read)
                self.add(event)
        except NoFrame as reason:
            if isinstance(program, StaticProgram) and program.origin_of and reason.gate is not None:
                raise reason.at(program.origin_of(reason.gate)) from None
            raise
        return Recorded(event)

    def add(self, step: Step, condition: Parity = TRUE) -> None:
        if self.snapshot:
            raise NoFrame(SAVES_EARLY)
        if isinstance(step, Apply):
            angles = [] if step.angles is None else step.angles[0].tolist()
            if not all(map(math.isfinite, angles)):
                raise NoFrame("an angle is not a finite number")
            self._apply(step.operation.gates, angles, condition)
        elif isinstance(step, Collapse):
            self._collapse(step)
        elif isinstance(step, Evolve):
            raise NoFrame(f"gate {self._gates + 1:,} is an exact evolution", self._gates)
        elif isinstance(step, Initialize):
            raise NoFrame("it sets amplitudes")
        else:
            self.snapshot = step

    def outcome(self, serial: int, error: ReadoutError | None = None) -> Parity:
        if serial not in self._as_read:
            self._as_read[serial] = self._misread(self._outcomes[serial], error)
        return self._as_read[serial]

    def product(self, left: Parity, right: Parity) -> Parity:
        for own, other in ((left, right), (right, left)):
            if own in (TRUE, FALSE, other):
                return other if own else FALSE
        if (key := frozenset([left, right])) not in self._products:
            self._products[key] = Parity([self.circuit.add_product([*left], [*right])])
        return self._products[key]

    def measure(self, qubit: int) -> Parity:
        self._qubit_of[variable := self.circuit.add_measurement(qubit)] = qubit
        return Parity([variable])

    def set_outputs(self, outputs: Sequence[Parity]) -> Parities | None:
        """Name the bits that shots give. Return what makes those of a plan's, if they differ.

        An error flips a stabiliser in all later rounds, but its change in only one. So a long
        record is planned as each outcome's difference from the last one on its qubit.
        """
        if len(outputs) <= _MOST_PLAIN_OUTPUTS:
            self.circuit.outputs = [[*own] for own in outputs]
            return None
        last, changes, sums = dict[int, int](), list[list[int]](), list[tuple[int, ...]]()
        first_sum = -(-len(outputs) // WORD_BITS) * WORD_BITS
        for place, own in enumerate(outputs):
            qubit = self._qubit_of.get(min(own - TRUE, default=0), -1 - place)
            earlier, last[qubit] = last.get(qubit), place
            changes.append([*own] if earlier is None else [*own ^ outputs[earlier]])
            sums.append((place,) if earlier is None else (place, first_sum + earlier))
        self.circuit.outputs = changes
        return Parities(tuple(sums), (0,) * len(sums))

    def classical_bits(self, end: Recorded) -> list[Parity]:
        """Make the program's final measurements, and return all its classical bits."""
        finish = end.finish
        bits = [TRUE if own else FALSE for own in finish.bits]
        for bit in sorted({*finish.measured, *finish.serials}):
            serial = finish.serials.get(bit, -1 - bit)
            if serial not in self._outcomes:
                qubit = finish.measured.get(bit)
                self._outcomes[serial] = FALSE if qubit is None else self.measure(qubit)
            bits[bit] ^= self.outcome(serial, finish.readout_errors.get(serial))
        return [end.computed.get(place, own) for place, own in enumerate(bits)]

    def observe(self, words: PauliSum) -> None:
        for x, z in zip(words.x, words.z, strict=True):
            letters = [(q, bool(x >> q & 1), bool(z >> q & 1)) for q in members(x | z)]
            self.circuit.add_observable(letters)

    def reduced(self) -> _core.FrameReduction:
        """Carry the Clifford gates of the simplified circuit back to its start."""
        circuit = self.circuit
        if circuit.operations * (nodes := circuit.rotations + circuit.variables) > _MOST_PAIRS:
            raise NoFrame(f"its {nodes:,} rotations and outcomes are too many to plan")
        try:
            return _core.FrameReduction(circuit)
        except ValueError as error:
            raise NoFrame(str(error)) from None

    def _collapse(self, step: Collapse) -> None:
        outcome = self.measure(step.qubit)
        if step.serial is not None:
            self._outcomes[step.serial] = outcome
            self.reported.update([step.serial] * step.is_needed)
        if step.postselect is not None:
            self.circuit.add_check([*outcome ^ (TRUE if step.postselect else FALSE)])
            self.postselects = True
        if step.reset:
            self.circuit.add_feedback([(step.qubit, True, False)], [*outcome])

    def _apply(self, gates: Sequence[Gate], angles: Sequence[float], condition: Parity) -> None:
        values, first = iter(enumerate(angles, self._symbols)), self._gates
        self._symbols += len(angles)
        if condition == TRUE:
            self.circuit.add_gates(self._run(gates, values))
        for is_noise, group in () if condition == TRUE else groupby(gates, _is_noise):
            listed = [*group]
            run = self._run(listed, values)
            for gate in listed * is_noise:
                self._conditional_noise(gate, condition)
            if not is_noise and not self.circuit.add_conditional(run, [*condition]):
                names = ", ".join(dict.fromkeys(gate.name for gate in listed))
                raise NoFrame(f"an outcome decides gates ({names}) that are no Pauli word", first)
        self._gates += len(gates)

    def _run(
        self, gates: Iterable[Gate], values: Any
    ) -> tuple[list[int], list[int], list[float], list[int]]:
        """List some gates as the circuit takes them. `values` yields each symbol and its value."""
        recipes, operands = list[int](), list[int]()
        parameters, symbols = list[float](), list[int]()
        known, open_symbols = self._recipes, self._open_symbols
        for gate in gates:
            name, qubits, params, controls, open_controls, inverse, table, channel, _ = gate
            key: Hashable = name if channel is None else id(channel)
            if controls or open_controls or inverse or table is not None:
                key = key, len(controls), len(open_controls), inverse, id(table)
                qubits += controls + open_controls
            if (recipe := known.get(key)) is None:
                recipe = known[key] = self._recipe(gate, self._gates + len(recipes)), gate
            recipes.append(recipe[0])
            operands += qubits
            for param in params:
                symbol, value = next(values) if isinstance(param, Symbol) else (-1, param)
                parameters.append(value)
                symbols.append(symbol if symbol in open_symbols else -1)
        return recipes, operands, parameters, symbols

    def _recipe(self, gate: Gate, place: int) -> int:
        channel, why = gate.channel, "is noise, but no mixture of Pauli errors"
        if isinstance(channel, Depolarizing):
            return self.circuit.add_channel(channel.qubits, channel.chance, [], [])
        if isinstance(channel, PauliMixture):
            listed = channel.words, channel.chances
            return self.circuit.add_channel(channel.qubits, channel.error_rate, *listed)
        if channel is None:
            if (parts := parts_of(gate)) is not None:
                return self.circuit.add_recipe(len(gate.operands), len(gate.params), parts)
            why = "is not unitary, or too wide to be written as rotations"
        qubits = ", ".join(map(str, gate.operands[:8])) + ", ..." * (len(gate.operands) > 8)
        raise NoFrame(f"gate {place + 1:,} ({gate.name} on {qubits}) {why}", place)

    def _add_own(self, gates: Sequence[Gate]) -> None:
        self.circuit.add_gates(self._run(gates, None))

    def _taken(self, spare: int) -> Parity:
        """Measure a spare qubit, and put it back in |0>."""
        bit = self.measure(spare)
        self.circuit.add_feedback([(spare, True, False)], [*bit])
        return bit

    def _random_bit(self, chance: float) -> Parity:
        if not chance:
            return FALSE
        if chance not in self._recipes:
            recipe = self.circuit.add_channel(1, chance, [1], [chance])
            self._recipes[chance] = recipe, Gate("channel", ())
        self.circuit.add_gates(([self._recipes[chance][0]], [self._spare], [], []))
        return self._taken(self._spare)

    def _misread(self, bit: Parity, error: ReadoutError | None) -> Parity:
        if error is None:
            return bit
        of_zero = self._random_bit(error.of_zero)
        if error.of_zero == error.of_one:
            return bit ^ of_zero
        return bit ^ of_zero ^ self.product(bit, of_zero ^ self._random_bit(error.of_one))

    def _conditional_noise(self, gate: Gate, condition: Parity) -> None:
        """Draw an error on halves of Bell pairs, which show its word, and feed that forward."""
        assert isinstance(gate.channel, Channel)
        halves = range(self._spare, self._spare + 2 * len(gate.qubits), 2)
        pairs = [own for q in halves for own in (Gate("h", (q,)), Gate("cx", (q, q + 1)))]
        self._add_own([*pairs, channel_gate(gate.channel, halves), *pairs[::-1]])
        for qubit, half in zip(gate.qubits, halves, strict=True):
            for is_x in (False, True):
                happens = self.product(condition, self._taken(half + is_x))
                self.circuit.add_feedback([(qubit, is_x, not is_x)], [*happens])


def _is_noise(gate: Gate) -> bool:
    return gate.channel is not None
