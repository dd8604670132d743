// The operand of the kernels that move amplitudes without changing them.
#pragma once

#include <cstdint>

#include "bits/mask.hpp"

namespace simulator {

// The `ordinal`-th index, in increasing order, that has no bit of `mask` set.
constexpr Mask skipping(Mask ordinal, Mask mask) {
  for (; mask; mask &= mask - 1) ordinal += ordinal & -(mask & -mask);
  return ordinal;
}

// The index after `index` that has no bit of `mask` set.
constexpr Mask next_skipping(Mask index, Mask mask) { return ((index | mask) + 1) & ~mask; }

// The amplitudes at `address` whose index satisfies `index & mask == value`, in increasing order
// from the `first` of them. The rows of a batch are simply higher index bits, and a plain buffer is
// the selection with no mask.
struct Selection {
  std::uintptr_t address;
  Mask mask, value, first;

  // An amplitude's index, less `value`.
  constexpr Mask offset(Mask ordinal) const { return skipping(first + ordinal, mask); }
};

}  // namespace simulator
