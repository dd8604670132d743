// Cuts a run of rotations into passes, and gives those their numbers.
#pragma once

#include <deque>

#include "plan/ir/rotation.hpp"
#include "plan/rotations/pairs.hpp"

namespace simulator {

// A pair's matrix or cross matrix, row-major.
using PairMatrix = std::array<Complex, 4>;

// One read and write of the shard, or with `adjoint` of two. Masks are index bits.
struct RotationPass {
  struct Step {
    std::vector<Rotation> rotations;
    std::vector<std::uint8_t> settings;  // Those of its entries.
    bool variable = false;
  };

  PairPass pairs;
  std::vector<Step> steps;
  std::vector<PairMatrix> constants;  // Each entry's matrix. Only a constant step's are used.
  double cost = 0;
  double progress = 0;  // The share of the plan that is done after it.

  void write_matrices(Values values, PairMatrix* matrices) const;
  // Turns each entry's sum of |state><co-state|, before its step, into the gates' cross matrices.
  void distribute_cross_matrices(Values values, const PairMatrix* sums, Complex* shares) const;
};

// The step on other bits. Wires that are not in `columns` are |0>.
RotationStep placed_step(const RotationStep& step, std::span<const Mask> columns);

// Removes from the front of `pending` the steps of one pass. An adjoint one has half the tile.
RotationPass take_rotation_pass(std::deque<RotationStep>& pending, const TileModel& model,
                                int local_bits, bool adjoint);

}  // namespace simulator
