"""The channels that Braket's noise pragmas name. Its first qubit is the highest bit of an index."""

import math
from collections.abc import Callable
from typing import NamedTuple

from simulator.circuit.noise import channels
from simulator.circuit.noise.channels import Channel, word_of
from simulator.circuit.source_errors import SourceError, counted


def _paulis(**chances: float) -> Channel:
    qubits = len(next(iter(chances)))
    return channels.pauli_channel(qubits, {word_of(word): p for word, p in chances.items()})


def _damping(gamma: float, ground: float = 1.0) -> Channel:
    return channels.relaxation(gamma, math.sqrt(1 - gamma), 1 - ground)


class _Kind(NamedTuple):
    qubits: int
    arguments: int
    make: Callable[..., Channel]


_KINDS = {
    "bit_flip": _Kind(1, 1, lambda p: _paulis(X=p)),
    "phase_flip": _Kind(1, 1, lambda p: _paulis(Z=p)),
    "pauli_channel": _Kind(1, 3, lambda x, y, z: _paulis(X=x, Y=y, Z=z)),
    "depolarizing": _Kind(1, 1, lambda p: channels.depolarizing(1, p)),
    "two_qubit_depolarizing": _Kind(2, 1, lambda p: channels.depolarizing(2, p)),
    "two_qubit_dephasing": _Kind(2, 1, lambda p: _paulis(IZ=p / 3, ZI=p / 3, ZZ=p / 3)),
    "amplitude_damping": _Kind(1, 1, _damping),
    "generalized_amplitude_damping": _Kind(1, 2, _damping),
    "phase_damping": _Kind(1, 1, lambda gamma: _paulis(Z=(1 - math.sqrt(1 - gamma)) / 2)),
}


def checked_width(name: str, arguments: int) -> int:
    """Check a channel's name and the number of its arguments, and return that of its qubits."""
    if name not in _KINDS:
        raise SourceError(f"Braket has no noise {name}. It has {', '.join(_KINDS)} and kraus")
    if arguments != (kind := _KINDS[name]).arguments:
        raise SourceError(f"{name} takes {counted(kind.arguments, 'number')}, not {arguments}")
    return kind.qubits


def named_channel(name: str, *arguments: float) -> Channel:
    what = f"a probability of {name}"
    return _KINDS[name].make(*(channels.probability(own, what) for own in arguments))
