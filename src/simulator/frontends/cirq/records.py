"""What measurements and channels record under their keys, and the classical bits that hold it."""

from typing import Any, NamedTuple

import cirq
import numpy as np
from numpy.typing import NDArray

from simulator.circuit.interpreter.arithmetic import from_bits
from simulator.circuit.source_errors import SourceError, counted
from simulator.frontends.compiler.builder import Builder
from simulator.frontends.compiler.terms import INT, Term, Type, applied, constant, read


class Record(NamedTuple):
    """One measurement of some `qubits`, or with none the number of a channel's operator.

    Attributes:
        columns: Its places among the circuit's classical bits.
        snapshots: How many of those come before it.
    """

    key: str
    qubits: tuple[Any, ...]
    bits: Term
    columns: range
    snapshots: int

    def digits(self, samples: NDArray[np.uint8]) -> NDArray[np.int64]:
        """Return a row of Cirq's digits for each row of the circuit's classical bits."""
        bits = samples[:, self.columns.start : self.columns.stop].astype(np.int64)
        return bits if self.qubits else bits @ (1 << np.arange(len(self.columns)))[:, None]

    def log(self, shot: NDArray[np.uint8], store: Any) -> None:
        """Add its outcome in one shot to a `ClassicalDataStore`."""
        key, digits = cirq.MeasurementKey.parse_serialized(self.key), self.digits(shot[None])[0]
        if self.qubits:
            store.record_measurement(key, digits.tolist(), self.qubits)
        else:
            store.record_channel_measurement(key, digits.item())


class Records:
    """Gives each record a register. One of a key that repeats is named `key[1]` and so on.

    Attributes:
        read_keys: Those that conditions have read.
        snapshots: How many the circuit has taken so far.
    """

    def __init__(self, builder: Builder, earlier: Any) -> None:
        """`earlier` is a `ClassicalDataStore` of what was recorded before the circuit, or None."""
        self.by_key: dict[str, list[Record]] = {}
        self.read_keys, self.snapshots = set[str](), 0
        self._builder, self._earlier, self._count = builder, earlier, 0

    def new(self, key: str, qubits: tuple[Any, ...], size: int) -> Record:
        """Add a record of so many bits."""
        own = self.by_key.setdefault(key, [])
        if own and len(own[0].qubits) != len(qubits):
            first, second = (
                counted(len(one), "qubit") if one else "a channel"
                for one in (own[0].qubits, qubits)
            )
            raise SourceError(f"the key {key!r} is repeated with {first} and {second}")
        bits = self._builder.scope.new_variable(Type("bit", None, (size,)))
        self._builder.report(f"{key}[{len(own)}]" if own else key, bits.slots)
        own.append(
            Record(key, qubits, bits, range(self._count, self._count + size), self.snapshots)
        )
        self._count += size
        return own[-1]

    def read(self, key: str, index: int) -> Term | None:
        """Return the bits of a key's measurement or the number of its operator, if there is one."""
        known, own = self._known(key), self.by_key.get(key, ())
        if not -(count := len(known) + len(own)) <= index < count:
            return None
        if (index := index % count) < len(known):
            return constant(INT, known[index])
        self.read_keys.add(key)
        record = own[index - len(known)]
        return read(record.bits) if record.qubits else applied(INT, from_bits, read(record.bits))

    def _known(self, key: str) -> Any:
        if self._earlier is None:
            return ()
        parsed = cirq.MeasurementKey.parse_serialized(key)
        return self._earlier.records.get(parsed) or self._earlier.channel_records.get(parsed, ())
