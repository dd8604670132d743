"""Having Qiskit's other packages take a back end of ours for one of Aer's.

Aer's primitives, and through them the local mode of qiskit-ibm-runtime, replace any other back end
by a new `AerSimulator`, with noise of their own making.
"""

import contextlib
import sys
from importlib.util import find_spec


def register_with_aer(kind: type) -> None:
    """Make a class a virtual subclass of `AerSimulator`, if Aer is in use or may come to be."""
    # The runtime gives no sign before it tests a back end, so with it installed, Aer is imported.
    if "qiskit_aer" in sys.modules or find_spec("qiskit_ibm_runtime"):
        with contextlib.suppress(ImportError):
            from qiskit_aer import AerSimulator

            AerSimulator.register(kind)
