"""Save instructions as readouts, and their results in the forms that Aer gives them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from qiskit import quantum_info
from qiskit.result import ProbDistribution

from simulator.api.observable import operators_of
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
from simulator.frontends.qiskit.instructions import SavePoint

# Aer leaves smaller entries out of a dictionary.
_LEAST_LISTED = 1e-10
_KEEP = {"single": Keep.ONE, "list": Keep.ALL, "average": Keep.MEAN, "accum": Keep.MEAN}


class Save(NamedTuple):
    """One save instruction. `convert` turns a result of its readout into Qiskit's type."""

    label: str
    kind: str
    is_conditional: bool
    snapshots: Snapshots
    convert: Callable[[NDArray[Any]], Any]

    def data(self, found: Sequence[Saved], shots: int) -> Any:
        """What goes under its label, from all that was saved in so many shots."""
        by_key: dict[int, list[Saved]] = {}
        for saved in found:
            by_key.setdefault(saved.key, []).append(saved)
        results = {hex(key): self._combined(own, shots) for key, own in sorted(by_key.items())}
        return results if self.is_conditional else results["0x0"]

    def _combined(self, found: Sequence[Saved], shots: int) -> Any:
        if self.kind == "list":
            counted = ((self._converted(own.value), round(own.share * shots)) for own in found)
            return [value for value, count in counted for _ in range(count)]
        value, total = found[-1].value, sum(own.share for own in found)
        if self.kind != "single" and found[1:]:
            value = np.average([own.value for own in found], 0, [own.share for own in found])
        return self._converted(value, total * shots if self.kind == "accum" else 1)

    def _converted(self, value: NDArray[Any], scale: float = 1) -> Any:
        if isinstance(self.snapshots.readout, Expectations) and len(value) == 2:
            mean, square = value
            value = np.array([mean, square - mean**2])
        return self.convert(value if scale == 1 else value * scale)


def saves_of(points: Sequence[SavePoint], qubits: int, method: str) -> list[Save]:
    saves = [_save(number, point, qubits, method) for number, point in enumerate(points)]
    labels = [save.label for save in saves]
    for label in labels:
        if labels.count(label) > 1 or label in ("counts", "memory"):
            raise InputError(
                f"the label {label!r} of a save instruction is taken. Give it another."
            )
    return saves


def _save(number: int, point: SavePoint, qubits: int, method: str) -> Save:
    name, label = point.operation.name, point.operation.label or point.operation.name
    if name not in _READOUTS:
        raise InputError(f"{name} is not supported. There are {', '.join(_READOUTS)}.")
    if name == "save_state" and method == "density_matrix":
        name = "save_density_matrix"
    if label == "_method_":
        label = "density_matrix" if name == "save_density_matrix" else "statevector"
    readout, convert = _READOUTS[name](point, qubits)
    is_pure = isinstance(readout, Amplitudes)
    kind = point.subtype.removeprefix("c_") or "single"
    kind = "average" if kind == "single" and not is_pure else kind
    snapshots = Snapshots(number, readout, _KEEP[kind])
    return Save(label, kind, point.subtype.startswith("c_"), snapshots, convert)


_Reading = tuple[ExactReadout, Callable[[NDArray[Any]], Any]]


def _whole_state(point: SavePoint, qubits: int) -> Amplitudes:
    """As in Aer, the order in which the instruction lists the qubits makes no difference."""
    if len(point.qubits) != qubits:
        raise InputError(
            f"{point.operation.name} is on {len(point.qubits)} qubits, but it must be on all "
            f"{qubits} of the circuit. For some of them, use save_density_matrix."
        )
    return Amplitudes()


def _indices(point: SavePoint, qubits: int) -> tuple[int, ...]:
    """The basis states, whose bits are in the order of the instruction's qubits."""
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
    sums = [
        quantum_info.SparsePauliOp(words, own) for own in np.array(weights).T[: 1 + with_square]
    ]
    placed = [own.apply_layout(list(point.qubits), qubits) for own in sums]
    return Expectations.of(operators_of(placed, qubits, {}))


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
