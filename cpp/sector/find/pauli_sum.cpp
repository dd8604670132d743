#include "sector/find/pauli_sum.hpp"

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

}  // namespace

PauliSum expand(const GateView& gate, Role role) {
  std::array<int, kMaxExpandedWires> wires{};
  auto last = std::ranges::copy(gate.targets, wires.begin()).out;
  for_each_bit(gate.control_mask, [&](int wire) { *last++ = wire; });
  const Mask size = bit(last - wires.begin());
  const Mask first_active = extract(gate.control_value, gate.control_mask) * gate.rows();
  const double error = role == Role::kUnitary ? kEntryError / 2 : kGeneratorError;
  // A coefficient is a mean of entries, whose errors partly cancel.
  const double floor = error / std::sqrt(size);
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
      const Complex coefficient = sums[z] * (1.0 / size);
      if (within(coefficient, floor)) continue;
      sum.push_back({scatter_bits(x, wires), scatter_bits(z, wires), coefficient});
    }
  });
  return sum;
}

}  // namespace simulator::sector::find
