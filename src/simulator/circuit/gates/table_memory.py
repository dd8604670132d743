"""Whether a gate's dense table fits in the host's memory, judged before it is built."""

from collections.abc import Iterable

from simulator import host_memory

# The copies that exist at once: the library's own, a gate sequence's, and one to hash.
TABLE_COPIES = 3
# SciPy's exponential and fractional power hold their argument, result and five work arrays.
FUNCTION_COPIES = 7

_ENTRY_BYTES = 16
# Smaller needs are not worth the system calls.
_UNCHECKED_BYTES = 16 << 20


def shortage(entries: int, copies: int, limits: Iterable[int] = ()) -> str | None:
    """Describe what copies of a table need and what is free, or return None if they fit.

    `limits` has the bytes left under any limits besides the host's and the process's own.
    """
    needed = entries * copies * _ENTRY_BYTES
    if needed <= _UNCHECKED_BYTES:
        return None
    ulimits = (left for _, left in host_memory.left_under_ulimits())
    free = min([host_memory.available_bytes(), *ulimits, *limits])
    if needed <= free:
        return None
    return f"needs {_size_text(needed)} of host memory, but {_size_text(max(free, 0))} is free"


def _size_text(size: int) -> str:
    return f"2^{size.bit_length() - 1} bytes" if size >> 60 else f"{size / 2**30:,.1f} GiB"
