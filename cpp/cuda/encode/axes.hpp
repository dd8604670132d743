// Assigns the places of a tile to lanes, warps and registers.
#pragma once

#include "cuda/encode/pass_code.hpp"
#include "plan/block.hpp"

namespace simulator::cuda {

// A place, as in plan/block.hpp, for each axis.
using Axes = std::array<Mask, kMaxAxes>;

// Choose the axes of a block or of a cross matrix, avoiding bank conflicts wherever there is a
// choice.
Axes block_axes(const BlockShape& shape, int amplitude_bytes);
Axes cross_axes(const BlockShape& shape, int amplitude_bytes);

}  // namespace simulator::cuda
