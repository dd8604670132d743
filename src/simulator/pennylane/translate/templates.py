"""Templates as patterns of native gates, which are worked out once for all their parameters."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Operator

from simulator.caches import cached
from simulator.circuit.gates.gate import Angle
from simulator.circuit.operators.commuting import commuting_groups
from simulator.circuit.operators.suzuki import suzuki_shares
from simulator.pennylane.translate.gate_runs import Form, GateRun, Pattern
from simulator.pennylane.translate.operations import (
    decomposition,
    form_of,
    is_native,
    takes_angles,
    unwrap,
)
from simulator.pennylane.translate.parameters import is_constant
from simulator.pennylane.translate.wiring import Wire

_Word = tuple[tuple[Wire, str], ...]


class _Filled(NamedTuple):
    """A pattern, and an array with its numbers on the last axis."""

    pattern: Pattern
    numbers: Any


def as_gate_run(op: Operator, may_pack: Callable[[Any], bool]) -> GateRun | None:
    """Write a template under any controls and adjoints as one operation, if it has a pattern.

    `may_pack` tells whether an array can stay whole.
    """
    base, controls, inverse = unwrap(op)
    if (rule := _RULES.get(type(base))) is None or (filled := rule(base)) is None:
        return None
    pattern, numbers = filled
    if not pattern.width:
        return None
    is_packed = may_pack(numbers)
    return GateRun(
        *([numbers] if is_packed else _columns(numbers)),
        wires=op.wires,
        pattern=pattern,
        controls=controls,
        inverse=inverse,
        is_packed=is_packed,
    )


def is_template(op: Operator) -> bool:
    """Tell whether the operation is of a class that may have a pattern."""
    return type(unwrap(op)[0]) in _RULES


def _columns(numbers: Any) -> Sequence[Any]:
    if qml.math.get_interface(numbers) == "torch":
        return tuple(numbers.unbind(-1))
    return [numbers[..., column] for column in range(numbers.shape[-1])]


def _plain(value: Any) -> Any:
    """Return a value as a NumPy array, unless a framework traces it."""
    return np.asarray(qml.math.toarray(value)) if is_constant(value) else value


def _holds_objects(value: Any) -> bool:
    """Tell whether a value is a list, or an array of objects, whose entries may be traced."""
    return isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object
    )


class _Outline:
    """A template without its weights' values, which is equal to any other with the same gates."""

    def __init__(self, op: Operator, shape: tuple[int, ...]) -> None:
        self.kind, self.wires, self.options = type(op), op.wires, dict(op.hyperparameters)
        self.shape = shape
        self._key = self.kind, op.wires.labels, shape, *map(_frozen, self.options.values())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Outline) and self._key == other._key

    def gates(self, weights: Any) -> Iterator[Operator]:
        shaped = weights.reshape(self.shape)
        return _native(self.kind.compute_decomposition(shaped, wires=self.wires, **self.options))


def _frozen(option: Any) -> Hashable:
    """Make an option hashable. Raises TypeError if it does not settle the gates."""
    if isinstance(option, list | np.ndarray):
        return tuple(map(_frozen, option.tolist() if isinstance(option, np.ndarray) else option))
    if callable(option) and not getattr(option, "__module__", "").startswith("pennylane.ops."):
        raise TypeError("a gate of the user's own may do anything with its angle")
    hash(option)
    frozen: Hashable = option
    return frozen


def _native(ops: Sequence[Operator]) -> Iterator[Operator]:
    for op in ops:
        yield from [op] if is_native(op) else _native(decomposition(op))


def _indexed(op: Operator) -> _Filled | None:
    """Fill the pattern of a template whose angles are each a multiple of one of its weights."""
    if _holds_objects(op.data[0]):
        return None
    weights, rows = _plain(op.data[0]), () if op.batch_size is None else (op.batch_size,)
    try:
        outline = _Outline(op, tuple(weights.shape[len(rows) :]))
    except TypeError:
        return None
    if (pattern := _indexed_pattern(outline)) is None:
        return None
    return _Filled(pattern, qml.math.reshape(weights, (*rows, pattern.width)))


