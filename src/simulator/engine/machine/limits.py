"""The limits that a caller sets on a run's memory."""

from typing import NamedTuple

import numpy as np

from simulator.engine.machine.sizes import parse_size
from simulator.errors import InputError


class Limits(NamedTuple):
    """Whether states may be kept in host memory, and the most bytes to take on a device."""

    host_memory: bool = False
    gpu_memory: int | None = None

    @staticmethod
    def of(host_memory: object, gpu_memory: str | float | None) -> "Limits":
        """Check and parse the keywords of these names."""
        if not isinstance(host_memory, bool | np.bool_):
            raise InputError(
                f"host_memory must be True or False, not {host_memory!r}. A state takes the host "
                "memory that it needs; only gpu_memory takes a size."
            )
        cap = None if gpu_memory is None else parse_size(gpu_memory, "gpu_memory")
        return Limits(bool(host_memory), cap)
