"""Records: trees of numbers, text and arrays as bytes, each with its length and its checksum.

A record is the lengths of a JSON text and of its arrays' bytes, those two, and a CRC-32 of it all.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

_LENGTHS, _CHECKSUM = struct.Struct("<QQ"), struct.Struct("<I")


class Damaged(Exception):
    """Some bytes are not those that were written. The text completes a sentence about a file."""


def packed(tree: Any) -> bytes:
    """Write a record. Tuples come back as lists, and NumPy's scalars as Python's."""
    arrays, size = list[bytes](), 0

    def described(item: Any) -> Any:
        nonlocal size
        if isinstance(item, np.generic):
            return item.item()
        assert item.dtype.kind in "biufc"
        dtype = item.dtype.newbyteorder("<")
        arrays.append(item.astype(dtype, copy=False).tobytes())
        size += item.nbytes
        return {"array": dtype.str, "shape": item.shape, "offset": size - item.nbytes}

    text = json.dumps(tree, default=described, separators=(",", ":")).encode()
    body = b"".join([_LENGTHS.pack(len(text), size), text, *arrays])
    return body + _CHECKSUM.pack(zlib.crc32(body))


def unpacked(data: bytes) -> Iterator[Any]:
    """Read some records in turn. Raises `Damaged`."""
    rest = memoryview(data)
    while rest:
        text_size, size = _LENGTHS.unpack(bytes(rest[: _LENGTHS.size]).ljust(_LENGTHS.size))
        if (end := _LENGTHS.size + text_size + size) + _CHECKSUM.size > len(rest):
            raise Damaged("ends too early")
        if (zlib.crc32(rest[:end]),) != _CHECKSUM.unpack_from(rest, end):
            raise Damaged("does not match its checksum")
        yield _tree(rest[_LENGTHS.size : end - size], rest[end - size : end])
        rest = rest[end + _CHECKSUM.size :]


def _tree(text: memoryview, arrays: memoryview) -> Any:
    def restored(item: dict[str, Any]) -> Any:
        if "array" not in item:
            return item
        shape = item["shape"]
        flat = np.frombuffer(arrays, item["array"], math.prod(shape), item["offset"])
        return flat.reshape(shape).copy()

    return json.loads(bytes(text), object_hook=restored)
