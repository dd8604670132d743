"""The limits that a container or a batch system has put on this process."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROC = Path("/proc/self")


@functools.cache
def folders(controller: str, proc: Path = _PROC) -> tuple[Path, ...]:
    """List this process's control groups and their ancestors, whose limits all apply to it."""
    try:
        memberships = [line.split(":", 2) for line in (proc / "cgroup").read_text().splitlines()]
        mounts = [line.split() for line in (proc / "mountinfo").read_text().splitlines()]
    except OSError:
        return ()
    found: list[Path] = []
    for _, controllers, group in memberships:
        for _, _, _, root, mount_point, *_, kind, _, options in mounts:
            if controllers:
                serves = kind == "cgroup" and all(
                    controller in names.split(",") for names in (controllers, options)
                )
            else:
                serves = kind == "cgroup2"
            if serves and PurePosixPath(group).is_relative_to(root):
                inside = PurePosixPath(group).relative_to(root)
                found += (Path(mount_point, path) for path in (inside, *inside.parents))
    return tuple(found)


def cpu_quota(proc: Path = _PROC) -> float:
    """Return the CPU quota of this process's group, in cores."""
    quota = math.inf
    for folder in folders("cpu", proc):
        words = _words(folder, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if words and words[0].isdecimal():
            quota = min(quota, int(words[0]) / int(words[1]))
    return quota


def memory_left(proc: Path = _PROC) -> Iterator[tuple[Path, int]]:
    """Yield each group that has a memory limit, and its free bytes. Page cache counts as free."""
    for folder in folders("memory", proc):
        limit = _words(folder, "memory.max", "memory.limit_in_bytes")
        # Version 1 writes "no limit" as nearly 2 ** 63.
        if not (limit and limit[0].isdecimal() and int(limit[0]) < 1 << 62):
            continue
        used = sum(map(int, _words(folder, "memory.current", "memory.usage_in_bytes")))
        words = _words(folder, "memory.stat")
        statistics = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        cache = sum(
            statistics.get(f"total_{name}", statistics.get(name, 0))
            for name in ("active_file", "inactive_file", "slab_reclaimable")
        )
        yield folder, max(0, int(limit[0]) - used + cache)


def _words(folder: Path, *names: str) -> list[str]:
    """Read the words of the files that exist. Each version of cgroups has its own names."""
    paths = (folder / name for name in names)
    return [word for path in paths if path.exists() for word in path.read_text().split()]
