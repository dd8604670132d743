// What a back end's tile kernel can do, and what it costs.
#pragma once

#include <array>
#include <cmath>

namespace simulator {

// Costs are in units of one read and write of the shard.
struct TileModel {
  // Far past the point where memory traffic matters; it bounds the size of a pass's tables.
  static constexpr int kMaxSteps = 48;
  int tile_bits = 0;    // Zero for a back end that takes a whole stage gate by gate.
  int pinned_bits = 0;  // The lowest index bits, which every tile includes.

  // A block has a matrix for each value of its selectors: wires on which it is diagonal.
  int max_selectors = 0;
  int max_tile_bits_per_block = 6;

  std::array<double, 5> block_cost{};  // By the number of bits that the matrix mixes.
  double phase_cost = 0;
  double permutation_cost = 0;

  // 1 when arithmetic and memory traffic take turns; larger as they overlap better.
  double overlap = 1;

  // A pass over this many bits takes about as long as planning it with the least effort.
  int quick_bits = 0;

  int max_steps = kMaxSteps;

  bool whole_shard() const { return tile_bits == 0; }
  double pass_cost(double steps) const {
    return std::pow(1 + std::pow(steps, overlap), 1 / overlap);
  }
};

}  // namespace simulator
