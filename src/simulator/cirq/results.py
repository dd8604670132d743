"""States as Cirq's results and steps, without the copies that Cirq would make of them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cirq
import numpy as np
from numpy.typing import NDArray


class TrialResult(cirq.StateVectorTrialResult):
    @property
    def final_state_vector(self) -> Any:
        return self._final_simulator_state.vector


class Step(cirq.SparseSimulatorStep):
    """The state after a moment. Samples with no seed come from `prng`, which all ranks share."""

    def __init__(self, state: "LazyState", prng: np.random.RandomState) -> None:
        super().__init__(state, state.vector.dtype.type)
        self._prng = prng

    def state_vector(self, copy: bool = False) -> Any:
        vector = self._sim_state.vector
        return vector.copy() if copy else vector

    def sample(self, qubits: Sequence[Any], repetitions: int = 1, seed: Any = None) -> Any:
        axes, prng = (
            [self.qubit_map[qubit] for qubit in qubits],
            self._prng if seed is None else seed,
        )
        return cirq.sample_state_vector(
            self.state_vector(), axes, repetitions=repetitions, seed=prng
        )

    def sample_measurement_ops(
        self, measurement_ops: Any, repetitions: int = 1, seed: Any = None, **keywords: Any
    ) -> Any:
        prng = self._prng if seed is None else seed
        return super().sample_measurement_ops(measurement_ops, repetitions, prng, **keywords)


class LazyState:
    """Becomes a `StateVectorSimulationState` when more is asked of it than its qubits and keys."""

    def __init__(
        self, vector: NDArray[Any], qubits: Sequence[Any], classical_data: Any = None
    ) -> None:
        self.vector, self.qubits, self.classical_data = vector, tuple(qubits), classical_data
        self.qubit_map = {qubit: place for place, qubit in enumerate(qubits)}

    @property
    def log_of_measurement_results(self) -> dict[str, list[int]]:
        keys = self.classical_data.keys()
        return {str(key): [*self.classical_data.get_digits(key)] for key in keys}

    @cached_property
    def _whole(self) -> Any:
        return cirq.StateVectorSimulationState(
            initial_state=self.vector,
            qubits=self.qubits,
            dtype=self.vector.dtype.type,
            classical_data=self.classical_data,
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self._whole, name)

    def __getitem__(self, qubit: Any) -> Any:
        return self._whole[qubit]

    def __reduce__(self) -> tuple[type["LazyState"], tuple[Any, ...]]:
        return LazyState, (self.vector, self.qubits, self.classical_data)

    def __repr__(self) -> str:
        return repr(self._whole)
