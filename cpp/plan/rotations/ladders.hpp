// Finds the Pauli rotations and excitations that a circuit spells out with Clifford gates.
//
// A stretch of gates is carried as a frame, with the other gates as rotations before it. Where the
// frame comes back to gates on single wires, the stretch is no more than those rotations. They take
// its place if the model finds them cheaper.
#pragma once

#include <limits>

#include "plan/ir/model.hpp"
#include "plan/ir/rotation.hpp"

namespace simulator {

// How much a plan may take on, in reads and writes of the shard. Each gate adds `per_gate` more.
struct Allowance {
  double cost = std::numeric_limits<double>::infinity(), per_gate = 0;
};

struct LadderPolicy {
  const TileModel& model;
  int local_bits, rank_bits;
  bool gradient;
  Allowance left{};
  // Whether angles near a quarter turn are split into that and a small rotation.
  bool splits_angles = false;
};

struct Section {
  std::vector<Gate> gates;
  // The place of the first gate that was left out, if any was.
  std::optional<std::size_t> end;
};

// Replaces stretches of the gates with gates that each stand for a step. Once the allowance is
// spent it leaves out the rest, but it never ends inside a ladder.
Section with_rotations(std::vector<Gate> gates, const KnownTables& known, LadderPolicy policy);

}  // namespace simulator
