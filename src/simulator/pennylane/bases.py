"""Changes of basis before a measurement."""

from collections.abc import Iterator
from contextlib import contextmanager

from pennylane.measurements import MeasurementProcess

from simulator.circuit.sequence import GateSequence
from simulator.engine.plans.evolve import evolve
from simulator.engine.state.sharded import ShardedState
from simulator.pennylane.operations import constant_gates
from simulator.pennylane.wiring import Wiring


def eigenbasis(measurement: MeasurementProcess, wiring: Wiring) -> GateSequence:
    return GateSequence(constant_gates(measurement.diagonalizing_gates(), wiring))


def measured_bits(measurement: MeasurementProcess, wiring: Wiring) -> tuple[int, ...]:
    """The qubits of a measurement, lowest bit first. One that names no wires takes all."""
    return wiring.index_bits(measurement.wires or wiring.order)


@contextmanager
def rotated(state: ShardedState, gates: GateSequence) -> Iterator[None]:
    """Rotate the state in place and back, which needs no memory for a copy."""
    if len(gates):
        evolve(state, gates)
    yield
    if len(gates):
        evolve(state, gates.inverse)
