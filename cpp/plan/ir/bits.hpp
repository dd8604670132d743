// Sets of qubits and of index bits, as 64-bit masks.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace simulator {

using Mask = std::uint64_t;

constexpr Mask bit(int position) { return Mask{1} << position; }
constexpr Mask low_bits(int count) { return count >= 64 ? ~Mask{0} : bit(count) - 1; }
constexpr int count(Mask mask) { return std::popcount(mask); }
constexpr int lowest(Mask mask) { return std::countr_zero(mask); }
constexpr int highest(Mask mask) { return static_cast<int>(std::bit_width(mask)) - 1; }
constexpr bool odd(Mask mask) { return count(mask) & 1; }
constexpr bool subset(Mask part, Mask whole) { return (part & ~whole) == 0; }

// Spreads the low bits of `value` over the set bits of `mask`.
constexpr Mask deposit(Mask value, Mask mask) {
  Mask result = 0;
  for (; value && mask; value >>= 1, mask &= mask - 1) result |= (value & 1) << lowest(mask);
  return result;
}

// Gathers the bits of `value` that `mask` has into the low bits: the inverse of deposit.
constexpr Mask extract(Mask value, Mask mask) {
  Mask result = 0;
  for (int i = 0; mask; ++i, mask &= mask - 1) result |= (value >> lowest(mask) & 1) << i;
  return result;
}

// Lists every XOR of some masks. Entry j includes the i-th mask if j has bit i.
inline std::vector<Mask> xor_span(std::span<const Mask> masks) {
  std::vector<Mask> all(bit(masks.size()));
  for (std::size_t i = 0; i < masks.size(); ++i) {
    for (Mask j = 0; j < bit(i); ++j) all[bit(i) + j] = all[j] ^ masks[i];
  }
  return all;
}

// The positions of the set bits, in ascending order.
inline std::vector<int> members(Mask mask) {
  std::vector<int> result;
  result.reserve(count(mask));
  for (; mask; mask &= mask - 1) result.push_back(lowest(mask));
  return result;
}

}  // namespace simulator
