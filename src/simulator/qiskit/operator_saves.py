"""Saves of what a circuit's gates do, which no snapshot of its own state gives."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from simulator.errors import InputError
from simulator.frontends.qiskit.definitions import is_save
from simulator.qiskit.conversions import Task
from simulator.qiskit.options import RunOptions
from simulator.qiskit.save_methods import SaveData, state_save
from simulator.qiskit.stabilizer_saves import tableaus_of
from simulator.qiskit.unitary_saves import with_choi_state

# Aer has only one method for each of these instructions, and so that is its automatic choice.
_IMPLIED_METHODS = {
    "save_clifford": "stabilizer",
    "save_stabilizer": "stabilizer",
    "save_unitary": "unitary",
    "set_density_matrix": "density_matrix",
    "set_stabilizer": "stabilizer",
    "set_unitary": "unitary",
}


class ResolvedTask(NamedTuple):
    """A task as it was `written`, and as one to `run` whose saves all read a state.

    Attributes:
        known: For each row, the data of the saves that were taken out.
    """

    written: Task
    run: Task
    known: Sequence[dict[str, Any]]


def resolve_operator_saves(written: Task, options: RunOptions) -> ResolvedTask:
    task, circuit, names = written, written.circuit, written.circuit.count_ops()
    if (method := options.method) == "automatic" and "save_state" in names:
        method = next((own for name, own in _IMPLIED_METHODS.items() if name in names), method)
    if "save_state" in names and (name := state_save(method)) != "save_statevector":
        circuit = _with_state_saved_as(circuit, name)
        task, names = task._replace(circuit=circuit), circuit.count_ops()
    if "save_unitary" in names and any(is_save(own.operation) for own in circuit.data):
        task = task._replace(circuit=with_choi_state(circuit))
    elif "save_stabilizer" in names or "save_clifford" in names:
        return ResolvedTask(written, *_without_tableaus(task, options.shots, options.is_noisy))
    return ResolvedTask(written, task, [{}] * len(task.values))


def _with_state_saved_as(circuit: Any, name: str) -> Any:
    named = circuit.copy_empty_like()
    for instruction in circuit.data:
        if instruction.name == "save_state" and is_save(save := instruction.operation):
            label = name.removeprefix("save_") if save.label == "_method_" else save.label
            own = SaveData(name, save.num_qubits, label, getattr(save, "_subtype", ""), [])
            rising = sorted(instruction.qubits, key=lambda qubit: circuit.find_bit(qubit).index)
            named.append(own, rising)
        else:
            named.append(instruction, copy=False)
    return named


def _without_tableaus(task: Task, shots: int, is_noisy: bool) -> tuple[Task, list[dict[str, Any]]]:
    circuit = task.circuit
    by_row = [{} if is_noisy else tableaus_of(circuit.assign_parameters(r)) for r in task.values]
    rest, data = circuit.copy_empty_like(), [dict[str, Any]() for _ in by_row]
    labels = [own.label for own in circuit.data if is_save(own.operation)]
    for place, instruction in enumerate(circuit.data):
        operation = instruction.operation
        if all(place in tableaus for tableaus in by_row):
            if labels.count(label := operation.label) > 1 or label in ("counts", "memory"):
                raise InputError(
                    f"the label {label!r} of a save instruction is taken. Give it another."
                )
            for own, tableaus in zip(data, by_row, strict=True):
                own[label] = _in_form(tableaus[place], getattr(operation, "_subtype", ""), shots)
        elif operation.name == "save_clifford" and is_save(operation):
            raise InputError(
                "save_clifford can follow only Clifford gates on its own qubits, with no noise. "
                "After measurements, resets or noise, use save_stabilizer."
            )
        else:
            rest.append(instruction, copy=False)
    return task._replace(circuit=rest), data


def _in_form(value: Any, subtype: str, shots: int) -> Any:
    """Put a value that all shots share, before any has set a bit, in a save's form."""
    value = [value] * shots if subtype.endswith("list") else value
    return {"0x0": value} if subtype.startswith("c_") else value
