// A space of masks under XOR.
#pragma once

#include <algorithm>
#include <vector>

#include "bits/mask.hpp"

namespace simulator {

// The XOR-span of some masks. Its basis is in reduced echelon form: each member's highest bit is in
// none of the others.
class XorSpan {
 public:
  // Adds a mask, unless that takes over `most` dimensions. Returns whether the span has it now.
  bool try_add(Mask mask, int most) {
    mask = residue(mask);
    if (mask == 0) return true;
    if (size() == most) return false;
    for (Mask& member : basis_) member ^= member >> highest(mask) & 1 ? mask : 0;
    basis_.insert(std::ranges::upper_bound(basis_, mask), mask);
    pivots_ |= bit(highest(mask));
    return true;
  }

  // What is left of a mask modulo the span. It has no pivot, and is zero for a member.
  Mask residue(Mask mask) const {
    for (Mask member : basis_) mask ^= mask >> highest(member) & 1 ? member : 0;
    return mask;
  }

  // Adds the lowest index bits that it lacks, until it has so many dimensions.
  void pad(int dimensions) {
    for (int low = 0; size() < dimensions; ++low) try_add(bit(low), dimensions);
  }

  // A basis of all masks of so many bits, which starts with the span's own.
  std::vector<Mask> completed_basis(int bits) const {
    std::vector<Mask> all = basis_;
    for (int other : members(low_bits(bits) & ~pivots_)) all.push_back(bit(other));
    return all;
  }

  int size() const { return static_cast<int>(basis_.size()); }
  const std::vector<Mask>& basis() const { return basis_; }
  Mask pivots() const { return pivots_; }

 private:
  std::vector<Mask> basis_;
  Mask pivots_ = 0;
};

}  // namespace simulator
