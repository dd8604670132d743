// Arithmetic on the table of one gate, which has at most 64 rows unless it is a diagonal.
#pragma once

#include "sector/find/gate_list.hpp"
#include "sector/op.hpp"

namespace simulator::sector::find {

using Table = std::vector<Complex>;

constexpr Matrix2 kIdentity{1, 0, 0, 1};

inline Matrix2 product(const Matrix2& a, const Matrix2& b) {
  return {a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3], a[2] * b[0] + a[3] * b[2],
          a[2] * b[1] + a[3] * b[3]};
}

inline Matrix2 adjoint(const Matrix2& m) {
  return {conj(m[0]), conj(m[2]), conj(m[1]), conj(m[3])};
}

// The matrix of a gate on one wire, which may be the control of a global phase.
inline Matrix2 single_matrix(const GateView& gate) {
  if (gate.control_value) return {1, 0, 0, gate.table[0]};
  if (gate.control_mask) return {gate.table[0], 0, 0, 1};
  return {gate.at(0, 0), gate.at(0, 1), gate.at(1, 0), gate.at(1, 1)};
}

bool is_unitary(const GateView& gate);

// The full matrix A U^dagger, for a gate U and a table A of the same form.
Table times_adjoint(Values table, const GateView& gate);

// The ways in which the entries of a table flip its targets, a bit for each.
Mask flips_of(const GateView& gate, double error);

// Factors a unitary that keeps the number of ones into a diagonal and rotations of two basis states
// each, in the order in which they act. Nothing if it does not keep the number.
std::vector<Table> two_level_factors(const GateView& gate);

}  // namespace simulator::sector::find
