"""How the benchmarks take and show their times."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from simulator.distributed.world import World


class Timing(NamedTuple):
    """The median of some calls, and the time and the result of the call before them."""

    seconds: float
    first: float
    result: Any


def timed(call: Callable[[], Any], repeats: int, prepare: Callable[[], Any] = dict) -> Timing:
    """Time a first call and then `repeats` more. `prepare` comes before each, and is not timed."""
    seconds, results = [], []
    for _ in range(1 + repeats):
        prepare()
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
        results = results or [result]
        del result
    return Timing(statistics.median(seconds[1:] or seconds), seconds[0], results[0])


def show(line: str) -> None:
    if World.of().rank == 0:
        print(line, flush=True)


def milliseconds(seconds: float) -> str:
    return f"{1e3 * seconds:,.{2 if seconds < 0.01 else 1}f} ms"


def compare(label: str, ours: float, peer: str, theirs: float) -> float:
    """Show two times, and return the speed-up."""
    show(f"{label}: {milliseconds(ours)}; {peer} {milliseconds(theirs)}; {theirs / ours:.2f} times")
    return theirs / ours
