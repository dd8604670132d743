"""One of Qiskit Aer's quantum errors, from the dictionary that its `to_dict` gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simulator.caches import cached
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.gate import Gate
from simulator.circuit.gates.table import GATE_TYPES
from simulator.circuit.interpreter.powers import matrix_of
from simulator.circuit.noise import channels
from simulator.circuit.noise.model import Placed
from simulator.circuit.source_errors import SourceError, counted
from simulator.frontends.qasm.library import NAMES

_LETTERS = {"id": "I", "x": "X", "y": "Y", "z": "Z"}


class _Step(NamedTuple):
    """An instruction of an error's circuit: a Pauli word, or the bytes of Kraus operators."""

    qubits: tuple[int, ...]
    form: str | bytes


@dataclass(frozen=True)
class QuantumError:
    """Runs one of some `circuits` on `qubits` qubits. Its channel is worked out on first use."""

    qubits: int
    circuits: tuple[tuple[_Step, ...], ...]
    chances: tuple[float, ...]

    @cached_property
    def is_pauli(self) -> bool:
        return all(isinstance(step.form, str) for circuit in self.circuits for step in circuit)

    @cached_property
    def placed(self) -> list[Placed]:
        pairs = [(steps, p) for steps, p in zip(self.circuits, self.chances, strict=True) if p]
        if self.is_pauli:
            by_word: dict[int, float] = {}
            for steps, chance in pairs:
                word = _product_word(steps, self.qubits)
                by_word[word] = by_word.get(word, 0.0) + chance
            clamped = {word: min(1, chance) for word, chance in by_word.items()}
            channel = channels.pauli_channel(self.qubits, clamped)
        else:
            terms = [_product(steps, self.qubits) * math.sqrt(chance) for steps, chance in pairs]
            channel = channels.cheapest_channel(np.concatenate(terms))
        is_nothing = isinstance(channel, channels.PauliChannel) and not channel.error_rate
        return [] if is_nothing else [Placed(channel, tuple(range(self.qubits)))]


@dataclass(frozen=True)
class LindbladError:
    """Applies each of some Pauli words independently, with its chance."""

    qubits: int
    words: tuple[_Step, ...]
    chances: tuple[float, ...]
    is_pauli = True

    @cached_property
    def placed(self) -> list[Placed]:
        return [
            Placed(channels.pauli_channel(len(places), {channels.word_of(str(word)): p}), places)
            for (places, word), p in zip(self.words, self.chances, strict=True)
            if p and places
        ]


AerError = QuantumError | LindbladError


def read_error(entry: Mapping[str, Any]) -> AerError:
    """Check an entry of the type "qerror" or "plerror"."""
    key = "rates" if entry.get("type") == "plerror" else "probabilities"
    given, numbers = listed(entry, "instructions"), listed(entry, key)
    if len(given) != len(numbers) or not all(isinstance(one, list | tuple) for one in given):
        raise SourceError(f'"instructions" must have a list for each of the "{key}"')
    circuits = tuple(tuple(map(_step, circuit)) for circuit in given)
    qubits = 1 + max((q for own in circuits for step in own for q in step.qubits), default=0)
    if key == "rates":
        return LindbladError(qubits, (*map(_generator, circuits),), (*map(_flip_chance, numbers),))
    error = QuantumError(qubits, circuits, distribution(numbers))
    channels.check_width(qubits, error.is_pauli)
    return error


def listed(entry: Any, key: str) -> Sequence[Any]:
    value = entry.get(key) if isinstance(entry, Mapping) else None
    if not isinstance(value, list | tuple | np.ndarray):
        raise SourceError(f'a list is needed under "{key}"')
    return list(value)


def check_keys(entry: Mapping[Any, Any], known: Sequence[str]) -> None:
    """Refuse a key that would be left without effect. An empty one asks for none."""
    for key, value in entry.items():
        if key not in known and not (value is None or (isinstance(value, list) and not value)):
            raise SourceError(f"the key {key!r} is not supported. There are {', '.join(known)}")


def distribution(given: Sequence[Any]) -> tuple[float, ...]:
    """Check that probabilities add up to 1, and normalise them."""
    chances = [*map(channels.probability, given)]
    if abs((total := math.fsum(chances)) - 1) > channels.TOLERANCE:
        raise SourceError(f"the probabilities add up to {total:.9g}, and not to 1")
    return tuple(chance / total for chance in chances)


def qubits_of(given: Any) -> tuple[int, ...]:
    qubits = tuple(given) if isinstance(given, list | tuple | np.ndarray) else ()
    is_valid = all((type(q) is int or isinstance(q, np.integer)) and q >= 0 for q in qubits)
    if not qubits or not is_valid or len(set(qubits)) < len(qubits):
        raise SourceError(f"qubits must be a list of different whole numbers from 0, not {given!r}")
    return tuple(map(int, qubits))


