// Parities of the bits of many packed rows, 64 rows at a time.
#pragma once

#include "bits/sparse_bits.hpp"

namespace simulator::frame {

// Parity i is the XOR of `constants[i]` and the bits at `places[ends[i]]` up to `ends[i + 1]`.
// The places after a row's last word are those of the earlier parities.
struct Parities {
  std::span<const std::int64_t> ends, places, constants;

  // For each row of `words`, these write a row of `out_words`, and one with a byte for each parity.
  void compute(const Mask* in, std::size_t words, Mask* out, std::size_t out_words,
               std::size_t rows) const;
  void unpack(const Mask* in, std::size_t words, bool* out, std::size_t rows) const;
};

}  // namespace simulator::frame
