"""Save instructions as readouts, and their results in the forms that Aer gives them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit import quantum_info
from qiskit.result import ProbDistribution

from simulator.circuit.masks import mask_of, members
from simulator.engine.readout.base import ExactReadout
from simulator.engine.readout.exact import (
    Amplitudes,
    BasisProbabilities,
    DensityMatrix,
    Probabilities,
)
from simulator.engine.readout.operators import Expectations
from simulator.engine.readout.snapshots import Keep, Saved, Snapshots
from simulator.errors import InputError
from simulator.frontends.observables.libraries import from_words, hermitian
from simulator.frontends.qiskit.save_points import SavePoint, SavePoints

# Aer leaves smaller entries out of a dictionary.
_LEAST_LISTED = 1e-10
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


class Saves:
    """All the save instructions of a circuit."""

    def __init__(self, saves: SavePoints, qubits: int, method: str) -> None:
        self.points = [_save(n, point, qubits, method) for n, point in enumerate(saves.points)]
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


def _save(number: int, point: SavePoint, qubits: int, method: str) -> Save:
    name = point.operation.name
    if name not in _READOUTS:
        raise InputError(f"{name} is not supported. There are {', '.join(_READOUTS)}.")
    if name == "save_state" and method == "density_matrix":
        name = "save_density_matrix"
    label = "density_matrix" if name == "save_density_matrix" else "statevector"
    readout, convert = _READOUTS[name](point, qubits)
    is_pure = isinstance(readout, Amplitudes)
    kind = point.subtype.removeprefix("c_") or "single"
    kind = "average" if kind == "single" and not is_pure else kind
    snapshots = Snapshots(number, readout, _KEEP[kind])
    return Save(label, kind, point.is_conditional, snapshots, convert)


_Reading = tuple[ExactReadout, Callable[[NDArray[Any]], Any]]


def _whole_state(point: SavePoint, qubits: int) -> Amplitudes:
    """Read all amplitudes. As in Aer, the order of the listed qubits makes no difference."""
    if len(point.qubits) != qubits:
        raise InputError(
            f"{point.operation.name} is on {len(point.qubits)} qubits, but it must be on all "
            f"{qubits} of the circuit. For some of them, use save_density_matrix."
        )
    return Amplitudes()


def _indices(point: SavePoint, qubits: int) -> tuple[int, ...]:
    """Return the basis states, whose bits are in the order of the instruction's qubits."""
    listed = point.operation.params
    if not all(0 <= index < 1 << len(point.qubits) for index in listed):
        raise InputError(f"a basis state of {point.operation.name} needs more qubits than it has.")
    return tuple(mask_of(point.qubits[bit] for bit in members(int(index))) for index in listed)


def _expectations(point: SavePoint, qubits: int, with_square: bool) -> Expectations:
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


def _listed(values: NDArray[Any]) -> dict[int, Any]:
    indices = np.flatnonzero(np.abs(values) > _LEAST_LISTED)
    return dict(zip(indices.tolist(), values[indices].tolist(), strict=True))


def _statevector(point: SavePoint, qubits: int) -> _Reading:
    return _whole_state(point, qubits), quantum_info.Statevector


_READOUTS: dict[str, Callable[[SavePoint, int], _Reading]] = {
    "save_amplitudes": lambda point, qubits: (Amplitudes(_indices(point, qubits)), np.asarray),
    "save_amplitudes_sq": lambda point, n: (BasisProbabilities(_indices(point, n)), np.asarray),
    "save_density_matrix": lambda p, _: (DensityMatrix(p.qubits), quantum_info.DensityMatrix),
    "save_expval": lambda point, n: (_expectations(point, n, False), lambda own: float(own[0])),
    "save_expval_var": lambda point, n: (_expectations(point, n, True), np.asarray),
    "save_probabilities": lambda point, _: (Probabilities(point.qubits), np.asarray),
    "save_probabilities_dict": lambda point, _: (
        Probabilities(point.qubits),
        lambda own: ProbDistribution(_listed(own)),
    ),
    "save_state": _statevector,
    "save_statevector": _statevector,
    "save_statevector_dict": lambda point, qubits: (
        _whole_state(point, qubits),
        lambda own: {hex(index): value for index, value in _listed(own).items()},
    ),
}
SAVE_NAMES = tuple(_READOUTS)
