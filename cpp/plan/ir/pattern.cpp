#include "plan/ir/pattern.hpp"

#include <algorithm>

namespace simulator {
namespace {

Entry entry_of(Complex number, double floor) {
  if (std::norm(number) <= floor) return {Entry::kZero};
  if (negligible(number - 1.0)) return {Entry::kOne};
  return {std::abs(std::norm(number) - 1) < 8 * kNegligible ? Entry::kPhase : Entry::kAnything};
}

}  // namespace

double rounding_floor(Values table) {
  // A matrix that is not unitary may be small throughout. Most tables show at once that they
  // aren't.
  double largest = 0;
  for (Complex entry : table) {
    if ((largest = std::max(largest, std::norm(entry))) > 1e-3) return kNegligible * kNegligible;
  }
  return largest * kNegligible * kNegligible;
}

void drop_rounding_errors(std::span<Complex> table) {
  const double floor = rounding_floor(table);
  std::ranges::replace_if(table, [&](Complex z) { return std::norm(z) <= floor; }, Complex());
}

Entry either(Entry a, Entry b) {
  if (a.code == b.code && !a.is_shared()) return a;
  return {a.is_phase() && b.is_phase() ? Entry::kPhase : Entry::kAnything};
}

Pattern pattern_of(Values table) {
  const double floor = rounding_floor(table);
  Pattern pattern(table.size());
  std::ranges::transform(table, pattern.begin(), [&](Complex z) { return entry_of(z, floor); });
  return pattern;
}

void admit_identity(std::span<Entry> table, int bits, bool diagonal) {
  for (Mask entry = 0; entry < table.size(); ++entry) {
    const bool on_diagonal = diagonal || entry >> bits == (entry & low_bits(bits));
    table[entry] = either(table[entry], {on_diagonal ? Entry::kOne : Entry::kZero});
  }
}

// A word moves an entry among those with the same flip, and off the diagonal may change its sign.
void admit_conjugates(std::span<Entry> table, int bits, bool diagonal) {
  for (Mask flip = 0; flip < (diagonal ? 1 : bit(bits)); ++flip) {
    const auto at = [&](Mask row) -> Entry& {
      return table[diagonal ? row : row << bits | (row ^ flip)];
    };
    Entry all = at(0);
    for (Mask row = 0; row < bit(bits); ++row) all = either(all, at(row));
    if (flip && all.is_one()) all = {Entry::kPhase};
    for (Mask row = 0; row < bit(bits); ++row) at(row) = all;
  }
}

MatrixPattern MatrixPattern::of(Values matrix, int bits) {
  const double floor = rounding_floor(matrix);
  MatrixPattern pattern{bits};
  for (Mask entry = 0; entry < matrix.size(); ++entry) {
    pattern.set(entry >> bits, entry & low_bits(bits), entry_of(matrix[entry], floor));
  }
  return pattern;
}

void MatrixPattern::set(Mask row, Mask column, Entry entry) {
  rows[row].nonzero |= !entry.is_zero() << column;
  rows[row].phase |= entry.is_phase() << column;
  rows[row].one |= entry.is_one() << column;
}

// Nothing cancels: a sum of two terms that may be nonzero may be anything.
MatrixPattern MatrixPattern::operator*(const MatrixPattern& right) const {
  MatrixPattern product{bits};
  for (Mask row = 0; row < bit(bits); ++row) {
    Row& sum = product.rows[row];
    std::uint16_t twice = 0;
    for (Mask rest = rows[row].nonzero; rest; rest &= rest - 1) {
      const Row& term = right.rows[lowest(rest)];
      twice |= sum.nonzero & term.nonzero;
      sum.nonzero |= term.nonzero;
      if (rows[row].phase >> lowest(rest) & 1) sum.phase |= term.phase;
      if (rows[row].one >> lowest(rest) & 1) sum.one |= term.one;
    }
    sum.phase &= ~twice, sum.one &= ~twice;
  }
  return product;
}

}  // namespace simulator
