"""A Cirq simulator, in place of qsimcirq's."""

from simulator.cirq.simulator import Simulator

__all__ = ["Simulator"]
