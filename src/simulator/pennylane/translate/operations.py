"""PennyLane's operations as the engine's gates.

An operation is first reduced to its `Form`, which leaves out its angles, so that a training loop
builds its gates once.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, cast

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator
from pennylane.ops import Adjoint, Controlled

from simulator.circuit.gates.gate import Angle, Gate, channel_gate
from simulator.circuit.gates.wide_gates import (
    Conjugation,
    fermionic_double,
    fermionic_single,
    grover,
    pauli_rotation,
    phase,
    projector_phase,
)
from simulator.circuit.mixed_states import MixedState
from simulator.circuit.operators.evolution import DrivenHamiltonian, Evolution, Hamiltonian
from simulator.circuit.operators.matrices import MULTIPLIED_QUBITS, propagator
from simulator.errors import InputError
from simulator.pennylane.translate.channels import channel_of, mixed_state_of
from simulator.pennylane.translate.evolution import PauliEvolution, hamiltonian_of
from simulator.pennylane.translate.gate_runs import Form, GateRun, Pattern
from simulator.pennylane.translate.pulses import PulseTable, is_pulse
from simulator.pennylane.translate.rules import has_parts, parts_of
from simulator.pennylane.translate.tables import (
    diagonal_bytes,
    gate_matrix,
    monomial_bytes,
    monomial_gates,
    table_bytes,
)
from simulator.pennylane.translate.wiring import Wire, Wiring

# Up to this width a fixed operation's matrix is cheaper than its decomposition.
_NARROW_WIRES = 3


_Qubits = tuple[int, ...]

_STANDARD = {
    "PauliX": "x",
    "PauliY": "y",
    "PauliZ": "z",
    "Hadamard": "h",
    "S": "s",
    "T": "t",
    "SX": "sx",
    "RX": "rx",
    "RY": "ry",
    "RZ": "rz",
    "PhaseShift": "p",
    "Rot": "rot",
    "U1": "p",
    "U2": "u2",
    "U3": "u",
    "SWAP": "swap",
    "ISWAP": "iswap",
    "PSWAP": "pswap",
    "ECR": "ecr",
    "IsingXX": "rxx",
    "IsingYY": "ryy",
    "IsingZZ": "rzz",
    "SingleExcitation": "single_excitation",
    "SingleExcitationPlus": "single_excitation_plus",
    "SingleExcitationMinus": "single_excitation_minus",
    "DoubleExcitation": "double_excitation",
    "DoubleExcitationPlus": "double_excitation_plus",
    "DoubleExcitationMinus": "double_excitation_minus",
}


def _flips(qubits: _Qubits, bits: tuple[int, ...]) -> Conjugation:
    return Conjugation([Gate("x", (q,)) for q, bit in zip(qubits, bits, strict=True) if bit])


def _diagonal(qubits: _Qubits, entries: bytes) -> Conjugation:
    table = np.frombuffer(entries, np.complex128)
    return Conjugation([Gate("diagonal", qubits[::-1], table=table)])


def _matrix(qubits: _Qubits, entries: bytes) -> Conjugation:
    table = np.frombuffer(entries, np.complex128).reshape(1 << len(qubits), 1 << len(qubits))
    return Conjugation([Gate("matrix", qubits[::-1], table=table)])


# Operations of one angle. A rule takes the qubits, the angle and the form's detail.
_ROTATIONS: dict[str, Callable[[_Qubits, Angle, Any], Conjugation]] = {
    "GlobalPhase": lambda q, a, _: Conjugation([phase(a * -1)]),
    "CPhaseShift00": lambda q, a, _: Conjugation([phase(a, (), q)]),
    "CPhaseShift01": lambda q, a, _: Conjugation([phase(a, q[1:], q[:1])]),
    "CPhaseShift10": lambda q, a, _: Conjugation([phase(a, q[:1], q[1:])]),
    "IsingXY": lambda q, a, _: Conjugation([Gate("xx_plus_yy", q, (a * -1, 0.0))]),
    "MultiRZ": lambda q, a, _: pauli_rotation(q, a, "Z" * len(q)),
    "PauliRot": pauli_rotation,
    "PCPhase": projector_phase,
    "FermionicSingleExcitation": lambda q, a, _: fermionic_single(q, a),
    "FermionicDoubleExcitation": fermionic_double,
}

# Operations whose parameters, if any, are part of their form.
_FIXED: dict[str, Callable[[_Qubits, Any], Conjugation]] = {
    "Identity": lambda q, _: Conjugation([]),
    "GroverOperator": lambda q, _: grover(q),
    "BasisState": _flips,
    "DiagonalQubitUnitary": _diagonal,
    "QubitUnitary": _matrix,
}

# A sparse matrix with one entry in each row and column, which is no class of PennyLane's.
_MONOMIAL = "monomial"
_CHANNEL = "channel"
_MIXED_STATE = "QubitDensityMatrix"
_RUN = "GateRun"
_EVOLUTION = "PauliEvolution"

NATIVE = (*_STANDARD, *_ROTATIONS, *_FIXED)
DIFFERENTIABLE = frozenset((*_STANDARD, *_ROTATIONS, _RUN, _EVOLUTION))
_KINDS = {getattr(qml, name): name for name in NATIVE} | {GateRun: _RUN, PauliEvolution: _EVOLUTION}


_DETAILS: dict[str, Callable[[Operator], Hashable]] = {
    "PauliRot": lambda op: op.hyperparameters["pauli_word"],
    "PCPhase": lambda op: op.hyperparameters["dimension"][0],
    "FermionicDoubleExcitation": lambda op: len(op.hyperparameters["wires1"]),
    "BasisState": lambda op: tuple(np.asarray(op.data[0]).tolist()),
    "DiagonalQubitUnitary": diagonal_bytes,
    "QubitUnitary": lambda op: table_bytes(op, gate_matrix(op), 2),
}


@cache
def _modifier(kind: type) -> type | None:
    """Which of `Controlled` and `Adjoint` a class is. `isinstance` is too slow for every gate."""
    return next((base for base in (Controlled, Adjoint) if issubclass(kind, base)), None)


def unwrap(op: Operator) -> tuple[Operator, tuple[tuple[Wire, bool], ...], bool]:
    """Strip controls and adjoints. Return the base, the controls, and whether it is inverted."""
    controls: tuple[tuple[Wire, bool], ...] = ()
    inverse = False
    while modifier := _modifier(op.__class__):
        if modifier is Adjoint:
            inverse = not inverse
        else:
            controls += tuple(zip(op.control_wires, map(bool, op.control_values), strict=True))
        op = op.base
    return op, controls, inverse


def base_of(op: Operator) -> Operator:
    """Return the operation under any controls and adjoints."""
    return unwrap(op)[0]


def takes_angles(op: Operator) -> bool:
    """Tell whether an operation is native, with angles that broadcast and have derivatives."""
    return _KINDS.get(type(unwrap(op)[0])) in DIFFERENTIABLE


def is_channel(op: Operator) -> bool:
    """Tell whether an operation leaves a mixed state, as setting a density matrix does too."""
    return _is_channel_kind(op.__class__)


@cache
def _is_channel_kind(kind: type) -> bool:
    return issubclass(kind, Channel | qml.QubitDensityMatrix)


def is_matrix(op: Operator) -> bool:
    return type(unwrap(op)[0]) is qml.QubitUnitary


def is_native(op: Operator) -> bool:
    return type(unwrap(op)[0]) in _KINDS


def is_runnable(op: Operator) -> bool:
    """Tell whether the operation should reach the device as it is, natively or as a matrix."""
    base = unwrap(op)[0]
    if type(base) in _KINDS:
        return True
    if not (base.has_matrix or base.has_sparse_matrix):
        return False
    return (not base.data and len(base.wires) <= _NARROW_WIRES) or not has_parts(base)


def decomposition(op: Operator) -> list[Operator]:
    """Controls and adjoints pass to the parts. PennyLane would decompose the controls as well."""
    base, controls, inverse = unwrap(op)
    if (parts := parts_of(base)) is None:
        return list(op.decomposition())
    if inverse:
        parts = [Adjoint(part) for part in reversed(parts)]
    if controls:
        parts = [Controlled(part, *zip(*controls, strict=True)) for part in parts]
    return parts


def form_of(
    op: Operator, pulses: PulseTable | None = None, earlier: Iterable[Operator] = ()
) -> Form:
    """Return an operation's form. That of a mixed state has the wires of `earlier` ones."""
    if is_channel(op):
        if isinstance(op, qml.QubitDensityMatrix):
            busy = {wire for own in earlier for wire in own.wires}
            used = tuple(wire for wire in op.wires if wire in busy)
            return Form(_MIXED_STATE, op.wires.labels, (mixed_state_of(op), used), (), False)
        return Form(_CHANNEL, op.wires.labels, channel_of(op), (), False)
    if type(op) is GateRun:
        options = op.hyperparameters
        return Form(_RUN, (), options["pattern"], options["controls"], options["inverse"])
    base, controls, inverse = unwrap(op)
    kind = _KINDS.get(type(base), "QubitUnitary")
    if kind in (_EVOLUTION, "QubitUnitary"):
        convert = pulses.hamiltonian_of if pulses and is_pulse(base) else hamiltonian_of
        if hamiltonian := convert(base):
            return Form(kind, base.wires.labels, hamiltonian, controls, inverse)
    if kind == "QubitUnitary" and (columns := monomial_bytes(base)) is not None:
        return Form(_MONOMIAL, base.wires.labels, columns, controls, inverse)
    detail = _DETAILS[kind](base) if kind in _DETAILS else None
    return Form(kind, base.wires.labels, detail, controls, inverse)


