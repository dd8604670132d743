"""A final state as Cirq's result, without the two copies that Cirq would make of it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import cirq
from numpy.typing import NDArray


def trial_result(
    resolver: Any, measurements: Mapping[str, Any], vector: NDArray[Any], qubits: Sequence[Any]
) -> Any:
    return _TrialResult(resolver, measurements, _LazyState(vector, qubits))


class _TrialResult(cirq.StateVectorTrialResult):
    @property
    def final_state_vector(self) -> Any:
        return self._final_simulator_state.vector


class _LazyState:
    """Becomes a `StateVectorSimulationState` when more is asked of it than its qubits."""

    def __init__(self, vector: NDArray[Any], qubits: Sequence[Any]) -> None:
        self.vector, self.qubits = vector, tuple(qubits)
        self.qubit_map = {qubit: place for place, qubit in enumerate(qubits)}

    @cached_property
    def _whole(self) -> Any:
        return cirq.StateVectorSimulationState(
            initial_state=self.vector, qubits=self.qubits, dtype=self.vector.dtype.type
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def __getitem__(self, qubit: Any) -> Any:
        return self._whole[qubit]

    def __reduce__(self) -> tuple[type["_LazyState"], tuple[Any, ...]]:
        return _LazyState, (self.vector, self.qubits)

    def __repr__(self) -> str:
        return repr(self._whole)
