"""The PennyLane device `simulator.qubit`."""

from simulator.pennylane.device import SimulatorQubit

__all__ = ["SimulatorQubit"]
