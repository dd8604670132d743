// Finds ops that keep the number of ones and do the same as some gates, at one row of values.
//
// Single gates need not conserve anything. So Clifford gates are carried to the end in a frame
// (splitter.hpp), and the other gates become rotations in that frame. Those with one flip collect
// in a group until their product conserves (groups.hpp), and are then written as ops (writer.hpp).
#pragma once

#include <optional>

#include "sector/find/gate_list.hpp"
#include "sector/op.hpp"

namespace simulator::sector::find {

// The wanted derivatives: the place of each one's gate U, in rising order, and the tables dU/dx.
struct Derivatives {
  std::span<const std::int64_t> gates;
  Values tables;
};

// (dM/dx) M^-1 for an op's matrix M, in the op's own form. Multiples of the identity on the whole
// state are left out, since they change no expectation value.
struct Generator {
  std::int64_t op, derivative;
  Matrix2 matrix;
};

// The gates equal X on `ones`, then the ops, then `phase`, then a move of each wire w to qubits[w].
struct SectorOps {
  // The first gate that prevents a sector. If there is one, the rest means nothing.
  std::optional<Place> obstacle;
  Mask ones = 0;
  Complex phase = 1;
  std::vector<int> qubits;
  std::vector<Op> ops;
  std::vector<Generator> generators;  // Sorted by op.
  // The first gate whose derivative has a part that changes the number of ones, which is left out.
  std::optional<Place> leak;
};

// Only at the `start` of a circuit may `ones` be other than zero.
SectorOps find_ops(const GateList& gates, const Derivatives& derivatives, bool start);

}  // namespace simulator::sector::find
