// Long rows of bits of which few are set.
#pragma once

#include <algorithm>
#include <vector>

#include "bits/mask.hpp"

namespace simulator {

// One word of a row, and its place there.
struct WordAt {
  Mask bits;
  std::uint32_t word;
};

// The words of a row that are not zero, in rising order.
using SparseBits = std::vector<WordAt>;

constexpr std::size_t words_for(std::size_t bits) { return (bits + 63) / 64; }
constexpr bool test_bit(const Mask* row, std::size_t place) {
  return row[place / 64] >> place % 64 & 1;
}
constexpr void flip_bit(Mask* row, std::size_t place) { row[place / 64] ^= bit(place % 64); }

constexpr void xor_into(Mask* row, std::span<const WordAt> sparse) {
  for (const WordAt& own : sparse) row[own.word] ^= own.bits;
}

inline SparseBits sparse_of(std::span<const Mask> row) {
  SparseBits sparse;
  for (std::uint32_t word = 0; word < row.size(); ++word) {
    if (row[word]) sparse.push_back({row[word], word});
  }
  return sparse;
}

// Calls `visit` with the place of each set bit, in rising order.
void for_each_place(std::span<const WordAt> sparse, auto visit) {
  for (auto [bits, word] : sparse) {
    for (; bits; bits &= bits - 1) visit(64 * word + lowest(bits));
  }
}

// A sum under XOR, whose cost follows the words that its terms have and not the row's length.
class SparseSum {
 public:
  explicit SparseSum(std::size_t words) : row_(words) {}

  void add(WordAt term) {
    if (!row_[term.word]) touched_.push_back(term.word);
    row_[term.word] ^= term.bits;
  }
  void add(std::span<const WordAt> terms) {
    for (const WordAt& term : terms) add(term);
  }
  void flip(std::uint32_t place) { add(WordAt{bit(place % 64), place / 64}); }

  // Returns the sum, and starts again from zero.
  SparseBits take() {
    SparseBits sum;
    std::ranges::sort(touched_);
    for (const auto word : touched_) {
      if (row_[word]) sum.push_back({row_[word], word});
      row_[word] = 0;
    }
    touched_.clear();
    return sum;
  }

 private:
  std::vector<Mask> row_;
  std::vector<std::uint32_t> touched_;
};

}  // namespace simulator
