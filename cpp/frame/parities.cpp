#include "frame/parities.hpp"

#include <cstring>

namespace simulator::frame {
namespace {

// Transposes a matrix of 64 by 64 bits.
void transpose_bits(Mask* rows) {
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

// Writes the first `bits` of a packed row as bytes.
void unpack_bits(const Mask* row, std::size_t bits, bool* out) {
  std::size_t done = 0;
  for (; done + 8 <= bits; done += 8) {
    // The product copies a byte eight times, and each copy keeps its own bit.
    const Mask kept =
        (row[done / 64] >> done % 64 & 0xff) * 0x0101010101010101 & 0x8040201008040201;
    const Mask bytes = (kept + 0x7f7f7f7f7f7f7f7f) >> 7 & 0x0101010101010101;
    std::memcpy(out + done, &bytes, 8);
  }
  for (; done < bits; ++done) out[done] = test_bit(row, done);
}

}  // namespace

void Parities::compute(const Mask* in, std::size_t words, Mask* out, std::size_t out_words,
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

void Parities::unpack(const Mask* in, std::size_t words, bool* out, std::size_t rows) const {
  const std::size_t bits = constants.size(), out_words = words_for(bits);
  std::vector<Mask> packed(rows * out_words);
  compute(in, words, packed.data(), out_words, rows);
  for (std::size_t row = 0; row < rows; ++row)
    unpack_bits(packed.data() + row * out_words, bits, out + row * bits);
}

}  // namespace simulator::frame
