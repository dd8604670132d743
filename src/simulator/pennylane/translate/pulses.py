"""PennyLane's `ParametrizedEvolution`, or pulse, as an evolution of the engine."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops import CompositeOp, SymbolicOp
from pennylane.pulse import HardwareHamiltonian, ParametrizedEvolution

from simulator.circuit.operators import observables
from simulator.circuit.operators.evolution import DrivenHamiltonian, Hamiltonian
from simulator.circuit.operators.magnus import magnus_exponents
from simulator.circuit.operators.paulis import PauliSum
from simulator.frontends.observables.from_pennylane import operator_of
from simulator.pennylane.translate.parameters import is_constant

_Function = Callable[[float], Any]

# The error of a pulse in operator norm, and the least that its `atol` or `rtol` can ask for.
_TOLERANCE, _LEAST_TOLERANCE = 1e-10, 1e-14


@contextmanager
def _eagerly() -> Iterator[None]:
    """Have JAX compute with known numbers, even while it traces the caller."""
    jax = sys.modules.get("jax")
    with jax.ensure_compile_time_eval() if jax else nullcontext():
        yield


class PulseTable:
    """Converts each distinct pulse once. It serves one call, since functions may change later."""

    def __init__(self) -> None:
        self._known: dict[Hashable, tuple[Operator, DrivenHamiltonian | None]] = {}

    def hamiltonian_of(self, op: Operator) -> DrivenHamiltonian | None:
        """Return what a pulse evolves by, or None if it needs its matrix."""
        if op.batch_size:
            return None
        arrays = [(a.shape, a.dtype, a.tobytes()) for a in map(_array, (op.t, *op.data))]
        if (key := (id(op.H), op.wires, _tolerance(op), *arrays)) not in self._known:
            # The operation is kept so that no other Hamiltonian takes its identity.
            self._known[key] = op, _driven(op)
        return self._known[key][1]


def is_pulse(op: Operator) -> bool:
    return ParametrizedEvolution in type(op).__mro__


def pulses_in(items: Iterable[Any]) -> Iterator[Operator]:
    """Yield the pulses in some operations, under any modifiers, products and templates."""
    for item in items:
        if not _may_hold_pulses(item.__class__):
            continue
        if isinstance(item, list | tuple):
            yield from pulses_in(item)
        elif is_pulse(item):
            yield item
        elif item.pauli_rep is None:
            is_composite = isinstance(item, CompositeOp)
            yield from pulses_in(item.operands if is_composite else item.hyperparameters.values())


@cache
def _may_hold_pulses(kind: type) -> bool:
    """Tell lists and operations from PennyLane's plain gates and all else, once for each class."""
    if kind.__module__.startswith("pennylane.ops."):
        return issubclass(kind, SymbolicOp | CompositeOp)
    return issubclass(kind, list | tuple | Operator)


def row_of_pulse(op: Operator, row: int) -> Operator:
    """Return the evolution that is one row of a pulse with `return_intermediate`."""
    times = _array(op.t)
    own = times[row:] if op.hyperparameters["complementary"] else times[: row + 1]
    return ParametrizedEvolution(op.H, op.data, own, dense=op.dense, **op.odeint_kwargs)


@_eagerly()
def hidden_tracers(op: Operator) -> str | None:
    """Name what a framework traces in a pulse apart from its parameters, or return None."""
    if op.t is None:
        return None
    if not is_constant(op.t):
        return "times"
    if not is_constant(*op.H.coeffs_fixed, *(value for term in op.H.ops for value in term.data)):
        return "constant coefficients"
    return None if is_constant(*_trial_values(op)) else "values that its functions close over"


@_eagerly()
def hermitian_parts(op: Operator) -> list[PauliSum] | None:
    """Return a pulse's constant part and those that it drives, if all are Hermitian Pauli sums."""
    terms = [operator_of(term, op.wires.index, hermitian=False) for term in op.H.ops]
    if any(term.matrices for term in terms) or any(map(np.iscomplexobj, _trial_values(op))):
        return None
    drift: dict[tuple[int, int], complex] = {}
    for factor, term in zip(op.H.coeffs_fixed, terms, strict=False):
        words = zip(term.paulis.x, term.paulis.z, strict=True)
        for word, weight in zip(words, complex(factor) * term.paulis.coefficients, strict=True):
            drift[word] = drift.get(word, 0) + weight
    constant = PauliSum((x for x, _ in drift), (z for _, z in drift), [*drift.values()])
    driven = [term.paulis for term in terms[len(op.H.coeffs_fixed) :]]
    parts = [*map(Hamiltonian, [constant, *driven])]
    return [part.paulis for part in parts] if all(part.is_hermitian for part in parts) else None


@_eagerly()
def _driven(op: Operator) -> DrivenHamiltonian | None:
    if (parts := hermitian_parts(op)) is None:
        return None
    times = _array(op.t).tolist()
    functions = [function for function, _ in _functions(op, op.data)]
    operators = [*map(observables.Operator, parts)]
    exponents = magnus_exponents(operators, [None, *functions], times, _tolerance(op))
    return DrivenHamiltonian(parts, np.concatenate([np.zeros((0, len(parts))), *exponents]))


def _tolerance(op: Operator) -> float:
    asked = [float(op.odeint_kwargs.get(name) or _TOLERANCE) for name in ("atol", "rtol")]
    return max(min(_TOLERANCE, *asked), _LEAST_TOLERANCE)


def _array(value: Any) -> Any:
    return np.asarray(qml.math.toarray(value))


def _functions(op: Operator, data: Sequence[Any]) -> list[tuple[_Function, Any]]:
    """Return a pulse's coefficients as functions of time, each with a value that shows its type."""
    functions, parameters = op.H.coeffs_parametrized, [*map(_array, data)]
    if isinstance(op.H, HardwareHamiltonian):
        parameters = op.H.reorder_fn(parameters, functions)
    time = np.float64(_array(op.t).mean())
    return [_tried(*pair, time) for pair in zip(functions, parameters, strict=False)]


def _tried(function: Callable[..., Any], parameter: Any, time: Any) -> tuple[_Function, Any]:
    """Bind a function's parameter, and call it once. An error is left to the run.

    A function that uses JAX is compiled, since it will be called thousands of times.
    """
    bound, value, jax = partial(function, parameter), None, sys.modules.get("jax")
    with suppress(Exception):
        value = bound(time)
    if jax and (value is None or isinstance(value, jax.Array)):
        bound = partial(function, jax.tree.map(jax.numpy.asarray, parameter))
        with suppress(Exception):
            value = bound(time)
            jax.eval_shape(bound, time)
            compiled = jax.jit(bound)
            # Unlike a Python float, NumPy's keeps its precision beside float32 parameters.
            return lambda t: compiled(np.float64(t)), value
    return bound, value


def _trial_values(op: Operator) -> list[Any]:
    data = [value if is_constant(value) else np.ones(value.shape) for value in op.data]
    return [value for _, value in _functions(op, data) if value is not None]
