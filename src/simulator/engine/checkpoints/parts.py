"""Moving amplitudes between a device and files, a few chunks at a time.

A saved state is one flat vector. Each rank writes a part, which has some extents of that vector one
after another, and a CRC-32 for each chunk. A rank that reads takes the extents that it needs from
whichever parts have them.
"""

import os
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simulator.backends.base import Backend, DeviceArray
from simulator.engine.checkpoints.folder import Folder
from simulator.engine.checkpoints.records import Damaged

# With so many chunks under way, the copies, the checksums and the disk work side by side.
_CHUNK_BYTES, _BUFFERS = 16 << 20, 8

# A row for each: its first amplitude in the flat vector, and its length.
Extents = NDArray[np.int64]


class Part(NamedTuple):
    """One file. A `chunk` is so many amplitudes, but for the last."""

    file: str
    extents: Extents
    chunk: int
    checksums: NDArray[np.uint32]

    @property
    def size(self) -> int:
        return int(self.extents[:, 1].sum())


class Streamer:
    """The threads and the host buffers of one rank. Nothing here is collective."""

    def __init__(self, folder: Folder, backend: Backend) -> None:
        self._folder, self._backend, self._item = folder, backend, backend.dtype.itemsize
        self._threads = ThreadPoolExecutor(_BUFFERS)
        self._memory = np.zeros(0, backend.dtype)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._threads.shutdown()

    def write(self, file: str, arrays: Iterable[DeviceArray], extents: Extents, size: int) -> Part:
        """Write flat arrays of one `size`, which is a power of two if there are several."""
        chunk = min(size, _CHUNK_BYTES // self._item)
        buffers, writes = cycle(self._buffers(chunk, int(extents[:, 1].sum()))), list[Future[int]]()
        with ExitStack() as stack:
            target = stack.enter_context((self._folder.path / file).open("xb")).fileno()
            stack.callback(_wait_for, writes)
            for source in (own[at : at + chunk] for own in arrays for at in range(0, size, chunk)):
                if len(writes) >= _BUFFERS:
                    writes[-_BUFFERS].result()
                self._backend.read(source, data := next(buffers)[: len(source)])
                offset = len(writes) * chunk * self._item
                writes.append(self._threads.submit(_write_chunk, target, data, offset))
            checksums = np.array([own.result() for own in writes], np.uint32)
            os.fsync(target)
            _evict(target, 0, 0)
        return Part(file, extents, chunk, checksums)

    def read(self, parts: Sequence[Part], target: DeviceArray, extents: Extents) -> None:
        """Fill a flat array with some extents."""
        wanted = _runs_by_chunk(parts, extents)
        largest = max(part.chunk for part in parts)
        buffers = cycle(self._buffers(largest, largest * len(wanted)))
        reads = deque[tuple[Future[None], NDArray[Any], list[tuple[int, int, int]]]]()

        def upload() -> None:
            reading, data, runs = reads.popleft()
            reading.result()
            for source, place, length in runs:
                self._backend.write(target[place : place + length], data[source : source + length])
            self._backend.synchronize()

        for (number, chunk), runs in sorted(wanted.items()):
            if len(reads) == _BUFFERS:
                upload()
            part = parts[number]
            data = next(buffers)[: min(part.chunk, part.size - chunk * part.chunk)]
            reads.append((self._threads.submit(self._read_chunk, part, chunk, data), data, runs))
        while reads:
            upload()

    def _buffers(self, chunk: int, total: int) -> NDArray[Any]:
        count = max(1, min(_BUFFERS, -(-total // chunk)))
        if count * chunk > len(self._memory):
            self._memory = self._backend.pinned(count * chunk * self._item).view(self._memory.dtype)
        return self._memory[: count * chunk].reshape(count, chunk)

    def _read_chunk(self, part: Part, chunk: int, data: NDArray[Any]) -> None:
        with self._folder.reading(part.file), (self._folder.path / part.file).open("rb") as source:
            source.seek(offset := chunk * part.chunk * self._item)
            if source.readinto(data.view(np.uint8).data) < data.nbytes:
                raise Damaged("ends too early")
            _evict(source.fileno(), offset, data.nbytes)
            if zlib.crc32(data.view(np.uint8).data) != part.checksums[chunk]:
                raise Damaged("does not match its checksum")


def _write_chunk(target: int, data: NDArray[Any], offset: int) -> int:
    rest = whole = data.view(np.uint8).data
    while rest:
        rest = rest[os.pwrite(target, rest, offset + len(whole) - len(rest)) :]
    _evict(target, offset, len(whole))
    return zlib.crc32(whole)


def _evict(file: int, offset: int, size: int) -> None:
    """Send pages on to the disk, so that the page cache does not become a second copy."""
    os.posix_fadvise(file, offset, size, os.POSIX_FADV_DONTNEED)


def _wait_for(writes: Sequence[Future[int]]) -> None:
    for own in writes:
        own.exception()


def _runs_by_chunk(
    parts: Sequence[Part], extents: Extents
) -> dict[tuple[int, int], list[tuple[int, int, int]]]:
    """List for each part and chunk what goes from where in it to where in the target."""
    found = defaultdict[tuple[int, int], list[tuple[int, int, int]]](list)
    for number, offset, place, length in _runs(parts, extents):
        size = parts[number].chunk
        for chunk in range(offset // size, -(-(offset + length) // size)):
            first, end = max(offset, chunk * size), min(offset + length, (chunk + 1) * size)
            found[number, chunk].append((first - chunk * size, place + first - offset, end - first))
    return found


def _runs(parts: Sequence[Part], extents: Extents) -> Iterator[tuple[int, int, int, int]]:
    """Yield a part's number, an offset in it, a place in the target, and a length."""
    table = np.concatenate(
        [
            np.column_stack([own, own[:, 1].cumsum() - own[:, 1], np.full(len(own), number)])
            for number, own in enumerate(part.extents for part in parts)
        ]
    )
    table, place = table[table[:, 0].argsort()], 0
    starts = table[:, 0].copy()
    for first, count in extents.tolist():
        overlapping = table[
            starts.searchsorted(first, "right") - 1 : starts.searchsorted(first + count)
        ]
        for start, length, offset, number in overlapping.tolist():
            low, high = max(first, start), min(first + count, start + length)
            yield number, offset + low - start, place + low - first, high - low
        place += count
