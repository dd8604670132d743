// What a pass runs on.
#pragma once

#include "plan/emit/plan.hpp"

namespace simulator {

struct Operands {
  ValueRows values;
  char* state;             // [batch][2^local_bits]
  char* costate;           // The same shape, for an adjoint pass.
  double* cross_matrices;  // [batch][replicas][gradient steps][kCrossReals], added to.
  int replicas;            // Copies of the sums, which keep workers out of each other's way.
  std::size_t batch;
  bool single;     // Whether amplitudes are complex64.
  Mask high_bits;  // The rank's bits of the index.
  // Limits the pass to the tiles with `index & part_mask == part_value`. The mask has no tile bit.
  Mask part_mask, part_value;

  // The index bits that tell the tiles apart, and the bits that are set in all of them.
  Mask counted_bits(const Pass& pass) const {
    return pass.live & low_bits(pass.local_bits) & ~pass.tile & ~part_mask;
  }
  Mask common_bits(const Pass& pass) const { return (high_bits & pass.live) | part_value; }
};

}  // namespace simulator
