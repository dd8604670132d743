"""Cirq's families of gates as the engine's rotations, global phase included."""

from collections.abc import Callable
from functools import cache
from math import pi
from typing import Any, NamedTuple

import cirq


class Part(NamedTuple):
    """A gate of the table on some operands, under the first so many of them as `controls`.

    Each of its `angles` is a number or an expression, with a factor.
    """

    name: str
    operands: tuple[int, ...]
    angles: tuple[tuple[Any, float], ...] = ()
    controls: int = 0


def parts_of(gate: Any) -> list[Part] | None:
    """Return the gates that make up one of Cirq's, or None if its family is not known."""
    kind = _family(gate.__class__)
    if kind is None:
        return None
    if kind in _EIGEN_GATES:
        whole, power = _EIGEN_GATES[kind]
        exponent, shift = gate.exponent, gate.global_shift
        phase = [_phase(exponent, shift)] if shift else []
        return [*([whole] if whole and exponent == 1 else power(exponent)), *phase]
    return _OTHERS[kind](gate)


@cache
def _family(kind: type) -> type | None:
    """Return the known family of a class. A user's subclass has none, as its matrix may differ."""
    families = (base for base in kind.__mro__ if base in _EIGEN_GATES or base in _OTHERS)
    return next(families, None) if kind.__module__.startswith("cirq.") else None


def _phase(exponent: Any, share: float, controls: tuple[int, ...] = ()) -> Part:
    return Part("gphase", controls, ((exponent, pi * share),), len(controls))


def _power_of_pauli(name: str, *operands: int, controls: int = 0) -> Callable[[Any], list[Part]]:
    return lambda t: [
        Part(name, operands, ((t, pi),), controls),
        _phase(t, 0.5, operands[:controls]),
    ]


def _power_of_z(qubits: int) -> Callable[[Any], list[Part]]:
    return lambda t: [Part("p", tuple(range(qubits)), ((t, pi),), qubits - 1)]


def _power_of_h(t: Any) -> list[Part]:
    before, after = (Part("ry", (0,), ((sign, pi / 4),)) for sign in (-1, 1))
    return [before, *_power_of_z(1)(t), after]


def _power_of_swap(t: Any) -> list[Part]:
    flip = Part("cx", (1, 0))
    return [flip, *_power_of_pauli("rx", 0, 1, controls=1)(t), flip]


def _exchange(angle: Any, factor: float, phase_exponent: Any = 0) -> Part:
    return Part("xx_plus_yy", (0, 1), ((angle, factor), (phase_exponent, 2 * pi)))


def _phased_x(exponent: Any, axis: Any, shift: float = 0) -> list[Part]:
    return [Part("r", (0,), ((exponent, pi), (axis, pi))), _phase(exponent, 0.5 + shift)]


# For each, the gate that it is with the exponent 1, and its other powers.
_EIGEN_GATES: dict[type, tuple[Part | None, Callable[[Any], list[Part]]]] = {
    cirq.XPowGate: (Part("x", (0,)), _power_of_pauli("rx", 0)),
    cirq.YPowGate: (Part("y", (0,)), _power_of_pauli("ry", 0)),
    cirq.ZPowGate: (Part("z", (0,)), _power_of_z(1)),
    cirq.HPowGate: (Part("h", (0,)), _power_of_h),
    cirq.CXPowGate: (Part("cx", (0, 1)), _power_of_pauli("rx", 0, 1, controls=1)),
    cirq.CZPowGate: (Part("cz", (0, 1)), _power_of_z(2)),
    cirq.CCXPowGate: (Part("ccx", (0, 1, 2)), _power_of_pauli("rx", 0, 1, 2, controls=2)),
    cirq.CCZPowGate: (Part("ccz", (0, 1, 2)), _power_of_z(3)),
    cirq.SwapPowGate: (Part("swap", (0, 1)), _power_of_swap),
    cirq.ISwapPowGate: (Part("iswap", (0, 1)), lambda t: [_exchange(t, -pi)]),
    cirq.XXPowGate: (None, _power_of_pauli("rxx", 0, 1)),
    cirq.YYPowGate: (None, _power_of_pauli("ryy", 0, 1)),
    cirq.ZZPowGate: (None, _power_of_pauli("rzz", 0, 1)),
}
_OTHERS: dict[type, Callable[[Any], list[Part]]] = {
    cirq.Rx: lambda gate: [Part("rx", (0,), ((gate.exponent, pi),))],
    cirq.Ry: lambda gate: [Part("ry", (0,), ((gate.exponent, pi),))],
    cirq.Rz: lambda gate: [Part("rz", (0,), ((gate.exponent, pi),))],
    cirq.CSwapGate: lambda gate: [Part("cswap", (0, 1, 2))],
    cirq.FSimGate: lambda gate: [_exchange(gate.theta, 2), Part("cp", (0, 1), ((gate.phi, -1),))],
    cirq.IdentityGate: lambda gate: [],
    cirq.WaitGate: lambda gate: [],
    cirq.PhasedISwapPowGate: lambda gate: [
        _exchange(gate.exponent, -pi, gate.phase_exponent),
        _phase(gate.exponent, gate.global_shift),
    ],
    cirq.PhasedXPowGate: lambda g: _phased_x(g.exponent, g.phase_exponent, g.global_shift),
    cirq.PhasedXZGate: lambda gate: [
        *_phased_x(gate.x_exponent, gate.axis_phase_exponent),
        *_power_of_z(1)(gate.z_exponent),
    ],
}
