"""Calling other CUDA libraries on this process's GPU, whatever the caller has made current.

The current device and CuPy's current stream belong to the thread. Ours may be called by a program
that has chosen others, by a worker of JAX's that has chosen none, or by the garbage collector on
any of them. The functions and objects of `_cuda` see to this themselves.
"""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple


class _Calls(NamedTuple):
    """The functions that a scope takes from `_cuda` and CuPy, which a CPU run must not import."""

    enter: Callable[[], None]
    leave: Callable[[], None]
    current_stream: Callable[[], Any]
    default_stream: Any


_calls: _Calls | None = None


def bind_gpu(device: int) -> None:
    """Make this the GPU of the process, for good, and open its context."""
    global _calls
    import cupy

    from simulator import _cuda

    _cuda.open_gpu(device)
    streams = cupy.cuda.get_current_stream, cupy.cuda.Stream.null
    _calls = _Calls(_cuda.enter_scope, _cuda.leave_scope, *streams)


def _unbind() -> None:
    global _calls
    _calls = None


# A fork cannot call CUDA, but may still run on the CPU.
os.register_at_fork(after_in_child=_unbind)


@contextmanager
def gpu_scope() -> Iterator[None]:
    """Make our GPU and its default stream current, and then put back the caller's.

    It also decorates a function, such as a finaliser. It does nothing before `bind_gpu`.
    """
    if _calls is None:
        yield
        return
    _calls.enter()
    try:
        callers = _calls.current_stream()
        if not callers.ptr:
            yield
            return
        # Leaving a `with stream:` would drop a stream that the caller had chosen with `use`.
        _calls.default_stream.use()
        try:
            yield
        finally:
            callers.use()
    finally:
        _calls.leave()


def destroy_with(owner: object, destroy: Callable[[int], None], handle: int) -> None:
    """Destroy a CUDA library's handle when its owner is collected."""
    # Not at exit, where a user's handler may still read a state.
    weakref.finalize(owner, gpu_scope()(destroy), handle).atexit = False
