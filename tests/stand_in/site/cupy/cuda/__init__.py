"""CuPy's streams and memory. Each thread has a current stream for each GPU."""

import collections
import threading
import weakref

import stand_in_driver

from cupy.cuda import runtime


class Stream:
    """A stream of the caller's, or with `null` the default one."""

    def __init__(self, null=False, non_blocking=False):
        self.ptr = 0 if null else stand_in_driver.library.stand_in_callers_stream()
        self.device_id = -1 if null else runtime.getDevice()

    def use(self):
        assert self.device_id in (-1, runtime.getDevice()), "the stream is another GPU's"
        _thread.streams[runtime.getDevice()] = self
        return self


Stream.null = Stream(null=True)


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id):
        assert device_id == stand_in_driver.library.stand_in_first_gpu()
        self.ptr, self._owner = ptr, owner


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


class MemoryPool:
    """Hands out blocks that were dropped again, without waiting for the work that uses them."""

    def __init__(self, allocator):
        self._allocator = allocator
        self._dropped = collections.defaultdict(list)

    def malloc(self, size):
        # The real one keeps its blocks by the current GPU and stream.
        stand_in_driver.work("a memory pool", get_current_stream().ptr)
        dropped = self._dropped[size.bit_length()]
        block = dropped.pop() if dropped else self._allocator(1 << size.bit_length())
        loan = UnownedMemory(block.ptr, size, block, stand_in_driver.library.stand_in_first_gpu())
        weakref.finalize(loan, dropped.append, block)
        return MemoryPointer(loan, 0)


class _Thread(threading.local):
    def __init__(self):
        self.streams = collections.defaultdict(lambda: Stream.null)


_thread = _Thread()


def get_current_stream(device_id=-1):
    return _thread.streams[runtime.getDevice() if device_id == -1 else device_id]
