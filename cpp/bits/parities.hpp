// Parities of the bits of many packed rows, 64 rows at a time.
#pragma once

#include "bits/sparse_bits.hpp"

namespace simulator {

// Transposes a matrix of 64 by 64 bits.
inline void transpose_bits(Mask* rows) {
  Mask kept = low_bits(32);
  for (int step = 32; step; step /= 2, kept ^= kept << step) {
    for (int first = 0; first < 64; first += 2 * step) {
      for (int row = first; row < first + step; ++row) {
        const Mask traded = (rows[row] >> step ^ rows[row + step]) & kept;
        rows[row] ^= traded << step, rows[row + step] ^= traded;
      }
    }
  }
}

// Parity i is the XOR of `constants[i]` and the bits at `places[ends[i]]` up to `ends[i + 1]`.
// The places after a row's last word are those of the earlier parities.
struct Parities {
  std::span<const std::int64_t> ends, places, constants;

  // Writes a row of `out_words` for each row of `words`.
  void compute(const Mask* in, std::size_t words, Mask* out, std::size_t out_words,
               std::size_t rows) const {
    std::vector<Mask> columns(64 * (words + out_words));
    const std::span sums = std::span(columns).subspan(64 * words);
    for (std::size_t first = 0; first < rows; first += 64) {
      const std::size_t size = std::min<std::size_t>(64, rows - first);
      for (std::size_t word = 0; word < words; ++word) {
        Mask* block = &columns[64 * word];
        for (std::size_t row = 0; row < size; ++row) block[row] = in[(first + row) * words + word];
        transpose_bits(block);
      }
      std::ranges::fill(sums, 0);
      for (std::size_t i = 0; i < constants.size(); ++i) {
        Mask sum = -Mask(constants[i]);
        for (auto term = ends[i]; term < ends[i + 1]; ++term) sum ^= columns[places[term]];
        sums[i] = sum;
      }
      for (std::size_t word = 0; word < out_words; ++word) {
        Mask* block = &sums[64 * word];
        transpose_bits(block);
        for (std::size_t row = 0; row < size; ++row) {
          out[(first + row) * out_words + word] = block[row];
        }
      }
    }
  }
};

}  // namespace simulator
