"""The store of a spilled state."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from simulator.backends.device_array import DeviceArray
from simulator.engine.machine.machine import Machine
from simulator.engine.machine.spill import Spill
from simulator.engine.state.actions import ShardAction, SwapLocal, Swaps, Visit
from simulator.engine.state.paged import paging
from simulator.engine.state.paged.host_stages import host_stages
from simulator.engine.state.paged.page_table import PageTable, lifted
from simulator.engine.state.store import ShardStore, Stored


class PagedStore(ShardStore):
    """Several shards, made of pages that are brought to the device for each visit."""

    def __init__(self, machine: Machine, spill: Spill) -> None:
        self._backend, self.spill, self.host_bits = machine.backend, spill, spill.host_bits
        memory = machine.allocate_spilled(spill)
        self.pages = memory and paging.PagedShards(PageTable(spill), *memory)

    def like(self, machine: Machine, batch: int) -> ShardStore:
        assert batch == self.spill.request.batch
        return PagedStore(machine, machine.spill_like(self.spill))

    def free(self) -> None:
        self.pages = None

    def clear(self) -> None:
        if self.pages:
            self.pages.table.discard()

    def discard(self) -> None:
        # Clearing costs nothing, and spares the copies of what the pages held.
        self.clear()

    def copy_out(self, target: DeviceArray, row: int, first: int) -> None:
        assert self.pages
        self.pages.copy_out(self._backend.address(target), row, first, len(target))

    def visits(self, actions: Iterable[ShardAction], blank: bool) -> Iterable[Visit]:
        return host_stages(actions, self.spill, blank)

    def visits_to_swap(self, swaps: Swaps) -> Iterable[Visit]:
        lifts, page_swaps = lifted(self.spill, swaps)
        lift = Visit([SwapLocal(lifts)], range(1 << self.host_bits) if lifts else ())
        return lift._replace(page_swaps=page_swaps), lift

    def open(
        self, states: Sequence[Stored], visit: Visit, writes: bool | Sequence[bool]
    ) -> Iterator[list[DeviceArray]]:
        written = [writes] * len(states) if isinstance(writes, bool) else writes
        # A state that is listed twice is opened once, and written if either use writes.
        uses = {
            state.store: paging.Use(pages, is_written, state.work)
            for is_written, state in sorted(zip(written, states, strict=True), key=lambda u: u[0])
            if (pages := cast(PagedStore, state.store).pages)
        }
        if uses and visit.shards:
            for arrays in paging.visit(self._backend, [*uses.values()], visit.shards, visit.dead):
                by_store = dict(zip(uses, arrays, strict=True))
                yield [by_store[state.store] for state in states]
        for use in uses.values() if visit.page_swaps else ():
            use.shards.table.swap(visit.page_swaps)
