// A set of any number of qubits, and the operations that it shares with a mask.
#pragma once

#include <algorithm>
#include <vector>

#include "bits/mask.hpp"

namespace simulator {

// It has no fixed size: all bits beyond its blocks are zero.
struct BitVector {
  std::vector<Mask> blocks;

  Mask block(std::size_t i) const { return i < blocks.size() ? blocks[i] : 0; }
  void grow(std::size_t size) { blocks.resize(std::max(size, blocks.size())); }

  void operator^=(const BitVector& other) {
    grow(other.blocks.size());
    for (std::size_t i = 0; i < other.blocks.size(); ++i) blocks[i] ^= other.blocks[i];
  }

  bool operator==(const BitVector& other) const {
    for (std::size_t i = 0; i < std::max(blocks.size(), other.blocks.size()); ++i) {
      if (block(i) != other.block(i)) return false;
    }
    return true;
  }
};

constexpr Mask bit_at(Mask bits, int position) { return bits >> position & 1; }
inline Mask bit_at(const BitVector& bits, int position) {
  return bit_at(bits.block(position / 64), position % 64);
}

// XORs in `value`, which is 0 or 1.
void xor_bit(std::unsigned_integral auto& bits, int position, Mask value) {
  bits ^= value << position;
}
inline void xor_bit(BitVector& bits, int position, Mask value) {
  bits.grow(position / 64 + 1);
  xor_bit(bits.blocks[position / 64], position % 64, value);
}

// Whether two sets have an odd number of members in common.
constexpr bool odd_overlap(Mask a, Mask b) { return odd(a & b); }
inline bool odd_overlap(const BitVector& a, const BitVector& b) {
  Mask folded = 0;
  for (std::size_t i = 0; i < a.blocks.size(); ++i) folded ^= a.blocks[i] & b.block(i);
  return odd(folded);
}

// Calls `visit` with the position of each set bit, in ascending order.
void for_each_bit(Mask bits, auto visit) {
  for (; bits; bits &= bits - 1) visit(lowest(bits));
}
void for_each_bit(const BitVector& bits, auto visit) {
  for (int i = 0; i < std::ssize(bits.blocks); ++i) {
    for_each_bit(bits.blocks[i], [&](int position) { visit(64 * i + position); });
  }
}

}  // namespace simulator
