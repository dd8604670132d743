"""Keeping a final state between a forward run and its gradient."""

from collections.abc import Hashable
from typing import cast

from simulator.circuit.digest import digest
from simulator.circuit.programs import StaticProgram
from simulator.engine.machine.machine import Machine
from simulator.engine.representations.base import Storage
from simulator.engine.schedule import Batch


class KeptState:
    """The final state of the last batch, for a gradient that may follow. It is never pickled."""

    def __init__(self) -> None:
        self._states: dict[Hashable, Storage] = {}

    def __reduce__(self) -> tuple[type["KeptState"], tuple[()]]:
        return KeptState, ()

    def put(self, batch: Batch, state: Storage) -> None:
        self._states = {self._key(batch, state.machine): state}

    def take(self, batch: Batch, machine: Machine) -> Storage | None:
        """Return the state in which the batch ends, if it is the one here. Any other is freed."""
        states, self._states = self._states, {}
        return states.get(self._key(batch, machine)) if states else None

    def clear(self) -> None:
        self._states = {}

    @staticmethod
    def _key(batch: Batch, machine: Machine) -> Hashable:
        program, angles = cast(StaticProgram, batch.choice.cone.program), batch.rows.parameters
        code = program.prepared, *(operation.key for operation in program.operations)
        start = digest(batch.initial) if batch.job.initial else None
        return (
            machine,
            code,
            angles.tobytes(),
            start,
            batch.shape[:-1],
            batch.choice.representation_name,
        )
