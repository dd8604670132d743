"""How much of the host's own memory this process can take."""

import re
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

_NODES = Path("/sys/devices/system/node")
# What a node has free, and the caches that the kernel would give up.
_AVAILABLE = re.compile(r" (?:MemFree|Active\(file\)|Inactive\(file\)|SReclaimable): +(\d+) kB")


def available_bytes() -> int:
    """Return the bytes that the host's CPUs could take now. Page cache counts as free.

    In NUMA mode a GH200 or a GB200 shows its GPUs' memory to Linux as nodes without CPUs, and
    MemAvailable includes that. So only the nodes that have CPUs are counted.
    """
    available = int(psutil.virtual_memory().available)
    try:
        nodes = [node for node in _NODES.glob("node*") if (node / "cpulist").read_text().strip()]
        sizes = [_AVAILABLE.findall((node / "meminfo").read_text()) for node in nodes]
    except OSError:
        return available
    if not any(sizes):
        return available
    return min(available, sum(int(size) << 10 for own in sizes for size in own))


def left_under_ulimits() -> Iterator[tuple[str, int]]:
    """Yield the name of each limit that is set on this process's memory, and the bytes left."""
    usage = psutil.Process().memory_info()
    for limit, name, used in (
        (resource.RLIMIT_AS, "address-space limit (ulimit -v)", usage.vms),
        (resource.RLIMIT_DATA, "data limit (ulimit -d)", usage.data),
    ):
        ceiling, _ = resource.getrlimit(limit)
        if ceiling != resource.RLIM_INFINITY:
            yield name, ceiling - used
