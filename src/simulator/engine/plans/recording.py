"""Running many short runs of gates on one small state, and keeping the states between them."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import ExitStack, closing

import numpy as np

from simulator import _core
from simulator.circuit.arrays import Matrix
from simulator.circuit.gates.structure import GateStructure
from simulator.engine.plans.evolve import run_gates
from simulator.engine.plans.planning import Start, planned
from simulator.engine.state.qubit_map import QubitMap
from simulator.engine.state.sharded import ShardedState
from simulator.engine.state.transfer import copy_rows

# Gates with their entries, or the label under which the state is to be kept.
Recorded = tuple[GateStructure, Matrix] | int


def record(
    state: ShardedState, steps: Sequence[Recorded]
) -> Iterator[tuple[list[int], ShardedState]]:
    """Take a resident state of one row through some steps. Collective.

    Then yield the kept states as the rows of batches, each of which has one label, with their
    places among the steps. A batch is freed when the next is drawn.
    """
    state.materialize()
    backend, high_bits = state.machine.backend, state.high_bits
    labelled = [place for place, step in enumerate(steps) if type(step) is int]
    # Looking up a plan and going through its actions would take far longer than the passes.
    known: dict[Hashable, tuple[list[_core.Pass], QubitMap] | None] = {}
    rows_of: dict[Hashable, tuple[QubitMap, list[int]]] = {}
    with closing(state.empty_like(len(labelled))) as kept, ExitStack() as loans:
        shard, rows, row, passes = state.overwrite(), kept.overwrite(), 0, 0
        now = state.qubit_map
        for step in steps:
            if isinstance(step, int):
                rows_of.setdefault((step, now.positions), (now, []))[1].append(row)
                if shard is not None and rows is not None:
                    backend.write(rows[row], shard)
                row += 1
            elif plan := known.get(key := (id(step[0]), now.positions)):
                if shard is not None:
                    for tile_pass in plan[0]:
                        backend.apply(tile_pass, step[1], shard, high_bits)
                now, passes = plan[1], passes + len(plan[0])
            else:
                state.record_move(now)
                start = Start.of(state)
                run_gates(state, *step)
                known[key] = None if key in known else _passes(step[0], start, loans)
                now = state.qubit_map
        state.record_move(now)
        state.work.passes += passes
        for qubit_map, own in rows_of.values():
            kept.record_move(qubit_map)
            with closing(kept.empty_like(len(own)) if len(own) < row else kept) as batch:
                if batch is not kept:
                    copy_rows(kept, batch, np.array(own))
                yield [labelled[row] for row in own], batch


def _passes(
    gates: GateStructure, start: Start, loans: ExitStack
) -> tuple[list[_core.Pass], QubitMap] | None:
    """Return the actions of a plan and the qubit map that it leaves, if they are all passes.

    Such a plan stays borrowed until `loans` is closed.
    """
    if not (len(gates) and start.qubit_map.held):
        return None
    with ExitStack() as loan:
        actions = [*(plan := next(loan.enter_context(planned(gates, start))))]
        passes = [action for action in actions if isinstance(action, _core.Pass)]
        if len(passes) < len(actions) or len(plan.span) < len(gates):
            return None
        loans.push(loan.pop_all())
        return passes, plan.exit_map()
