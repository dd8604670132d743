"""Asking a case through Cirq's simulator, and for gradients through `from_cirq`."""

import math

import cirq
import numpy as np
import sympy

import simulator
from simulator.cirq import Simulator
from tests.differential import asking, by_qasm
from tests.differential.cases import Channel, Gate, Measure, Reset


def _power(kind, shift):
    return lambda angle: kind(exponent=angle / math.pi, global_shift=shift)


_PHASE = _power(cirq.ZPowGate, 0)
_FIXED = {
    "id": cirq.I,
    "x": cirq.X,
    "y": cirq.Y,
    "z": cirq.Z,
    "h": cirq.H,
    "s": cirq.S,
    "t": cirq.T,
}
_FIXED |= {"sx": cirq.X**0.5, "cx": cirq.CX, "cz": cirq.CZ, "swap": cirq.SWAP, "iswap": cirq.ISWAP}
_TURNS = {"rx": cirq.rx, "ry": cirq.ry, "rz": cirq.rz, "p": _PHASE}
_TURNS |= {"rxx": _power(cirq.XXPowGate, -0.5), "rzz": _power(cirq.ZZPowGate, -0.5)}
_CHANNELS = {
    "bit_flip": cirq.bit_flip,
    "phase_flip": cirq.phase_flip,
    "depolarizing": cirq.depolarize,
}
_CHANNELS |= {"amplitude_damping": cirq.amplitude_damp, "phase_damping": cirq.phase_damp}


class _Sum(cirq.ArithmeticGate):
    """Adds its first qubit to its second, as a CX does."""

    def registers(self):
        return [2], [2], 2

    def with_registers(self, *registers):
        raise NotImplementedError

    def apply(self, source, target, even):
        return source, target - source + even


class _Wide(_Sum):
    """Does that on five qubits, which is too wide for a matrix, and leaves the last three alone."""

    def registers(self):
        return [2], [2], 2, [2] * 3

    def apply(self, source, target, even, _):
        return super().apply(source, target, even)


def _is_free(case):
    """Whether the case may take operations that leave it no sector and no frame."""
    return case.has_sector is None and case.has_frame is None


def _addition(case, step):
    """A CX as an arithmetic gate, on further qubits of its cluster if there are enough."""
    cluster = next(own for own in case.clusters if step.qubits[0] in own.qubits)
    others = [qubit for qubit in cluster.qubits if qubit not in step.qubits][:3]
    gate, others = (_Wide(), others) if len(others) == 3 else (_Sum(), [])
    gate = gate.controlled(control_values=[*map(int, step.controls)]) if step.controls else gate
    return gate.on(*map(cirq.LineQubit, [*step.qubits, *others]))


def _measurement(case, step):
    """A readout error is a confusion map, or two that overlap, of which the last one decides."""
    maps = {}
    if case.misread:
        up, down = case.misread
        maps = {(-1,): np.eye(2)[::-1]} if case.variant % 2 and _is_free(case) else {}
        maps[0,] = np.array([[1 - up, up], [down, 1 - down]])
    return cirq.measure(cirq.LineQubit(step.qubit), key=f"c{step.bit}", confusion_map=maps)


def _gates(step, inputs):
    angles = asking.angles_of(step, inputs)
    if step.name == "u":
        gates = [_PHASE(angles[2]), cirq.ry(angles[0]), _PHASE(angles[1])]
    else:
        gates = [_TURNS[step.name](*angles) if angles else _FIXED[step.name]]
    qubits = [*map(cirq.LineQubit, step.qubits)]
    controls, targets = qubits[: len(step.controls)], qubits[len(step.controls) :]
    operations = [gate.on(*targets) for gate in (cirq.inverse(gates) if step.inverse else gates)]
    states = [*map(int, step.controls)]
    return (
        [own.controlled_by(*controls, control_values=states) for own in operations]
        if controls
        else operations
    )


def _operations(case, steps, inputs):
    for step in (own for given in steps for own in asking.with_errors(case, given)):
        is_varied = case.variant % 3 == 0 and _is_free(case)
        if isinstance(step, Gate) and step.name == "cx" and is_varied:
            yield _addition(case, step)
        elif isinstance(step, Gate):
            yield from _gates(step, inputs)
        elif isinstance(step, Channel):
            yield _CHANNELS[step.name](step.chance).on(cirq.LineQubit(step.qubit))
        elif isinstance(step, Measure):
            yield _measurement(case, step)
        elif isinstance(step, Reset) and is_varied:
            yield cirq.StatePreparationChannel(np.array([1j, 0])).on(cirq.LineQubit(step.qubit))
        elif isinstance(step, Reset):
            yield cirq.reset(cirq.LineQubit(step.qubit))
        else:
            condition = sympy.Eq(sympy.Symbol(f"c{step.bit}"), step.value)
            for operation in _operations(case, step.steps, inputs):
                yield operation.with_classical_controls(condition)


def _observable(terms):
    strings = (
        cirq.PauliString(
            {cirq.LineQubit(q): letter for q, letter in word.items()}, coefficient=factor
        )
        for factor, word in terms
    )
    return cirq.PauliSum.from_pauli_strings([*strings])


def answer(case, options):
    names = [f"a{number}" for number in range(case.rows.shape[1])]
    operations = [*_operations(case, case.steps, sympy.symbols(names))]
    start, order = asking.whole_start(case), cirq.LineQubit.range(case.qubits)[::-1]
    if case.question == "gradient":
        return by_qasm.answer_with(simulator.from_cirq(cirq.Circuit(operations)), case, options)
    settings = {name: options[name] for name in options.keys() - {"precision"}}
    dtype = np.complex64 if case.precision == "single" else np.complex128
    own = Simulator(seed=case.seed, dtype=dtype, trajectories=asking.SHOTS, **settings)
    sweep = [dict(zip(names, row, strict=True)) for row in case.rows.tolist()]
    if case.question != "counts":
        observables = [*map(_observable, case.observables)]
        arguments = cirq.Circuit(operations), observables, sweep, order, start, True
        return np.real(own.simulate_expectation_values_sweep(*arguments))
    if start is not None:
        # `run` takes no initial state.
        qubits = map(cirq.LineQubit, reversed(case.clusters[0].qubits))
        operations.insert(0, cirq.StatePreparationChannel(case.start).on(*qubits))
    results = own.run_sweep(cirq.Circuit(operations), sweep, asking.SHOTS)
    keys = [f"c{bit}" for bit in range(case.bits)]
    return np.array(
        [asking.tally(np.hstack([r.measurements[key] for key in keys])) for r in results]
    )
