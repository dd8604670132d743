// Assigns the places of a tile to lanes, warps and registers.
#pragma once

#include "cuda/encode/pass_code.hpp"
#include "plan/emit/block.hpp"

namespace simulator::cuda {

// A place, as in plan/emit/block.hpp, for each axis.
using Axes = std::array<Mask, kMaxAxes>;

// What a block's neighbours mean for the pairs that pass_code.hpp describes.
struct Pairing {
  Mask incoming = 0;      // The place by which the block before has paired the tile, if it has.
  Mask next_columns = 0;  // The tile bits that are columns of the next block, if it can read pairs.
};

struct BlockAxes {
  Axes axes;
  bool writes_pairs = false;
};

// Choose the axes of a block or of a cross matrix, avoiding bank conflicts wherever there is a
// choice.
BlockAxes block_axes(const BlockShape& shape, int amplitude_bytes, Pairing pairing);
Axes cross_axes(const BlockShape& shape, int amplitude_bytes);

// Chooses the axes of a phase step, whose terms join the two tile bits of each of `couplings`. Few
// of those are left among the loop axes.
Axes phase_axes(std::span<const Mask> couplings, int tile_bits, int amplitude_bytes);

}  // namespace simulator::cuda
