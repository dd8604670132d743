// Which places of the tile go to which lanes, warps and registers.
#pragma once

#include "cuda/encode/pass_code.hpp"
#include "plan/block.hpp"

namespace simulator::cuda {

// A place, as in plan/block.hpp, for each axis.
using Axes = std::array<Mask, kMaxAxes>;

// Both avoid bank conflicts wherever the step leaves a choice.
Axes block_axes(const BlockShape& shape, int amplitude_bytes);
Axes cross_axes(const BlockShape& shape, int amplitude_bytes);

}  // namespace simulator::cuda
