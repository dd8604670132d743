#include "sector/find/tables.hpp"

#include "sector/find/rounding.hpp"

namespace simulator::sector::find {
namespace {

bool is_set(Complex entry) { return !within(entry, 0); }

}  // namespace

bool is_unitary(const GateView& gate) {
  if (gate.is_diagonal) {
    const auto is_phase = [](Complex z) { return within(std::norm(z) - 1, kUnitarityError); };
    return std::ranges::all_of(gate.table, is_phase);
  }
  Table product = times_adjoint(gate.table, gate);
  for (Mask row = 0; row < gate.rows(); ++row) product[row * gate.rows() + row] -= 1;
  return std::ranges::all_of(product, [](Complex z) { return within(z, kUnitarityError); });
}

Table times_adjoint(Values table, const GateView& gate) {
  const Mask size = gate.rows();
  Table product(size * size);
  if (gate.is_diagonal) {
    for (Mask i = 0; i < size; ++i) product[i * size + i] = table[i] * std::conj(gate.table[i]);
    return product;
  }
  // Most entries are zero. These have the rows of the others, for each column.
  std::array<Mask, 64> left{}, right{};
  for (Mask row = 0; row < size; ++row) {
    for (Mask column = 0; column < size; ++column) {
      if (is_set(table[row * size + column])) left[column] |= bit(row);
      if (is_set(gate.table[row * size + column])) right[column] |= bit(row);
    }
  }
  for (Mask k = 0; k < size; ++k) {
    for_each_bit(left[k], [&](int i) {
      for_each_bit(right[k], [&](int j) {
        product[i * size + j] += table[i * size + k] * std::conj(gate.table[j * size + k]);
      });
    });
  }
  return product;
}

Mask flips_of(const GateView& gate, double error) {
  if (gate.is_diagonal) return 1;
  Mask flips = 0;
  for (Mask entry = 0; entry < gate.table.size(); ++entry) {
    if (within(gate.table[entry], error)) continue;
    flips |= bit((entry ^ entry >> gate.targets.size()) & (gate.rows() - 1));
  }
  return flips;
}

std::vector<Table> two_level_factors(const GateView& gate) {
  const Mask size = gate.rows();
  Table rest(gate.table.begin(), gate.table.end());
  for (Mask entry = 0; entry < rest.size(); ++entry) {
    if (count(entry / size) != count(entry % size) && !within(rest[entry], kEntryError)) return {};
  }
  std::vector<Table> factors;
  const auto add_identity = [&]() -> Table& {
    Table& factor = factors.emplace_back(size * size);
    for (Mask row = 0; row < size; ++row) factor[row * size + row] = 1;
    return factor;
  };
  for (Mask top = 0; top < size; ++top) {
    for (Mask row = top + 1; row < size; ++row) {
      Complex a = rest[top * size + top], b = rest[row * size + top];
      if (count(row) != count(top) || within(b, kEntryError)) continue;
      const double length = std::sqrt(std::norm(a) + std::norm(b));
      a /= length, b /= length;
      for (Mask column = top; column < size; ++column) {
        Complex &upper = rest[top * size + column], &lower = rest[row * size + column];
        const Complex sum = std::conj(a) * upper + std::conj(b) * lower;
        lower = a * lower - b * upper, upper = sum;
      }
      Table& factor = add_identity();
      factor[top * size + top] = a, factor[top * size + row] = -std::conj(b);
      factor[row * size + top] = b, factor[row * size + row] = std::conj(a);
    }
  }
  Table& diagonal = add_identity();
  for (Mask at = 0; at < rest.size(); at += size + 1) diagonal[at] = renormalised(rest[at]);
  std::ranges::reverse(factors);
  return factors;
}

}  // namespace simulator::sector::find
