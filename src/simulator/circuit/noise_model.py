"""The name by which results that version 0.1 pickled refer to their readout errors."""

from simulator.circuit.noise.model import ReadoutError

Misread = ReadoutError
