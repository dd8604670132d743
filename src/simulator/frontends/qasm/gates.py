"""The names of gates: the file's own, and behind them the library's."""

import contextlib
import difflib
from collections.abc import Callable, Iterator, Sequence

from simulator.circuit.interpreter.calls import Definition
from simulator.circuit.source_errors import SourceError
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import QUBIT, constant
from simulator.frontends.qasm import library
from simulator.frontends.qasm.u_phase import BUILT_IN_U

# Aer does not give these the errors of the gates that they equal.
_OWN_TO_AER = ("u1", "u3", "cu1")


class Gates:
    """Finds gates by name. `known` has the gates that the file has defined or used so far."""

    def __init__(self, builder: Builder, compile_library: Callable[[str], Definition]) -> None:
        self.known: dict[str, Definition] = {}
        self._builder = builder
        self._compile_library = compile_library
        self._own: set[str] = set()
        self._opaque: set[str] = set()

    def __contains__(self, name: str) -> bool:
        return name in self.known or _in_library(name)

    def find(self, name: str) -> Definition:
        if name in self._opaque:
            raise SourceError(f"{name} is opaque: it has no definition to simulate")
        if name not in self.known:
            self.known[name] = self._from_library(name)
        return self.known[name]

    @contextlib.contextmanager
    def define(self, name: str, params: Sequence[str], qubits: Sequence[str]) -> Iterator[None]:
        """Define a gate, whose body is the calls that are made inside the context."""
        self._check_new(name)
        builder = self._builder
        with builder.defining(name, len(params), len(qubits)) as arguments:
            for param, argument in zip(params, arguments, strict=True):
                builder.scope.bind(param, argument)
            for number, qubit in enumerate(qubits):
                builder.scope.bind(qubit, constant(QUBIT, number))
            yield
        self.known[name] = builder.definitions[-1]
        self._own.add(name)

    def declare_opaque(self, name: str, params: int, qubits: int) -> None:
        """Declare a gate with no body. It may be a machine's native gate that the library knows."""
        self._check_new(name)
        original = library.original_name(name)
        gate = self._from_library(original) if _in_library(original) else None
        if gate is None or (gate.params, gate.qubits) != (params, qubits):
            self.known.pop(name, None)
            self._opaque.add(name)
        else:
            self.known[name] = gate
        self._own.add(name)

    def _check_new(self, name: str) -> None:
        if name in self._own:
            raise SourceError(f"the gate {name} is already defined")

    def _from_library(self, name: str) -> Definition:
        if name == "U":
            return BUILT_IN_U
        if name in library.NAMES:
            return Definition.standard(library.NAMES[name], name if name in _OWN_TO_AER else None)
        if name in library.DEFINITIONS:
            return self._compile_library(name)
        names = {known.lower(): known for known in [*library.NAMES, *self.known]}
        close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.8)
        advice = f". The nearest name is {names[close[0]]}" if close else ""
        raise SourceError(f"unknown gate {name}{advice}")


def _in_library(name: str) -> bool:
    return name in library.NAMES or name in library.DEFINITIONS
