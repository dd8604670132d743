"""The tiles of a frame's kernels, and a model of their speed."""

from typing import NamedTuple

from simulator import _core
from simulator.backends.models import Traits


class FrameModel(NamedTuple):
    """One kind of device, with times in seconds. A CPU's are those of one thread.

    Attributes:
        whole_bits: So many active qubits stay in one tile, and more take tiles of `tile_bits`.
        pinned_bits: See cpp/frame/passes.hpp.
        shot, word, draw: Of starting a shot, of each word of its row, and of each error or coin.
        op, swept, transferred: Of an op's set-up, and of an amplitude in it and in a pass's copies.
        batch_amplitudes: Those of the shots that keep the device busy.
    """

    whole_bits: int
    tile_bits: int
    pinned_bits: int
    shot: float
    word: float
    draw: float
    op: float
    swept: float
    transferred: float
    batch_amplitudes: int

    def passes(self, plan: _core.FramePlan, leaves_state: bool = False) -> _core.FramePasses:
        bits = self.whole_bits if plan.qubits <= self.whole_bits else self.tile_bits
        return _core.FramePasses(plan, bits, self.pinned_bits, leaves_state)

    def seconds_to_start(self, plan: _core.FramePlan) -> float:
        return self.shot + self.word * plan.output_words + self.draw * plan.draws

    def seconds_per_shot(self, plan: _core.FramePlan, passes: _core.FramePasses) -> float:
        amplitudes = self.swept * passes.swept + self.transferred * passes.transferred
        return self.seconds_to_start(plan) + self.op * passes.ops + amplitudes


# Fitted to the codes of the performance page, on an EPYC with AVX2 and on an H100.
_CPU = FrameModel(12, 11, 2, 2e-8, 3e-9, 1.5e-8, 4e-8, 2.5e-10, 3e-9, 1 << 20)
_GPU = FrameModel(11, 10, 3, 2e-8, 5e-9, 1e-10, 7e-10, 1.7e-12, 4e-12, 1 << 29)


def model_of(traits: Traits) -> FrameModel:
    return _GPU if traits.on_gpu else _CPU