@cached(size=lambda pattern, *_: pattern.nbytes if pattern else 0, oversized=1)
def _indexed_pattern(outline: _Outline) -> Pattern | None:
    """Decompose with `Angle`s as the weights. They take no arithmetic but a constant factor."""
    width = int(np.prod(outline.shape))
    weights = np.array([*map(Angle, range(width))], object)
    steps: list[tuple[Form, tuple[Angle, ...]]] = []
    try:
        for op in outline.gates(weights):
            angles = tuple(np.asarray(angle).item() for angle in op.data if takes_angles(op))
            if not all(type(angle) is Angle for angle in angles):
                return None
            steps.append((form_of(op), angles))
    except (TypeError, ImportError):
        return None
    return Pattern(steps, width)


def _trotter(op: Operator) -> _Filled | None:
    options = op.hyperparameters
    terms = [term.pauli_rep for term in options["base"].operands]
    if not all(terms):
        return None
    words = tuple(tuple(tuple(word.items()) for word in term) for term in terms)
    pattern = _suzuki_pattern(words, options["order"], options["n"])
    return _evolution(pattern, op.data[-1], [weight for term in terms for weight in term.values()])


def _approximate_evolution(op: Operator) -> _Filled | None:
    options = op.hyperparameters
    terms = {word: weight for word, weight in options["hamiltonian"].pauli_rep.items() if word}
    # It is the first order for the opposite time, with the terms the other way round.
    words = tuple((tuple(word.items()),) for word in reversed(terms))
    pattern = _suzuki_pattern(words, 1, options["n"])
    return _evolution(pattern, -op.data[-1], [*reversed(terms.values())])


def _evolution(pattern: Pattern | None, time: Any, weights: list[Any]) -> _Filled | None:
    """Fill a pattern with the product of the time and each word's weight, if those are real."""
    if pattern is None or _holds_objects(time):
        return None
    if set(map(type, weights)) <= {float, np.float64} or is_constant(*weights):
        vector = np.real_if_close(np.array([*map(complex, weights)]))
    else:
        vector = qml.math.stack(weights)
    time = _plain(time)
    if vector.ndim != 1 or time.ndim > 1:
        return None
    if any("complex" in qml.math.get_dtype_name(factor) for factor in (time, vector)):
        return None
    if isinstance(vector, np.ndarray):
        vector = qml.math.convert_like(vector, time)
    elif isinstance(time, np.ndarray):
        time = qml.math.convert_like(time, vector)
    return _Filled(pattern, qml.math.expand_dims(time, -1) * vector)


@cached(size=lambda pattern, *_: pattern.nbytes if pattern else 0, oversized=1)
def _suzuki_pattern(terms: tuple[tuple[_Word, ...], ...], order: int, steps: int) -> Pattern | None:
    """Return the product formula for exp(iHt), or None if the words of some term do not commute."""
    rotations: list[list[tuple[Form, Angle]]] = []
    width = 0
    for words in terms:
        if any(group[1:] for group in commuting_groups([*map(dict, words)])):
            return None
        rotations.append([(_rotation(word), Angle(width + n)) for n, word in enumerate(words)])
        width += len(words)
    step = [
        (form, (angle * (-2 * share / steps),))
        for term, share in suzuki_shares(len(terms), order)
        for form, angle in rotations[term]
    ]
    return Pattern(step, width, steps)


def _rotation(word: _Word) -> Form:
    wires, letters = (tuple(factor[part] for factor in word) for part in range(2))
    return Form("PauliRot", wires, "".join(map(str, letters)), (), False)


_INDEXED = (
    *(qml.UCCSD, qml.kUpCCGSD, qml.AllSinglesDoubles, qml.GateFabric, qml.ArbitraryUnitary),
    *(qml.StronglyEntanglingLayers, qml.BasicEntanglerLayers, qml.AngleEmbedding),
)

_RULES: dict[type, Callable[[Operator], _Filled | None]] = {
    **dict.fromkeys(_INDEXED, _indexed),
    qml.TrotterProduct: _trotter,
    qml.ApproxTimeEvolution: _approximate_evolution,
}
