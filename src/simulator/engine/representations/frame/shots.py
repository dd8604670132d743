"""Taking whole shots in a frame's kernels, each rank its own share."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from simulator import _core
from simulator.backends.base import DeviceArray
from simulator.circuit.parities import Words
from simulator.engine.machine.machine import Machine
from simulator.engine.plans.executor import Progress
from simulator.engine.representations.frame.costs import model_of

# One call of the kernels has at most so many words in its rows, and is modelled to last at most so
# many seconds on each thread, so that Ctrl-C is heard.
_CALL_WORDS, _CALL_SECONDS = 1 << 21, 0.25
# Fewer shots than this for each of a CPU's threads would leave lanes empty.
_LANES = 16


class ShotTaker:
    """Runs a plan whose states each rank has room for. Its methods are collective.

    A shot depends only on the seed and its number, and so not on which rank takes it.
    """

    def __init__(self, machine: Machine, plan: _core.FramePlan, passes: _core.FramePasses) -> None:
        self._machine, self._plan, self._passes = machine, plan, passes
        self.shard_bytes = machine.backend.dtype.itemsize << plan.qubits

    def take(self, shots: range, seed: int, progress: Progress | None) -> Words:
        """Return the outputs of those of some numbered shots that are not rejected, in order."""
        world = self._machine.world
        first, end = (
            shots.start + len(shots) * rank // world.size for rank in (world.rank, world.rank + 1)
        )
        size, states = self._allocate(-(-len(shots) // world.size))
        with world.agreed():
            own, kept = np.empty((end - first, self._plan.output_words), np.uint64), 0
            for done, rows in self._batches(range(first, end), seed, size, states):
                if rejected := self._passes.rejected_word:
                    rows = rows[rows[:, rejected] == 0]
                _whole(own[kept : (kept := kept + len(rows))])[:] = _whole(rows[:, : own.shape[1]])
                if progress:
                    progress(done)
        parts = [world.broadcast(own[:kept], rank) for rank in range(world.size)]
        return np.concatenate(parts) if parts[1:] or kept < len(own) else own

    def _allocate(self, shots: int) -> tuple[int, DeviceArray | None]:
        """Choose the shots of one call, and allocate their states if passes leave any."""
        machine, plan, passes = self._machine, self._plan, self._passes
        model, threads = model_of(machine.backend.traits), machine.threads
        in_time = int(threads * _CALL_SECONDS / model.seconds_per_shot(plan, passes))
        size = max(1, min(shots, _CALL_WORDS // passes.row_words, max(in_time, threads * _LANES)))
        if not passes.needs_state:
            return size, None
        size = max(1, min(size, threads * model.batch_amplitudes >> plan.qubits))
        while size > 1 and not machine.fits_on_each_rank(plan.qubits, size, 1, is_needed=False):
            size //= 2
        subject = f"a Clifford frame with {plan.qubits} active qubits"
        states = machine.allocate_on_each_rank(size, plan.qubits, subject)
        self.shard_bytes = states.nbytes
        return size, states

    def _batches(
        self, shots: range, seed: int, size: int, states: DeviceArray | None
    ) -> Iterator[tuple[float, Words]]:
        backend = self._machine.backend
        address = 0 if states is None else backend.address(states)
        for first in range(0, len(shots), size):
            part = shots[first : first + size]
            rows = backend.frames.run(self._passes, seed, part.start, len(part), address)
            yield (first + len(part)) / len(shots), rows


def _whole(rows: Words) -> NDArray[np.void]:
    """View each row as one item, since NumPy is slow to copy short rows word by word."""
    return rows.view(f"V{rows.itemsize * rows.shape[1]}")


def started_rows(plan: _core.FramePlan, seed: int, shots: int) -> Iterator[Words]:
    """Draw the coins and errors of shots on the host, and yield their rows a part at a time."""
    kernels, passes = _core.FrameKernels(False, 1, "baseline"), _core.FramePasses(plan)
    size = max(1, 8 * _CALL_WORDS // passes.row_words)
    for first in range(0, shots, size):
        yield kernels.run(passes, seed, first, min(size, shots - first), 0)
