// Gates that keep the number of ones, in the one form that all sector kernels take.
#pragma once

#include <array>

#include "plan/ir/pattern.hpp"

namespace simulator::sector {

// Row by row.
using Matrix2 = std::array<Complex, 4>;

// An op acts on the basis states s with `(s & mask) == value`, and leaves all others alone.
//
// With a `flip`, which is part of `mask`, it multiplies the amplitudes of s and s ^ flip, in that
// order, by `matrix`. Both have as many ones. Where `s & sign` has an odd number of ones, the
// entries off the diagonal are negated, as by a Jordan-Wigner string. `sign` is outside `mask`.
//
// With none it is a phase: matrix[0] where `s & sign` is even, and matrix[3] where it is odd.
struct Op {
  Mask flip = 0, mask = 0, value = 0, sign = 0;
  Matrix2 matrix{1, 0, 0, 1};

  Mask wires() const { return mask | sign; }
};

}  // namespace simulator::sector
