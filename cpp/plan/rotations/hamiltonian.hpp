// Cuts a Hamiltonian into passes that add up its energy.
//
// The terms with one flip give each pair of amplitudes a weight, which depends on a few parities.
// For a molecule most of those weights are zero, and their pairs are not read.
#pragma once

#include "pauli/pauli_string.hpp"
#include "plan/ir/pattern.hpp"
#include "plan/rotations/pairs.hpp"

namespace simulator {

struct HamiltonianPass {
  PairPass pairs;
  // For each entry. A pair (a, b) adds the real part of weight * a * conj(b).
  std::vector<Complex> weights;
};

struct HamiltonianPlan {
  std::vector<HamiltonianPass> passes;
};

// Plans a sum of Hermitian words with real coefficients. All flip some bits, inside the shard.
std::vector<HamiltonianPass> plan_hamiltonian(std::span<const PauliString<>> words,
                                              std::span<const double> coefficients, int shard_bits,
                                              int pinned_bits);

}  // namespace simulator
