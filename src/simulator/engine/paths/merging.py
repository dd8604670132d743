"""The executor for mixed states, in which an outcome that nothing reads opens no path."""

from collections.abc import Sequence
from typing import Any

from simulator.caches import cached
from simulator.circuit.events import Apply, Collapse, Finish
from simulator.circuit.gates.gate import channel_gate
from simulator.circuit.gates.sequence import GateSequence
from simulator.circuit.noise.channels import DEPHASING, RESET
from simulator.engine.paths.blocks import BasicBlock
from simulator.engine.paths.branch_batch import BranchBatch
from simulator.engine.paths.executor import BranchExecutor


class MergingExecutor(BranchExecutor):
    def _schedule(self, batch: BranchBatch, block: BasicBlock) -> Sequence[Any]:
        due = []
        for step in super()._schedule(batch, block):
            if not isinstance(step, Collapse) or _is_kept(step, isinstance(batch.end, Finish)):
                due.append(step)
            elif step.qubit in self._places:
                due.append(Apply(_as_channel(step.qubit, step.reset)))
        return due


def _is_kept(collapse: Collapse, is_last_block: bool) -> bool:
    is_read = collapse.is_needed or (collapse.serial is not None and not is_last_block)
    return is_read or collapse.postselect is not None


@cached()
def _as_channel(qubit: int, reset: bool) -> GateSequence:
    return GateSequence([channel_gate(RESET if reset else DEPHASING, [qubit])])
