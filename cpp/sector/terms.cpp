#include "sector/terms.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace simulator::sector {
namespace {

// A triple excitation has 6 wires. Wider flips have too many values to list.
constexpr int kMostListedWires = 8;
// Words cancel if their sum is within this share of the sum of their moduli. It is what rounding
// leaves of coefficients that were written with 13 digits.
constexpr double kRounding = 5e-13;

}  // namespace

std::vector<Term> terms_of(std::span<const PauliString<>> words, std::span<const Complex> weights) {
  const auto key = [&](std::size_t word) {
    const Mask flip = words[word].x, mask = count(flip) <= kMostListedWires ? flip : 0;
    return std::tuple{flip, mask, words[word].z & ~mask};
  };
  std::vector<std::size_t> order(words.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  std::vector<Term> terms;
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    const auto [flip, mask, sign] = key(*first);
    double size = 0;
    for (; end != order.end() && key(*end) == key(*first); ++end) size += std::abs(weights[*end]);
    for (Mask values = bit(count(mask)), value = 0; values--; value = (value - mask) & mask) {
      Complex weight = 0;
      for (auto word = first; word != end; ++word) {
        constexpr Complex kPowers[] = {1, {0, 1}, -1, {0, -1}};
        const PauliString<>& own = words[*word];
        weight += weights[*word] * kPowers[(own.power + 2 * odd(own.z & (value ^ flip))) & 3];
      }
      // A weight that is not finite stays, and so shows in the result.
      if (!(std::abs(weight) <= kRounding * size && std::isfinite(size))) {
        terms.push_back({flip, mask, value, sign, weight});
      }
    }
  }
  return terms;
}

}  // namespace simulator::sector
