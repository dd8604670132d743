// Rewriting ops as fewer that do the same.
#pragma once

#include <span>
#include <vector>

#include "sector/op.hpp"

namespace simulator::sector {

// Moves the phases of single wires to the end, multiplies out long runs of Givens rotations within
// each of the conserved `sets`, and joins a pair op with the phases on its two wires.
std::vector<Op> simplified(std::vector<Op> ops, std::span<const Mask> sets);

}  // namespace simulator::sector
