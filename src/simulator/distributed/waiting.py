"""Waiting for other ranks without taking the cores that they need.

MPI's own waits spin, which starves the working ranks when there are more ranks than cores, and
they are deaf to Ctrl-C. So every operation is started without blocking and then polled.
"""

import math
import os
import time
from collections.abc import Callable

# Ranks that work in step meet well within this time, and then never pay for a sleep.
_YIELDING_SECONDS = 2e-3
# After that, a nap is this share of the time waited so far, which bounds the delay that it adds.
_NAP_SHARE = 1 / 32
_LONGEST_NAP_SECONDS = 2e-4


def wait_until(done: Callable[[], object], seconds: float = math.inf) -> bool:
    """Poll until `done()` is true. Returns False if the time runs out first."""
    start = time.monotonic()
    while not done():
        waited = time.monotonic() - start
        if waited > seconds:
            return False
        if waited < _YIELDING_SECONDS:
            os.sched_yield()
        else:
            time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP_SECONDS))
    return True
