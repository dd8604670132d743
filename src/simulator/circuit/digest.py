"""A hash of programs, arrays and readouts that is the same in every process."""

import dataclasses
import hashlib
from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from simulator.circuit.gates.gate import Gate, Symbol
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.source_errors import SourceLocation

_PLAIN = (int, float, str, bytes, bool, type(None))
# Arrays are hashed in pieces, since one may be as large as the host allows.
_PIECE = 1 << 20


def digest(*items: Any) -> bytes:
    """Hash what the items hold, apart from where in a file they came from.

    An object that is no container, array, function or dataclass must have a repr that says all.
    """
    return _Hasher().hashed(items)


def lasting_digest(*items: Any) -> bytes:
    """Do `digest` for a checkpoint. It has to give the same in every release, on any machine.

    So it reads no entries that were computed from angles, and no field that has its default.
    """
    return _LastingHasher().hashed(items)


class Digested:
    """Stands for some items, whose `digest` is computed only once."""

    def __init__(self, *items: Any) -> None:
        self.items = items

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return digest(*self.items).hex()


class _Hasher:
    def __init__(self) -> None:
        # An object that occurs many times, such as a gate's definition, is read once.
        self._known: dict[int, tuple[Any, bytes]] = {}

    def hashed(self, item: Any) -> bytes:
        if type(item) in _PLAIN or (type(item) is Gate and item.table is None and not item.channel):
            return repr(item).encode()
        if id(item) not in self._known:
            self._known[id(item)] = item, self._read(item)
        return self._known[id(item)][1]

    def _read(self, item: Any) -> bytes:
        if isinstance(item, np.ndarray) and item.dtype.kind in "biufc":
            return _of_numbers(item)
        parts = self._parts(item)
        if parts is None:
            return repr(item).encode()
        return hashlib.sha256(b",".join(map(self.hashed, parts))).digest()

    def _parts(self, item: Any) -> list[Any] | None:
        return _parts(item)


class _LastingHasher(_Hasher):
    def hashed(self, item: Any) -> bytes:
        if type(item) is not Gate:
            return super().hashed(item)
        name, qubits, params, controls, open_controls, inverse, table, channel, label = item[:9]
        angles = [None if isinstance(own, Symbol) else own for own in params]
        text = repr((name, qubits, angles, controls, open_controls, inverse, label)).encode()
        return (
            text if table is None and channel is None else text + super().hashed((table, channel))
        )

    def _parts(self, item: Any) -> list[Any] | None:
        if isinstance(item, Symbol):
            return []
        if isinstance(item, Digested):
            return [*item.items]
        if isinstance(item, GateSequence):
            return [*item.listing()]
        if dataclasses.is_dataclass(item) and not isinstance(item, SourceLocation):
            fields = [
                (own, getattr(item, own.name)) for own in dataclasses.fields(item) if own.compare
            ]
            changed = [(own.name, value) for own, value in fields if not _is_default(own, value)]
            return [type(item).__name__, *sorted(changed, key=lambda pair: pair[0])]
        return _parts(item)


def _is_default(field: dataclasses.Field[Any], value: Any) -> bool:
    return type(value) is type(field.default) and bool(value == field.default)


def _parts(item: Any) -> list[Any] | None:
    if isinstance(item, SourceLocation):
        return []
    if isinstance(item, tuple | list):
        return [*item]
    if isinstance(item, GateSequence):
        return [item.key]
    if isinstance(item, np.ndarray | np.generic):
        return [item.tolist()]
    if isinstance(item, set | frozenset):
        return sorted(item)
    if isinstance(item, Mapping):
        return [*item.items()]
    if dataclasses.is_dataclass(item):
        fields = [field.name for field in dataclasses.fields(item) if field.compare]
        return [type(item).__name__, *(getattr(item, name) for name in fields)]
    if isinstance(item, partial):
        return [item.func, item.args, item.keywords]
    if hasattr(item, "indptr"):
        return [item.data, item.indices, item.indptr]
    return [item.__qualname__] if hasattr(item, "__qualname__") else None


def _of_numbers(array: np.ndarray[Any, Any]) -> bytes:
    """Hash the values, whatever their type and layout."""
    hashed = hashlib.sha256(repr(array.shape).encode())
    flat = array.reshape(-1)
    for first in range(0, flat.size, _PIECE):
        # Adding zero gives -0.0 the bits of 0.0.
        hashed.update((flat[first : first + _PIECE] + np.complex128(0)).data)
    return hashed.digest()
