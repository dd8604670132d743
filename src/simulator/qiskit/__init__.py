"""Qiskit's back end, primitives and gradient on this simulator, in place of Aer's."""

from simulator.qiskit.backend import SimulatorBackend
from simulator.qiskit.estimator import EstimatorV2
from simulator.qiskit.gradient import AdjointGradient
from simulator.qiskit.sampler import SamplerV2
from simulator.qiskit.save_methods import add_save_methods as _add_save_methods

__all__ = ["AdjointGradient", "EstimatorV2", "SamplerV2", "SimulatorBackend"]

_add_save_methods()
