"""The channels that Braket's noise pragmas name. Its first qubit is the highest bit of an index."""

import math
from collections.abc import Callable, Sequence

from simulator.circuit.noise import channels
from simulator.circuit.noise.channels import Channel, word_of
from simulator.circuit.source_errors import SourceError, counted


def _paulis(**chances: float) -> Channel:
    qubits = len(next(iter(chances)))
    return channels.pauli_channel(qubits, {word_of(word): p for word, p in chances.items()})


def _damping(gamma: float, ground: float = 1.0) -> Channel:
    return channels.relaxation(gamma, math.sqrt(1 - gamma), 1 - ground)


# The number of arguments, and the channel that they make.
_CHANNELS: dict[str, tuple[int, Callable[..., Channel]]] = {
    "bit_flip": (1, lambda p: _paulis(X=p)),
    "phase_flip": (1, lambda p: _paulis(Z=p)),
    "pauli_channel": (3, lambda x, y, z: _paulis(X=x, Y=y, Z=z)),
    "depolarizing": (1, lambda p: channels.depolarizing(1, p)),
    "two_qubit_depolarizing": (1, lambda p: channels.depolarizing(2, p)),
    "two_qubit_dephasing": (1, lambda p: _paulis(IZ=p / 3, ZI=p / 3, ZZ=p / 3)),
    "amplitude_damping": (1, _damping),
    "generalized_amplitude_damping": (2, _damping),
    "phase_damping": (1, lambda gamma: _paulis(Z=(1 - math.sqrt(1 - gamma)) / 2)),
}


def named_channel(name: str, arguments: Sequence[str]) -> Channel:
    if name not in _CHANNELS:
        raise SourceError(f"Braket has no noise {name}. It has {', '.join(_CHANNELS)} and kraus")
    count, make = _CHANNELS[name]
    if len(arguments) != count:
        raise SourceError(f"{name} takes {counted(count, 'number')}, not {len(arguments)}")
    try:
        numbers = [*map(float, arguments)]
    except ValueError:
        raise SourceError(f"{name} takes plain numbers, such as 0.01") from None
    return make(*map(channels.probability, numbers))
