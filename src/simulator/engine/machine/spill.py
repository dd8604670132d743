"""How a rank keeps amplitudes that do not fit its device: as several shards, made of pages.

A page is kept in the device's memory if there is room, and otherwise in the host's. To be worked
on, a shard's pages are copied into a slot on the device.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from simulator.engine.machine.budget import MIN_LOCAL_BITS, MemoryRequest, size_text
from simulator.errors import OutOfMemoryError

# A shard has at least 2 ** this many pages, so that the next can follow closely on its way out.
_LEAST_PAGE_COUNT_BITS = 4
# The number of pages is the square of the number of shards, and is at most a million.
_MOST_HOST_BITS = 10
# The stages of a deep circuit grow in number about as the host bits plus this do.
_STAGE_OFFSET = 3
# What a stage adds on the device takes about as long as copying this share of the state.
_DEVICE_SHARE = 1 / 8
# Queueing a page's copy takes about as long as copying this many bytes.
_PAGE_COST = 1 << 18
HINT = "Or keep the rest in host memory, with --host-memory or host_memory=True."


class Room(NamedTuple):
    """The bytes that each rank may take on its device and its host, with descriptions for errors.

    `open_slots` has the number of slots of each shape that are there already.
    """

    device: int
    device_supply: str
    host: float = math.inf
    host_supply: str = ""
    open_slots: Mapping[tuple[int, int], int] = {}


class Spill(NamedTuple):
    """The memory of a request on one rank: 2 ** `host_bits` shards, and `slots` to work on them.

    The first `resident` of the frames that hold the pages are on the device.
    """

    request: MemoryRequest
    host_bits: int
    slots: int
    resident: int = 0

    @property
    def local_bits(self) -> int:
        return self.request.qubits - self.request.rank_bits - self.host_bits

    @property
    def slot_shape(self) -> tuple[int, int]:
        return self.request.batch, 1 << self.local_bits

    @property
    def page_bits(self) -> int:
        """The index bits within a page. There are enough above them to trade for all host bits."""
        return max(0, self.local_bits - max(self.host_bits, _LEAST_PAGE_COUNT_BITS))

    @property
    def page_bytes(self) -> int:
        return self.request.dtype.itemsize << self.page_bits

    @property
    def pages(self) -> int:
        return self.request.shard_bytes // self.page_bytes

    @property
    def host_bytes(self) -> int:
        """What one of the request's copies holds in host memory."""
        return (self.pages - self.resident) * self.page_bytes

    @property
    def device_bytes(self) -> int:
        """A bound on what all its copies take on the device, with their slots and buffers."""
        return self._slots.peak_bytes + self.request.copies * self.resident * self.page_bytes

    @property
    def cost(self) -> float:
        """A measure of the time that a deep circuit takes, for comparing ways to spill."""
        stage = self.host_bytes + _DEVICE_SHARE * self.request.shard_bytes + self.pages * _PAGE_COST
        return (self.host_bits + _STAGE_OFFSET) * stage

    def within(self, room: Room) -> "Spill | None":
        """Add as many resident pages as fit on the device. None if even the slots do not fit."""
        if slots := room.open_slots.get(self.slot_shape):
            spill = self._replace(slots=slots)
            left = max(0, room.device - spill._slots.peak_bytes + slots * spill._slots.shard_bytes)
        else:
            spill, left = self, room.device - self._slots.peak_bytes
        resident = min(self.pages, left // self.request.copies // self.page_bytes)
        return spill._replace(resident=resident) if left >= 0 else None

    def fits_host(self, room: Room) -> bool:
        return self.request.copies * self.host_bytes <= room.host

    def checked(self, room: Room) -> "Spill":
        """Return this spill, or raise `OutOfMemoryError` if the host has no room for it."""
        if self.fits_host(room):
            return self
        request = self.request
        single = ", or --precision single" * (request.dtype == np.complex128)
        raise OutOfMemoryError(
            f"{request.subject} need {size_text(request.copies * self.host_bytes)} of host memory "
            f"beside {size_text(self.device_bytes)} on the device{request.place}, but "
            f"{room.host_supply}. Use more nodes{single}."
        )

    @property
    def _slots(self) -> MemoryRequest:
        return self.request._replace(qubits=self.request.qubits - self.host_bits, copies=self.slots)


def ways_to_spill(request: MemoryRequest, widest: int) -> Iterator[Spill]:
    """Yield a spill for each size of shard that holds a gate on `widest` qubits, largest first."""
    spare_bits = request.qubits - request.rank_bits - max(widest, MIN_LOCAL_BITS)
    # One shard is worked on while the next arrives, and an operator works on two states at once.
    slots = 2 * min(request.copies, 2)
    return (Spill(request, bits, slots) for bits in range(1, min(spare_bits, _MOST_HOST_BITS) + 1))


def best_spill(request: MemoryRequest, widest: int, room: Room) -> Spill | None:
    """Return the cheapest spill or, if none fits the host, the one that needs least of it.

    Large shards take fewer stages, but their slots leave less room for resident pages.
    """
    ways = [spill for way in ways_to_spill(request, widest) if (spill := way.within(room))]
    if not (fitting := [spill for spill in ways if spill.fits_host(room)]):
        return min(ways, key=lambda spill: spill.host_bytes, default=None)
    return min(fitting, key=lambda spill: spill.cost)


def spill_or_refuse(request: MemoryRequest, widest: int, room: Room) -> Spill:
    """Return the best spill, or raise an `OutOfMemoryError` that says what is short."""
    if spill := best_spill(request, widest, room):
        return spill.checked(room)
    ways = list(ways_to_spill(request, widest))
    least = min([request.peak_bytes, *(way.device_bytes for way in ways)])
    raise OutOfMemoryError(
        f"even with host memory, {request.subject} need {size_text(least)} on the device"
        f"{request.place}, but {room.device_supply}. Give each rank more, or use more ranks."
    )