def _generator(circuit: Sequence[_Step]) -> _Step:
    """Check that a circuit is one Pauli word, and drop its identities."""
    if len(circuit) != 1 or not isinstance(word := circuit[0].form, str):
        raise SourceError("a generator must be one Pauli word")
    places = (q for q, letter in zip(circuit[0].qubits, word, strict=True) if letter != "I")
    channels.check_width(len(word.replace("I", "")), is_pauli=True)
    return _Step(tuple(places), word.replace("I", ""))


def _flip_chance(rate: Any) -> float:
    if not isinstance(rate, int | float) or not rate >= 0:
        raise SourceError(f"a rate must be a number, 0 or more, not {rate!r}")
    return -math.expm1(-2 * min(rate, 1e3)) / 2


def _word(label: Any) -> str:
    """Convert a Pauli label of Qiskit's to letters, with the first qubit first and no sign."""
    letters = label.lstrip("+-i") if isinstance(label, str) else ""
    if not letters or letters.strip("IXYZ"):
        raise SourceError(f"{label!r} is not a Pauli label, such as 'XZ'")
    return letters[::-1]


def _step(instruction: Any) -> _Step:
    qubits, name = qubits_of(listed(instruction, "qubits")), str(instruction.get("name"))
    params = listed(instruction, "params") if "params" in instruction else ()
    check_keys(instruction, ("name", "qubits", "params", "label"))
    if name in _LETTERS:
        return _Step(qubits, _LETTERS[name] * len(qubits))
    if name == "pauli":
        word = _word(params[0] if params else None)
        _check_operands(name, len(word), qubits)
        return _Step(qubits, word)
    if name == "reset":
        operators = channels.RESET.operators
    elif name in ("kraus", "unitary"):
        operators = channels.checked_operators(_complex(params))
    else:
        operators = _standard_gate(name, params)[None]
    _check_operands(name, operators.shape[1].bit_length() - 1, qubits)
    return _Step(qubits, operators.tobytes())


def _check_operands(name: str, needed: int, qubits: tuple[int, ...]) -> None:
    if needed != len(qubits):
        raise SourceError(f"this {name} is for {counted(needed, 'qubit')}, not {len(qubits)}")


def _complex(matrices: Sequence[Any]) -> Matrix:
    """Convert matrices to an array. Entries that come from JSON are pairs."""
    try:
        array = np.array(matrices, np.complex128)
    except (TypeError, ValueError, OverflowError):
        raise SourceError("the operators must be matrices of numbers, all of one size") from None
    return array @ [1, 1j] if array.ndim == 4 and array.shape[3] == 2 else array


def _standard_gate(name: str, params: Sequence[Any]) -> Matrix:
    if name not in NAMES:
        raise SourceError(f"an error cannot hold the instruction {name!r}")
    kind = GATE_TYPES[NAMES[name]]
    are_numbers = all(isinstance(angle, int | float) and abs(angle) < 1e300 for angle in params)
    if len(params) != kind.params or not are_numbers:
        raise SourceError(f"{name} takes {counted(kind.params, 'angle')}, not {params!r}")
    gate = Gate(NAMES[name], tuple(range(kind.qubits)), tuple(map(float, params)))
    return matrix_of([gate], kind.qubits)


def _product_word(steps: Sequence[_Step], qubits: int) -> int:
    word = 0
    for places, letters in steps:
        for place, letter in zip(places, letters, strict=True):
            word ^= ((letter in ("X", "Y")) | (letter in ("Y", "Z")) << qubits) << place
    return word


def _product(steps: Sequence[_Step], qubits: int) -> Matrix:
    """Return the Kraus operators of a circuit."""
    size = 1 << qubits
    product = np.eye(size, dtype=np.complex128)[None]
    for step in steps:
        product = (_widened(step, qubits)[:, None] @ product).reshape(-1, size, size)
        if len(product) > size * size:
            _, weights, basis = np.linalg.svd(product.reshape(len(product), -1), False)
            product = (weights[:, None] * basis).reshape(-1, size, size)
    return product


@cached(size=lambda operators, *_: 2 * operators.nbytes)
def _widened(step: _Step, qubits: int) -> Matrix:
    """Extend a step's operators to all qubits of its error."""
    places, form = step
    if isinstance(form, str):
        pairs = zip(form, places, strict=True)
        gates = [[Gate(letter.lower(), (place,)) for letter, place in pairs if letter != "I"]]
    else:
        tables = np.frombuffer(form, np.complex128).reshape(-1, 1 << len(places), 1 << len(places))
        gates = [[Gate("matrix", places, table=table)] for table in tables]
    return np.array([matrix_of(own, qubits) for own in gates])
