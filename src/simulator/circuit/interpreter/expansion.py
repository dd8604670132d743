"""From calls of defined and modified gates to the gates that the planner knows."""

from collections.abc import Sequence
from typing import Any

from simulator.circuit.gates.gate import Gate, moved, undone
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.interpreter.calls import Call, Definition, rows
from simulator.circuit.interpreter.classical import InputExpression, Memory, compute
from simulator.circuit.interpreter.evolutions import Hamiltonians, as_matrix
from simulator.circuit.interpreter.noise import ProgramNoise
from simulator.circuit.interpreter.powers import PERIODS, matrix_of, matrix_power, scaled_angle
from simulator.circuit.limits import MAX_GATES, MAX_POWER_QUBITS
from simulator.circuit.source_errors import SourceError, check_limit

# A whole power up to this repeats the gate, which keeps its structure in sight of the planner.
_MOST_REPEATS = 16
# A matrix power takes about as long as expanding this many gates.
_POWER_WEIGHT = 500

Qubits = tuple[int, ...]


class Expander:
    """Expands calls into gates.

    `weight` grows by what the calls' own weights cannot foresee: the cost of their powers.
    """

    def __init__(self, memory: Memory, weight: int, hamiltonians: Hamiltonians) -> None:
        self._memory, self._hamiltonians = memory, hamiltonians
        self.weight = weight

    def expand(self, call: Call, gates: list[Gate], noise: ProgramNoise | None = None) -> None:
        steps, self._memory.location = self._memory.steps, call.location
        for row in rows(call.operands):
            # Outside a body, an identity takes its errors from an `Idle` instruction.
            if noise and not call.is_idle:
                self._noisy(call._replace(operands=row), noise, (), False, gates)
            else:
                self._call(call, call.params, call.exponents, row, (), (), gates)
        # This arithmetic is part of the calls' weights.
        self._memory.steps = steps

    def _noisy(
        self, call: Call, noise: ProgramNoise, on: Qubits, inverse: bool, gates: list[Gate]
    ) -> None:
        """Add a call on numbers, with its errors. Calls around it may control and invert it."""
        seen, qubits, own = noise.view(call, len(on), inverse), call.operands, list[Gate]()
        closed = call._replace(controls=(True,) * seen.controls + call.controls[seen.controls :])
        exponents = (*call.exponents, *[-1.0] * inverse)
        if seen.is_entered:
            for inner in self._body(call)[:: -1 if len(exponents) % 2 else 1]:
                self._noisy(
                    inner, noise, on + qubits[: seen.controls], len(exponents) % 2 == 1, own
                )
        else:
            self._call(closed, call.params, exponents, qubits, on, (), own)
            own += noise.after_gate(seen.label, on + qubits) if call.gate.size else ()
        flips: list[Gate] = []
        for qubit, state in zip(qubits[: seen.controls], call.controls, strict=False):
            flips += () if state else (Gate("x", (qubit,)), *noise.after_flip(seen, qubit))
        if flips and not any(gate.channel for gate in flips + own):
            return self._call(call, call.params, exponents, qubits, on, (), gates)
        gates += flips + own + flips

    def _body(self, call: Call) -> list[Call]:
        """List the calls in a defined gate, bound to the angles and the targets of a call of it."""
        evaluate, targets = self._memory.evaluate, call.operands[len(call.controls) :]
        return [
            inner._replace(
                params=tuple([evaluate(code, call.params) for code in inner.params]),
                operands=tuple([targets[number] for number in inner.operands]),
                exponents=tuple([evaluate(code, call.params) for code in inner.exponents]),
            )
            for inner in call.gate.body or ()
        ]

    def _call(
        self,
        call: Call,
        params: tuple[Any, ...],
        exponents: Sequence[Any],
        qubits: Qubits,
        on: Qubits,
        off: Qubits,
        gates: list[Gate],
    ) -> None:
        if call.controls:
            controls = list(zip(qubits, call.controls, strict=False))
            on += tuple(qubit for qubit, state in controls if state)
            off += tuple(qubit for qubit, state in controls if not state)
            qubits = qubits[len(controls) :]
        if not exponents:
            self._plain(call.gate, params, qubits, on, off, gates)
            return
        for gate in self._power(call.gate, params, exponents):
            gates.append(moved(gate, qubits, on, off))

    def _plain(
        self,
        gate: Definition,
        params: tuple[Any, ...],
        qubits: Qubits,
        on: Qubits,
        off: Qubits,
        gates: list[Gate],
    ) -> None:
        if gate.body is None:
            gates.append(Gate(gate.name, qubits, params, on, off, False, gate.table))
            return
        evaluate = self._memory.evaluate
        for call in gate.body:
            angles = tuple([evaluate(code, params) for code in call.params])
            exponents = [evaluate(code, params) for code in call.exponents]
            operands = tuple([qubits[number] for number in call.operands])
            self._call(call, angles, exponents, operands, on, off, gates)

    def _power(
        self, gate: Definition, params: tuple[Any, ...], exponents: Sequence[Any]
    ) -> list[Gate]:
        """Return the gate's power, on qubits numbered from 0."""
        gates: list[Gate] = []
        self._plain(gate, params, tuple(range(gate.qubits)), (), (), gates)
        for exponent in exponents:
            if len(gates) == 1 and gates[0].name in PERIODS and exponent != -1:
                gates = [self._scaled(gates[0], exponent)]
            elif gates:
                gates = self._raised(gates, gate.qubits, self._memory.force(exponent))
        return gates

    def _scaled(self, gate: Gate, exponent: Any) -> Gate:
        angle = gate.params[0]
        if gate.inverse:
            angle = self._memory.call(float.__neg__, [angle])
        angle = self._memory.call(scaled_angle, [angle, exponent, PERIODS[gate.name]])
        return gate._replace(params=(angle,), inverse=False)

    def _raised(self, gates: list[Gate], qubits: int, exponent: float) -> list[Gate]:
        times, narrow = int(abs(exponent)), qubits <= MAX_POWER_QUBITS
        if times == abs(exponent):
            symbolic = any(
                type(angle) is InputExpression for gate in gates for angle in gate.params
            )
            if times <= _MOST_REPEATS or symbolic or not narrow:
                self._charge(len(gates) * max(times - 1, 0))
                once = gates if exponent > 0 else undone(gates)
                return once * times
        if not narrow:
            raise SourceError(
                f"a fractional power of a gate on {qubits} qubits passes the limit of "
                f"{MAX_POWER_QUBITS} qubits. Put controls outside the gate, with ctrl @"
            )
        self._charge(_POWER_WEIGHT + 4**qubits + len(gates) * (10 + 4**qubits // 256))
        known = [gate._replace(params=self._memory.read(gate.params)) for gate in gates]
        sums = self._hamiltonians
        known = [as_matrix(gate, sums[gate.name]) if gate.name in sums else gate for gate in known]
        if len(known) == 1:
            return [_raised_in_place(known[0], exponent)]
        table = compute(matrix_power, [matrix_of(known, qubits), exponent])
        return [Gate("matrix", tuple(range(qubits)), table=table)]

    def _charge(self, weight: int) -> None:
        self.weight += weight
        check_limit(self.weight, MAX_GATES, "gates")


def _raised_in_place(gate: Gate, exponent: float) -> Gate:
    """Return the power of one gate, whose controls stay controls."""
    built_in = 0 if gate.table is not None else GATE_TYPES[gate.name].controls
    count = len(gate.qubits)
    alone = gate._replace(qubits=tuple(range(count)), controls=(), open_controls=())
    active = slice((1 << built_in) - 1, None, 1 << built_in)
    table = compute(matrix_power, [matrix_of([alone], count)[active, active], exponent])
    controls = gate.qubits[:built_in] + gate.controls
    if gate.name == "diagonal":
        return gate._replace(table=table.diagonal().copy(), inverse=False)
    return Gate("matrix", gate.qubits[built_in:], (), controls, gate.open_controls, table=table)
