"""The channels that a Qiskit circuit holds as instructions."""

from collections.abc import Sequence
from typing import Any

from qiskit.circuit import Gate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Kraus, SuperOp

from simulator.circuit.noise.channels import kraus_channel
from simulator.circuit.noise.model import Placed
from simulator.circuit.source_errors import SourceError, counted
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.noise.aer_errors import read_error


class QiskitChannels:
    """Compiles channels. One that is appended many times is read once."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._known: dict[int, tuple[Any, Sequence[Placed]]] = {}

    def apply(self, operation: Any, qubits: Sequence[int]) -> bool:
        """Compile a channel. Return False for any other operation."""
        error = getattr(operation, "_quantum_error", None)
        if isinstance(operation, Gate) or not (error or operation.name in ("kraus", "superop")):
            return False
        source = error or operation
        if id(source) not in self._known:
            placed = read_error(error.to_dict()).placed if error else _of_matrices(operation)
            self._known[id(source)] = source, placed
        for channel, places in self._known[id(source)][1]:
            self._builder.channel(channel, [qubits[place] for place in places])
        return True


def _of_matrices(operation: Any) -> list[Placed]:
    operators = operation.params
    if operation.name == "superop":
        try:
            operators = Kraus(SuperOp(*operators)).data
        except (QiskitError, TypeError, ValueError):
            operators = None
        if not isinstance(operators, list):
            raise SourceError("this superop is not the matrix of a completely positive map")
    channel = kraus_channel(operators)
    if channel.qubits != operation.num_qubits:
        needed = counted(channel.qubits, "qubit")
        raise SourceError(f"this channel is for {needed}, not {operation.num_qubits}")
    return [Placed(channel, tuple(range(channel.qubits)))]
