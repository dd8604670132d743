// Arithmetic on the table of one gate.
#pragma once

#include "sector/find/gate_list.hpp"

namespace simulator::sector::find {

using Table = std::vector<Complex>;

bool is_unitary(const GateView& gate);

// The full matrix A U^dagger, for a gate U and a table A of the same form.
Table times_adjoint(Values table, const GateView& gate);

// The ways in which the entries of a table with at most 64 rows flip its targets, a bit for each.
Mask flips_of(const GateView& gate, double error);

// Factors a unitary that keeps the number of ones into a diagonal and rotations of two basis states
// each, in the order in which they act. Nothing if it does not keep the number.
std::vector<Table> two_level_factors(const GateView& gate);

}  // namespace simulator::sector::find
