"""A statevector simulator that spreads quantum circuits over GPUs or CPUs with MPI.

`load`, `loads`, `from_qiskit`, `from_cirq` and `from_stim` make a `Circuit`. `run` gives its counts
and final `State`, `sample` the counts for many rows of inputs, and `estimate` the values and
gradients of `Observable`s, with or without `Noise`. `evolve` and `ground_state` work from a
Hamiltonian. Under mpirun, every rank makes the same calls and gets the whole result.
"""

import importlib
from typing import TYPE_CHECKING, Any

from simulator.distributed import failure as _failure
from simulator.errors import InputError, Interrupted, MachineError, OutOfMemoryError, SimulatorError

if TYPE_CHECKING:
    from simulator.api.estimate import estimate
    from simulator.api.noise import Noise
    from simulator.api.observable import Observable
    from simulator.api.physics import evolve, ground_state
    from simulator.api.result import Result
    from simulator.api.run import run, sample
    from simulator.api.state import State
    from simulator.build_facts import __version__ as __version__
    from simulator.circuit.circuit import Circuit
    from simulator.frontends import from_cirq, from_qiskit, from_stim, load, loads

__all__ = [
    "Circuit",
    "InputError",
    "Interrupted",
    "MachineError",
    "Noise",
    "Observable",
    "OutOfMemoryError",
    "Result",
    "SimulatorError",
    "State",
    "estimate",
    "evolve",
    "from_cirq",
    "from_qiskit",
    "from_stim",
    "ground_state",
    "load",
    "loads",
    "run",
    "sample",
]

# A rank can fail before its first collective call, as when it cannot read the circuit.
_failure.guard_job()

# Imported on first use, so that `doctor` can start when the compiled parts cannot.
_HOMES = {
    "__version__": "build_facts",
    "Circuit": "circuit.circuit",
    "Noise": "api.noise",
    "Observable": "api.observable",
    "Result": "api.result",
    "State": "api.state",
    "estimate": "api.estimate",
    "evolve": "api.physics",
    "from_cirq": "frontends",
    "from_qiskit": "frontends",
    "from_stim": "frontends",
    "ground_state": "api.physics",
    "load": "frontends",
    "loads": "frontends",
    "run": "api.run",
    "sample": "api.run",
}


def __getattr__(name: str) -> Any:
    if name in ("_core", "_cuda"):
        # `from simulator import _core` comes here first, so a stale extension is never run.
        return importlib.import_module(f"{__name__}.build_facts").load_extension(name)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