def lower(form: Form, wiring: Wiring, angles: tuple[Any, ...]) -> Sequence[Gate | Evolution]:
    """Return the gates of a form. `angles` are numbers or `Angle`s."""
    if form.kind == _RUN:
        return _run_gates(form, wiring, angles)
    qubits = wiring.qubits(form.wires)
    if form.kind == _CHANNEL:
        return [channel_gate(cast(Any, form.detail), qubits[::-1])]
    if form.kind == _MIXED_STATE:
        state, used = cast(tuple[MixedState, tuple[Wire, ...]], form.detail)
        return state.gates(qubits[::-1], wiring.qubits(used))
    ones = tuple(wiring[wire] for wire, value in form.controls if value)
    zeros = tuple(wiring[wire] for wire, value in form.controls if not value)
    if isinstance(driven := form.detail, DrivenHamiltonian) and len(qubits) <= MULTIPLIED_QUBITS:
        table = propagator(driven.parts, driven.exponents, range(len(qubits)))
        return Conjugation([Gate("matrix", qubits, table=table)]).gates(ones, zeros, form.inverse)
    if isinstance(form.detail, Hamiltonian):
        alone = Evolution(form.detail, tuple(range(len(qubits))), angles[0] if angles else 1.0)
        evolution = replace(alone.moved(qubits), controls=ones, open_controls=zeros)
        return [evolution.inverse if form.inverse else evolution]
    if form.kind in _STANDARD:
        operation = Conjugation([Gate(_STANDARD[form.kind], qubits, angles)])
    elif form.kind in _ROTATIONS:
        operation = _ROTATIONS[form.kind](qubits, angles[0], form.detail)
    else:
        rule = monomial_gates if form.kind == _MONOMIAL else _FIXED[form.kind]
        operation = rule(qubits, cast(Any, form.detail))
    return operation.gates(ones, zeros, form.inverse)


def _run_gates(run: Form, wiring: Wiring, numbers: tuple[Any, ...]) -> list[Gate | Evolution]:
    pattern, gates = cast(Pattern, run.detail), list[Gate | Evolution]()
    for form, angles in pattern.steps[:: -1 if run.inverse else 1]:
        own = form._replace(
            controls=run.controls + form.controls, inverse=run.inverse != form.inverse
        )
        gates += lower(own, wiring, tuple(numbers[a.parameter] * a.scale for a in angles))
    return gates * pattern.repeats


def constant_gates(ops: list[Operator], wiring: Wiring) -> list[Gate]:
    """Return the gates of operations that never change, such as an observable's change of basis."""
    gates: list[Gate] = []
    for op in ops:
        if is_runnable(op):
            angles = tuple(map(float, op.data)) if takes_angles(op) else ()
            for gate in lower(form_of(op), wiring, angles):
                if isinstance(gate, Evolution):
                    raise InputError(
                        f"{op.name} is too wide to be an observable's change of basis."
                    )
                gates.append(gate)
        else:
            gates += constant_gates(decomposition(op), wiring)
    return gates
