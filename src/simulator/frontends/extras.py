"""Naming the extra that brings an optional library."""

import contextlib
from collections.abc import Iterator

from simulator.errors import MachineError

_PACKAGES = {"cirq": ("cirq",), "qiskit": ("qiskit",), "stim": ("stim", "sinter")}


@contextlib.contextmanager
def needing(extra: str, purpose: str = "this") -> Iterator[None]:
    """Name the extra if an import in the context fails for want of it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in _PACKAGES[extra]:
            raise
        raise MachineError(
            f"{purpose} needs the package {error.name}. Install the {extra} extra: "
            f"pip install 'statevector-simulator[{extra}]'."
        ) from None
