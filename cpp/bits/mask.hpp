// Sets of qubits and of index bits, as 64-bit masks.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace simulator {

using Mask = std::uint64_t;

// 2^64 over the golden ratio, whose multiples spread keys evenly in a hash.
constexpr Mask kGoldenRatio = 0x9e3779b97f4a7c15;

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

constexpr Mask mask_of(std::span<const int> positions) {
  Mask mask = 0;
  for (int position : positions) mask |= bit(position);
  return mask;
}

// Moves each bit i of `mask` to `positions[i]`.
constexpr Mask scatter_bits(Mask mask, std::span<const int> positions) {
  Mask result = 0;
  for (; mask; mask &= mask - 1) result |= bit(positions[lowest(mask)]);
  return result;
}

// The XOR of `columns[i]` over the bits i of `mask`.
constexpr Mask xor_of(const auto& columns, Mask mask) {
  Mask result = 0;
  for (; mask; mask &= mask - 1) result ^= columns[lowest(mask)];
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
