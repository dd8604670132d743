"""Save instructions as readouts, and their results in the forms that Aer gives them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray
from qiskit import quantum_info
from qiskit.result import ProbDistribution

from simulator.engine.readout.base import ExactReadout
from simulator.engine.readout.exact import (
    Amplitudes,
    BasisProbabilities,
    DensityMatrix,
    Probabilities,
    SubsystemAmplitudes,
)
from simulator.engine.readout.operators import Expectations
from simulator.engine.readout.snapshots import Keep, Saved, Snapshots
from simulator.errors import InputError
from simulator.frontends.observables.libraries import from_words, hermitian
from simulator.frontends.qiskit.save_points import SavePoint, SavePoints
from simulator.qiskit.save_methods import state_save
from simulator.qiskit.stabilizer_saves import stabilizer_state_of
from simulator.qiskit.unitary_saves import SaveChoiState, unitary_of

_KEEP = {"single": Keep.ONE, "list": Keep.ALL, "average": Keep.MEAN, "accum": Keep.MEAN}


class Save(NamedTuple):
    """The save instructions of one point. `convert` turns a result into Qiskit's type.

    Attributes:
        method: What stands for the label "_method_".
    """

    method: str
    kind: str
    is_conditional: bool
    snapshots: Snapshots
    convert: Callable[[NDArray[Any]], Any]

    def by_key(self, found: Sequence[Saved], shots: int) -> dict[int, Any]:
        """Combine all that was saved in so many shots, for each key."""
        if self.kind in ("single", "average") and len({own.key for own in found}) == len(found):
            return {own.key: self._converted(own.value) for own in found}
        by_key: dict[int, list[Saved]] = {}
        for saved in found:
            by_key.setdefault(saved.key, []).append(saved)
        return {key: self._combined(own, shots) for key, own in by_key.items()}

    def _combined(self, found: Sequence[Saved], shots: int) -> Any:
        if self.kind == "list":
            counted = ((self._converted(own.value), round(own.share * shots)) for own in found)
            return [value for value, count in counted for _ in range(count)]
        value, total = found[-1].value, sum(own.share for own in found)
        if self.kind != "single" and found[1:]:
            value = np.average([own.value for own in found], 0, [own.share for own in found])
        return self._converted(value, total * shots if self.kind == "accum" else 1)

    def _converted(self, value: NDArray[Any], scale: float = 1) -> Any:
        if len(value) == 2 and type(self.snapshots.readout) is Expectations:
            mean, square = value
            value = np.array([mean, square - mean**2])
        return self.convert(value if scale == 1 else value * scale)


class _Setting(NamedTuple):
    """What a save depends on besides its instruction. `qubits` are those of the whole circuit."""

    qubits: int
    zero_threshold: float


class Saves:
    """All the save instructions of a circuit. A dictionary lists what passes `zero_threshold`."""

    def __init__(self, saves: SavePoints, qubits: int, method: str, zero_threshold: float) -> None:
        setting = _Setting(qubits, zero_threshold)
        self.points = [_save(n, point, setting, method) for n, point in enumerate(saves.points)]
        self.readouts = [save.snapshots for save in self.points]
        self._labels: dict[str, int] = {}
        for label, point in saves.labels:
            label = self.points[point].method if label == "_method_" else label
            if label in self._labels or label in ("counts", "memory"):
                raise InputError(
                    f"the label {label!r} of a save instruction is taken. Give it another."
                )
            self._labels[label] = point

    def data(self, found: Sequence[Sequence[Saved]], shots: int) -> dict[str, Any]:
        """Return what goes under each label, from the results of the readouts."""
        results = [save.by_key(own, shots) for save, own in zip(self.points, found, strict=True)]
        data = {}
        for key, (label, point) in enumerate(self._labels.items()):
            if self.points[point].is_conditional:
                if results[point]:
                    data[label] = {hex(bits): own for bits, own in sorted(results[point].items())}
            elif key in results[point]:
                data[label] = results[point][key]
        return data


def _save(number: int, point: SavePoint, setting: _Setting, method: str) -> Save:
    name = point.operation.name
    if name == "save_state":
        name, point = state_save(method), point._replace(qubits=tuple(sorted(point.qubits)))
    if name not in _READOUTS:
        raise InputError(f"{name} is not supported. There are {', '.join(SAVE_NAMES)}.")
    readout, convert = _READOUTS[name](point, setting)
    is_pure = isinstance(readout, Amplitudes)
    kind = point.subtype.removeprefix("c_") or "single"
    kind = "average" if kind == "single" and not is_pure else kind
    snapshots = Snapshots(number, readout, _KEEP[kind])
    return Save(name.removeprefix("save_"), kind, point.is_conditional, snapshots, convert)


_Indices = tuple[int, ...] | None
_Reading = tuple[ExactReadout, Callable[[NDArray[Any]], Any]]


def _amplitudes(point: SavePoint, setting: _Setting, indices: _Indices = None) -> ExactReadout:
    """Read amplitudes. As in Aer, the order of the listed qubits makes no difference."""
    if len(point.qubits) == setting.qubits:
        return Amplitudes(indices)
    return SubsystemAmplitudes(indices, qubits=tuple(sorted(point.qubits)))


def _indices(point: SavePoint) -> tuple[int, ...]:
    listed = point.operation.params
    if not all(0 <= index < 1 << len(point.qubits) for index in listed):
        raise InputError(f"a basis state of {point.operation.name} needs more qubits than it has.")
    return tuple(map(int, listed))


def _squared_amplitudes(point: SavePoint, setting: _Setting) -> _Reading:
    qubits = tuple(sorted(point.qubits)) if len(point.qubits) < setting.qubits else None
    return BasisProbabilities(_indices(point), qubits), np.asarray


def _expectations(point: SavePoint, with_square: bool) -> Expectations:
    words, weights = zip(*point.operation.params, strict=True)
    if len(words[0]) != len(point.qubits):
        raise InputError(
            f"the operator of {point.operation.label} is on {len(words[0])} qubits, but it is "
            f"saved on {len(point.qubits)}."
        )
    if not set("".join(words)) <= set("IXYZ"):
        raise InputError(f"the operator of {point.operation.label} is not a sum of Pauli words.")
    factors = [[*zip(point.qubits, word[::-1], strict=True)] for word in words]
    sums = [*zip(*weights, strict=True)][: 1 + with_square]
    read = [hermitian(from_words(zip(factors, own, strict=True))) for own in sums]
    return Expectations.of([own.operator for own in read])


def _listed(values: NDArray[Any], setting: _Setting) -> dict[int, Any]:
    indices = np.flatnonzero(np.abs(values) > setting.zero_threshold)
    return dict(zip(indices.tolist(), values[indices].tolist(), strict=True))


def _unitary(point: SavePoint, setting: _Setting) -> _Reading:
    if not isinstance(point.operation, SaveChoiState):
        return _misplaced(point, setting)
    return _amplitudes(point, setting), unitary_of


def _misplaced(point: SavePoint, _: _Setting) -> NoReturn:
    raise InputError(
        f"{point.operation.name} stands inside a loop, a branch or another instruction, where the "
        "circuit so far is not one operator. Move it to the circuit itself."
    )


_READOUTS: dict[str, Callable[[SavePoint, _Setting], _Reading]] = {
    "save_amplitudes": lambda p, setting: (_amplitudes(p, setting, _indices(p)), np.asarray),
    "save_amplitudes_sq": _squared_amplitudes,
    "save_clifford": _misplaced,
    "save_density_matrix": lambda p, _: (DensityMatrix(p.qubits), quantum_info.DensityMatrix),
    "save_expval": lambda point, _: (_expectations(point, False), lambda own: float(own[0])),
    "save_expval_var": lambda point, _: (_expectations(point, True), np.asarray),
    "save_probabilities": lambda point, _: (Probabilities(point.qubits), np.asarray),
    "save_probabilities_dict": lambda point, setting: (
        Probabilities(point.qubits),
        lambda own: ProbDistribution(_listed(own, setting)),
    ),
    "save_stabilizer": lambda point, setting: (_amplitudes(point, setting), stabilizer_state_of),
    "save_statevector": lambda p, setting: (_amplitudes(p, setting), quantum_info.Statevector),
    "save_statevector_dict": lambda point, setting: (
        _amplitudes(point, setting),
        lambda own: {hex(index): value for index, value in _listed(own, setting).items()},
    ),
    "save_unitary": _unitary,
}
SAVE_NAMES = (*_READOUTS, "save_state")
