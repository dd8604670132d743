"""PennyLane's channels as the engine's."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from simulator.circuit import channels
from simulator.circuit.channels import Channel
from simulator.circuit.source_errors import SourceError
from simulator.errors import InputError

NAMES = tuple(qml.ops.channel.__all__)


def channel_of(op: Operator) -> Channel:
    """The channel on the operation's wires, last first. Equal ones are usually one object."""
    try:
        if op.name == "PauliError":
            word = op.hyperparameters["operators"]
            return _pauli_error(word[::-1], channels.probability(float(op.data[-1])))
        if op.name in NAMES and op.name != "QubitChannel":
            return _of_numbers(op.compute_kraus_matrices, tuple(map(float, op.data)))
        return _of_operators(_hashable(op.kraus_matrices()))
    except (SourceError, TypeError, ValueError) as error:
        reason = str(error).rstrip(".")
        raise InputError(f"{op.name} on the wires {op.wires.tolist()}: {reason}.") from None


@lru_cache(maxsize=4096)
def _pauli_error(word: str, chance: float) -> Channel:
    return channels.pauli_channel(len(word), {channels.word_of(word): chance})


@lru_cache(maxsize=4096)
def _of_numbers(matrices: Callable[..., object], numbers: tuple[float, ...]) -> Channel:
    with np.errstate(invalid="ignore"):
        return channels.kraus_channel(matrices(*numbers))


def _hashable(matrices: object) -> tuple[bytes, tuple[int, ...]]:
    operators = np.array(matrices, np.complex128)
    return operators.tobytes(), operators.shape


@lru_cache(maxsize=256)
def _of_operators(operators: tuple[bytes, tuple[int, ...]]) -> Channel:
    return channels.kraus_channel(np.frombuffer(operators[0], np.complex128).reshape(operators[1]))
