// Exact values over all errors and outcomes, from carrying Pauli words back to the start.
#pragma once

#include "frame/circuit.hpp"

namespace simulator::frame {

struct Propagated {
  std::vector<double> values;  // Of the circuit's observables.
  std::size_t most_terms = 0;
  double work = 0;  // The operations that terms went through.
};

// No term is ever dropped for being small. Returns nothing once it passes either limit.
std::optional<Propagated> propagate(const Circuit& circuit, double most_work, double most_bytes);

}  // namespace simulator::frame
