#include "sector/find/pauli_sum.hpp"

#include <map>

#include "sector/find/rounding.hpp"
#include "sector/find/tables.hpp"

namespace simulator::sector::find {
namespace {

// Replaces entry z by the sum of all entries i, each negated if i & z has an odd number of ones.
void walsh_transform(std::span<Complex> entries) {
  for (Mask half = 1; half < entries.size(); half *= 2) {
    for (Mask low = 0; low < entries.size(); low = (low + half + 1) & ~half) {
      const Complex high = entries[low | half];
      entries[low | half] = entries[low] - high, entries[low] += high;
    }
  }
}

PauliSum product(const PauliSum& left, const PauliSum& right) {
  std::map<std::pair<Mask, Mask>, Complex> coefficients;
  for (const Term& a : left) {
    for (const Term& b : right) {
      const Term term = Term::of(PauliString<>{a.x, a.z} * PauliString<>{b.x, b.z},
                                 a.coefficient * b.coefficient);
      coefficients[{term.x, term.z}] += term.coefficient;
    }
  }
  PauliSum sum;
  for (const auto& [word, coefficient] : coefficients) {
    if (!within(coefficient, kEntryError)) sum.push_back({word.first, word.second, coefficient});
  }
  return sum;
}

}  // namespace

PauliSum carried_back(const PauliSum& generator, const PauliSum& unitary) {
  PauliSum adjoint = unitary;
  for (auto& [x, z, coefficient] : adjoint)
    coefficient = std::conj(odd(x & z) ? -coefficient : coefficient);
  return product(adjoint, product(generator, unitary));
}

PauliSum expand(const GateView& gate, Role role) {
  const auto wires = gate.index_wires<kMaxExpandedWires>();
  const Mask size = bit(count(gate.wires()));
  const Mask first_active = gate.first_active();
  const double error = role == Role::kUnitary ? kEntryError / 2 : kGeneratorError;
  // A coefficient is a mean of entries, whose errors partly cancel.
  const double floor = error / std::sqrt(size), share = 1.0 / size;
  PauliSum sum;
  for_each_bit(flips_of(gate, error) | 1, [&](Mask x) {
    std::array<Complex, bit(kMaxExpandedWires)> sums;
    std::fill_n(sums.begin(), size, x == 0 && role == Role::kUnitary);
    for (Mask column = 0; column < gate.rows(); ++column) {
      sums[first_active + column] = gate.at(column ^ x, column);
    }
    walsh_transform(std::span(sums).first(size));
    sum.reserve(sum.size() + size);
    for (Mask z = 0; z < size; ++z) {
      const Complex coefficient = sums[z] * share;
      if (within(coefficient, floor)) continue;
      sum.push_back({scatter_bits(x, wires), scatter_bits(z, wires), coefficient});
    }
  });
  return sum;
}

}  // namespace simulator::sector::find
