"""The `save_` and `set_` methods of `QuantumCircuit`, for programs that no longer import Aer."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from qiskit.circuit import Instruction, QuantumCircuit
from qiskit.quantum_info import (
    Clifford,
    DensityMatrix,
    Operator,
    Pauli,
    SparsePauliOp,
    StabilizerState,
    Statevector,
)

from simulator.api.observable import Observable
from simulator.errors import InputError


class SaveData(Instruction):
    """A save instruction, with the name, parameters and `_subtype` of Aer's."""

    _directive = True

    def __init__(self, name: str, qubits: int, label: str, subtype: str, params: list[Any]) -> None:
        super().__init__(name, qubits, 0, params, label)
        self._subtype = subtype

    def inverse(self, annotated: bool = False) -> "SaveData":
        return self


class SetState(Instruction):
    """A set instruction, with the name and the parameter of Aer's."""

    _directive = True


def state_save(method: str) -> str:
    """Return the name of the save instruction that `save_state` is under one of Aer's methods."""
    has_its_own = method in ("density_matrix", "stabilizer", "unitary")
    return f"save_{method}" if has_its_own else "save_statevector"


def _append(
    circuit: Any, name: str, qubits: Any, label: str, kind: str, flags: Sequence[bool], params: Any
) -> Any:
    pershot, conditional = flags
    listed = circuit.qubits if qubits is None else circuit._qbit_argument_conversion(qubits)
    subtype = "c_" * conditional + ("list" if pershot else kind)
    return circuit.append(SaveData(name, len(listed), label, subtype, list(params)), listed)


def _of_whole_state(name: str, default: str) -> Any:
    def save(
        circuit: Any, label: str | None = None, pershot: bool = False, conditional: bool = False
    ) -> Any:
        return _append(circuit, name, None, label or default, "single", (pershot, conditional), ())

    return save


def _of_whole_circuit(name: str, default: str) -> Any:
    def save(circuit: Any, label: str = default, pershot: bool = False) -> Any:
        return _append(circuit, name, None, label, "single", (pershot, False), ())

    return save


def _of_qubits(name: str, default: str) -> Any:
    def save(
        circuit: Any,
        qubits: Any = None,
        label: str = default,
        unnormalized: bool = False,
        pershot: bool = False,
        conditional: bool = False,
    ) -> Any:
        kind = "accum" if unnormalized else "average"
        return _append(circuit, name, qubits, label, kind, (pershot, conditional), ())

    return save


def _of_operator(name: str, default: str) -> Any:
    def save(
        circuit: Any,
        operator: Any,
        qubits: Any,
        label: str = default,
        unnormalized: bool = False,
        pershot: bool = False,
        conditional: bool = False,
    ) -> Any:
        is_sparse = isinstance(operator, Pauli | SparsePauliOp)
        op = (
            SparsePauliOp(operator)
            if is_sparse
            else SparsePauliOp.from_operator(Operator(operator))
        )
        Observable(op)
        terms = [(word, (weight.real, 0.0)) for word, weight in op.to_list()]
        if name == "save_expval_var":
            square = op.dot(op).simplify(0, 0)
            terms += [(word, (0.0, weight.real)) for word, weight in square.to_list()]
        kind = "accum" if unnormalized else "average"
        return _append(circuit, name, qubits, label, kind, (pershot, conditional), terms)

    return save


def _indices(states: Sequence[Any]) -> list[int]:
    try:
        return [
            int(s, 16 if s.startswith("0x") else 2) if isinstance(s, str) else s for s in states
        ]
    except ValueError as error:
        raise InputError(f"a basis state is a number, or binary or hex digits: {error}.") from None


def _save_amplitudes(
    circuit: Any,
    params: Sequence[Any],
    label: str = "amplitudes",
    pershot: bool = False,
    conditional: bool = False,
) -> Any:
    flags = pershot, conditional
    return _append(circuit, "save_amplitudes", None, label, "single", flags, _indices(params))


def _save_amplitudes_squared(
    circuit: Any,
    params: Sequence[Any],
    label: str = "amplitudes_squared",
    unnormalized: bool = False,
    pershot: bool = False,
    conditional: bool = False,
) -> Any:
    kind, flags = "accum" if unnormalized else "average", (pershot, conditional)
    return _append(circuit, "save_amplitudes_sq", None, label, kind, flags, _indices(params))


def _setting(name: str, kind: Callable[[Any], Any]) -> Any:
    def set_state(circuit: Any, state: Any) -> Any:
        state, qubits = kind(state), circuit.num_qubits
        if state.num_qubits != qubits:
            raise InputError(
                f"{name} needs a state of all {qubits} qubits of the circuit, not one with the "
                f"dimension {state.dim}."
            )
        if isinstance(state, Statevector) and not state.is_valid():
            raise InputError(f"{name} needs a vector of norm 1, not {np.linalg.norm(state):.9g}.")
        if isinstance(state, Operator) and not state.is_unitary():
            raise InputError(f"{name} needs a unitary matrix, and this one is not.")
        given = state.to_dict() if isinstance(state, Clifford) else state.data
        return circuit.append(SetState(name, qubits, 0, [given]), circuit.qubits)

    return set_state


def _clifford(state: Any) -> Any:
    return state.clifford if isinstance(state, StabilizerState) else Clifford(state)


_METHODS = {
    "save_amplitudes": _save_amplitudes,
    "save_amplitudes_squared": _save_amplitudes_squared,
    "save_clifford": _of_whole_circuit("save_clifford", "clifford"),
    "save_density_matrix": _of_qubits("save_density_matrix", "density_matrix"),
    "save_expectation_value": _of_operator("save_expval", "expectation_value"),
    "save_expectation_value_variance": _of_operator(
        "save_expval_var", "expectation_value_variance"
    ),
    "save_probabilities": _of_qubits("save_probabilities", "probabilities"),
    "save_probabilities_dict": _of_qubits("save_probabilities_dict", "probabilities"),
    "save_stabilizer": _of_whole_state("save_stabilizer", "stabilizer"),
    "save_state": _of_whole_state("save_state", "_method_"),
    "save_statevector": _of_whole_state("save_statevector", "statevector"),
    "save_statevector_dict": _of_whole_state("save_statevector_dict", "statevector"),
    "save_unitary": _of_whole_circuit("save_unitary", "unitary"),
    "set_density_matrix": _setting("set_density_matrix", DensityMatrix),
    "set_stabilizer": _setting("set_stabilizer", _clifford),
    "set_statevector": _setting("set_statevector", Statevector),
    "set_unitary": _setting("set_unitary", Operator),
}


def add_save_methods(kind: type = QuantumCircuit) -> None:
    """Add those that Aer has not added."""
    for name, method in _METHODS.items():
        if not hasattr(kind, name):
            setattr(kind, name, method)
