// Gates and their generators as sums of Pauli words.
#pragma once

#include <algorithm>

#include "pauli/pauli_string.hpp"
#include "sector/find/gate_list.hpp"

namespace simulator::sector::find {

// coefficient X^x Z^z.
struct Term {
  Mask x, z;
  Complex coefficient;

  static Term of(const PauliString<>& word, Complex factor) {
    constexpr Complex kPowers[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    return {word.x, word.z, factor * kPowers[word.power]};
  }
  bool commutes_with(const Term& other) const { return !odd((x & other.z) ^ (z & other.x)); }
};

using PauliSum = std::vector<Term>;

// The most wires of a gate that is expanded, controls included.
constexpr int kMaxExpandedWires = 5;

// A unitary is the identity where its controls do not hold, and a generator is zero there.
enum class Role { kUnitary, kGenerator };

PauliSum expand(const GateView& gate, Role role);

// U^dagger A U for a generator A.
PauliSum carried_back(const PauliSum& generator, const PauliSum& unitary);

// A unitary whose words have one flip or none, and generators of that kind, which follow it.
struct Factor {
  struct Slope {
    std::int64_t derivative;
    PauliSum sum;
  };

  PauliSum unitary;  // Empty for the identity.
  std::vector<Slope> generators{};
  Mask flip = 0;
  // Controls that are not expanded. No word has their wires.
  Mask mask = 0, value = 0;
  Place place = 0;

  bool all_terms(auto holds) const {
    const auto all = [&](const Slope& own) { return std::ranges::all_of(own.sum, holds); };
    return std::ranges::all_of(unitary, holds) && std::ranges::all_of(generators, all);
  }
  void for_each_term(auto visit) const {
    all_terms([&](const Term& term) { return visit(term), true; });
  }
  // Word by word, which is enough but not necessary.
  bool commutes_with(const Factor& other) const {
    if (flip & other.mask || mask & other.flip) return false;
    return all_terms([&](const Term& own) {
      return other.all_terms([&](const Term& term) { return own.commutes_with(term); });
    });
  }
};

}  // namespace simulator::sector::find
