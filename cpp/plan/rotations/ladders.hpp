// Finds the Pauli rotations and excitations that a circuit spells out with Clifford gates.
//
// A stretch of gates is carried as a frame, with the other gates as rotations before it. Where the
// frame comes back to gates on single wires, the stretch is no more than those rotations. They take
// its place if the model finds them cheaper.
#pragma once

#include "plan/ir/model.hpp"
#include "plan/ir/rotation.hpp"

namespace simulator {

struct LadderPolicy {
  const TileModel& model;
  int local_bits, rank_bits;
  bool gradient;
  // Whether angles near a quarter turn are split into that and a small rotation.
  bool splits_angles = false;
};

// Replaces stretches of the gates with gates that each stand for a step.
std::vector<Gate> with_rotations(std::vector<Gate> gates, const KnownTables& known,
                                 LadderPolicy policy);

}  // namespace simulator
