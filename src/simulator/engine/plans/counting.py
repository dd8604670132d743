"""Counting the work of plans without a state, a device or MPI."""

from collections.abc import Iterable

from simulator.backends.base import PRECISIONS
from simulator.backends.models import Traits
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.machine.spill import Spill
from simulator.engine.plans.planning import (
    Plan,
    Start,
    grows_from_blank,
    planned,
    require_plannable,
)
from simulator.engine.plans.timing import Traffic
from simulator.engine.state.actions import single_visits
from simulator.engine.state.paged.host_stages import host_stages
from simulator.engine.state.paged.page_table import PageTable
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import rank_bits_for
from simulator.engine.state.work import Work


class WorkCounter:
    """Adds up one rank's `work` and `traffic` for gates that run from |0...0> on the qubits `held`.

    By default all ranks are on one node. `widest` and `spill` are as a `ShardedState` has them.
    """

    def __init__(
        self,
        held: Iterable[int],
        ranks: int,
        ranks_per_node: int | None,
        traits: Traits,
        precision: str,
        widest: int = 0,
        spill: Spill | None = None,
    ) -> None:
        qubit_map = QubitMap.in_order(held)
        require_plannable(bits := len(qubit_map.held))
        host_bits = spill.host_bits if spill else 0
        local_bits = bits - rank_bits_for(bits, ranks, widest) - host_bits
        model = traits.tile_model(precision, local_bits, False)
        blank, per_node = grows_from_blank(model), ranks_per_node or ranks
        self.work, self.traffic = Work(), Traffic()
        self._start = Start(model, qubit_map, local_bits, per_node, blank, host_bits=host_bits)
        self._bytes_per_shard = PRECISIONS[precision].itemsize << local_bits
        self._table = PageTable(spill) if spill else None
        if self._table and not blank:
            # Writing out |0...0> touches the first shard alone.
            self._table.count_visit([0], 0, self.work)

    def run(self, structure: GateStructure) -> None:
        """Count some gates, which come after those that have been counted."""
        with planned(structure, self._start) as plans:
            for plan in plans:
                self._count(plan)

    def _count(self, plan: Plan) -> None:
        start, table = plan.start, self._table
        visits = host_stages(plan, table.spill, start.blank) if table else single_visits(plan)
        for visit in visits:
            visit.add_to(self.work, self._bytes_per_shard)
            self.traffic.add(visit, start)
            if table:
                table.count_visit(visit.shards, visit.dead, self.work)
                table.swap(visit.page_swaps)
        self._start = start._replace(qubit_map=plan.exit_map(), blank=False)
