// What is known of a table's entries for every row of values, and the algebra of that knowledge.
//
// A plan serves all rows, so the planner never reads a variable gate's numbers. It reads a pattern,
// and numbers are multiplied only between constants.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "bits/mask.hpp"

namespace simulator {

using Complex = std::complex<double>;

// The entries of every gate of a sequence, at one set of angles.
using Values = std::span<const Complex>;

// One row for each state of a batch, or one for all of them.
template <class T>
struct BatchRows {
  T* data;
  std::size_t rows, size;
  std::span<T> operator[](std::size_t row) const {
    return {data + (rows > 1 ? row : 0) * size, size};
  }
};
using ValueRows = BatchRows<const Complex>;

// The most wires that a block's matrix mixes.
constexpr int kBlockBits = 4;

// In a table of the size 1, entries below this are rounding errors of a zero, such as cos(pi / 2).
constexpr double kNegligible = 1e-15;

inline bool negligible(Complex value) { return std::norm(value) < kNegligible * kNegligible; }

// The squared modulus up to which an entry of this table is a rounding error.
double rounding_floor(Values table);

// Sets a table's rounding errors to zero.
void drop_rounding_errors(std::span<Complex> table);

// One entry of a pattern. circuit/gates/patterns.py writes the same codes.
//
// An odd code has the modulus 1. From kShared up, the entries of one table that have the same code
// are equal in every row, and the code's negative stands for their negative.
struct Entry {
  static constexpr std::int8_t kZero = 0, kOne = 1, kAnything = 2, kPhase = 3, kShared = 4;
  std::int8_t code = kZero;

  bool is_zero() const { return code == kZero; }
  bool is_one() const { return code == kOne; }
  bool is_phase() const { return code & 1; }
  bool is_shared() const { return std::abs(code) >= kShared; }
};

// What is known of an entry that is `a` in some rows and `b` in the others.
Entry either(Entry a, Entry b);

using Pattern = std::vector<Entry>;

Pattern pattern_of(Values table);

// Widens a table's pattern, so that it also holds for the identity.
void admit_identity(std::span<Entry> table, int bits, bool diagonal);

// Widens a table's pattern, so that it also holds for the table's conjugates by Pauli words.
void admit_conjugates(std::span<Entry> table, int bits, bool diagonal);

// All that the planner knows of a sequence's tables. Both rows are laid out as Values are: a
// constant gate has its numbers in the first, and a variable one its pattern in the second.
struct KnownTables {
  Values constants;
  std::span<const Entry> patterns{};
};

// The pattern of a square matrix on up to kBlockBits bits, as masks of columns for each row.
struct MatrixPattern {
  struct Row {
    std::uint16_t nonzero = 0, phase = 0, one = 0;  // Each is a subset of the one before.
  };

  int bits;
  std::array<Row, 1 << kBlockBits> rows{};

  static MatrixPattern of(Values matrix, int bits);
  void set(Mask row, Mask column, Entry entry);
  MatrixPattern operator*(const MatrixPattern& right) const;
};

}  // namespace simulator
