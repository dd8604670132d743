// A sum of Pauli words, as the moves of ones that it makes.
#pragma once

#include <span>
#include <vector>

#include "pauli/pauli_string.hpp"
#include "plan/ir/pattern.hpp"

namespace simulator::sector {

// Where `(s & mask) == value`, a term adds to the amplitude of s that of s ^ flip, times `weight`,
// and negated if `s & sign` has an odd number of ones. `mask` is the flip, or for a wide one zero.
struct Term {
  Mask flip, mask, value, sign;
  Complex weight;
};

// Writes the words of each flip as terms for each of its values, without those that cancel.
std::vector<Term> terms_of(std::span<const PauliString<>> words, std::span<const Complex> weights);

}  // namespace simulator::sector
