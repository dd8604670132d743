// What a back end's tile kernel can do, and what it costs.
#pragma once

#include <array>
#include <cmath>

namespace simulator {

// The tile of a pass over pairs, on either device. A smaller shard has no such passes.
constexpr int kPairTileBits = 12;

// The limits and costs that the planner works with. Costs are in units of one read and write of the
// shard.
struct TileModel {
  // The most steps in a pass, which bounds the size of its tables. Memory traffic stops mattering
  // far below this.
  static constexpr int kMaxSteps = 48;
  int tile_bits = 0;    // The bits of a tile, or zero if stages run gate by gate.
  int pinned_bits = 0;  // The lowest index bits, which every tile includes.

  // The most selectors of a block: wires on which it is diagonal, with a matrix for each value.
  int max_selectors = 0;

  std::array<double, 5> block_cost{};  // By the number of bits that the matrix mixes.
  double phase_cost = 0;
  double permutation_cost = 0;

  // How well arithmetic and memory traffic overlap: 1 for not at all, and larger for better.
  double overlap = 1;

  // A pass over this many bits takes about as long as planning it with the least effort.
  int quick_bits = 0;

  // A step that rotates every pair of amplitudes, and a CNOT of the ladders that it can replace.
  // With zeros, gates are never replaced.
  double pair_cost = 0, ladder_cost = 0;

  // A tile holds the whole shard, and its fused ops run one by one. It then pins no bits.
  bool op_by_op = false;

  // Passes run while the next are planned, so time that the search does not need is free.
  bool asynchronous = false;

  int max_steps = kMaxSteps;

  bool whole_shard() const { return tile_bits == 0; }
  double pass_cost(double steps) const {
    return std::pow(1 + std::pow(steps, overlap), 1 / overlap);
  }
};

}  // namespace simulator
