// The kernel of a pass. Each thread block loads one tile, runs the steps on it, and stores it.
#pragma once

#include "cuda/kernels/block.cuh"
#include "cuda/kernels/cross.cuh"
#include "cuda/kernels/elementwise.cuh"

namespace simulator::cuda {

constexpr int kTilesPerMultiprocessor = 3;

template <class Real, bool Tensor>
__global__ void __launch_bounds__(kThreads, kTilesPerMultiprocessor)
    run_tiles(const __grid_constant__ PassCode code) {
  const Mask index = tile_index(code);
  load_tile<Real>(code, index);
  for (int i = 0; i < code.step_count; ++i) {
    const StepCode& step = code.steps[i];
    if ((index & step.outer_control_mask) != step.outer_control_value) continue;
    const char* table = code.tables + std::size_t(step.table) * kUnitBytes;
    if (step.per_state) table += code.shared_bytes + state_number(code) * code.bytes_per_state;
    switch (step.opcode) {
      case Opcode::kFullBlock:
        apply_block<Real, true, Tensor>(step, table, index);
        break;
      case Opcode::kHalfBlock:
        apply_block<Real, false, Tensor>(step, table, index);
        break;
      case Opcode::kPhase:
        apply_phases<Real>(step, table, index);
        break;
      case Opcode::kPermutation:
        apply_permutation<Real>(step, table, index);
        break;
      case Opcode::kLookup:
        apply_lookup<Real>(step, table, index);
        break;
      case Opcode::kCross:
        add_cross<Real, Tensor>(code, step);
        break;
    }
  }
  store_tile<Real>(code, index);
}

}  // namespace simulator::cuda
