"""Basis states as callers name them: by index, by a key of the counts, or by a sample."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.circuit.events import Finish
from simulator.circuit.masks import WORD_BITS, masks_of_rows
from simulator.engine.representations.dense.probabilities import checked_indices
from simulator.errors import InputError


def basis_indices(given: Any, qubits: int, held: Sequence[int], end: Finish) -> NDArray[Any]:
    """The index of each basis state. `end` tells which qubit each classical bit was read from."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(
            "amplitudes are asked for by a list of whole numbers, of keys of the counts, or of "
            f"samples, not by {given!r}."
        )
    listed = given if isinstance(given, np.ndarray) else list(given)
    if not len(listed) or not isinstance(listed[0], str | Sequence | np.ndarray):
        return checked_indices(qubits, listed)
    bits = _bits_of_keys(listed) if isinstance(listed[0], str) else _bits_of_samples(listed)
    if bits.shape[1] == len(end.bits):
        bits = _by_qubit(bits, qubits, held, end)
    elif bits.shape[1] != qubits:
        raise InputError(
            f"an outcome has {bits.shape[1]} bits, but the circuit has {len(end.bits)} classical "
            f"bits and {qubits} qubits."
        )
    if qubits > WORD_BITS:
        return np.array(masks_of_rows(bits), object)
    packed = np.zeros((len(bits), WORD_BITS // 8), np.uint8)
    packed[:, : -(-qubits // 8)] = np.packbits(bits, axis=1, bitorder="little")
    return packed.view("<u8")[:, 0]


def _bits_of_keys(keys: Iterable[Any]) -> NDArray[np.uint8]:
    digits = [str(key).replace(" ", "") for key in keys]
    for key in digits:
        if key.strip("01") or len(key) != len(digits[0]):
            raise InputError(f"keys of the counts are 0s and 1s, all of one length, not {key!r}.")
    table = np.frombuffer("".join(digits).encode(), np.uint8).reshape(len(digits), len(digits[0]))
    return table[:, ::-1] & np.uint8(1)


def _bits_of_samples(samples: Any) -> NDArray[np.uint8]:
    try:
        table = np.asarray(samples)
    except ValueError:
        table = np.zeros(0)
    if table.ndim != 2 or table.dtype.kind not in "biu" or ((table != 0) & (table != 1)).any():
        raise InputError("samples are rows of 0s and 1s, all of one length.")
    return table.astype(np.uint8, copy=False)


def _by_qubit(
    bits: NDArray[np.uint8], qubits: int, held: Sequence[int], end: Finish
) -> NDArray[np.uint8]:
    """Rearrange the columns of classical bits into columns of qubits."""
    columns, measured = list(end.measured), list(end.measured.values())
    if unread := sorted(set(held).difference(measured)):
        raise InputError(
            f"qubit {unread[0]} is not measured at the circuit's end, so an outcome does not name "
            "a basis state. Give indices, in which qubit 0 is the lowest bit."
        )
    by_qubit, bits = np.zeros((len(bits), qubits), np.uint8), bits ^ np.array(end.bits, np.uint8)
    by_qubit[:, measured] = bits[:, columns]
    if len(set(measured)) < len(measured) and (by_qubit[:, measured] != bits[:, columns]).any():
        raise InputError("an outcome has different values in two bits that measure one qubit.")
    return by_qubit
