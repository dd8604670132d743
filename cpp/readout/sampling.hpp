// Sampling. One pass sums the probabilities of short chunks of the shard, and a tree of sums is
// built on those. Each shot then descends it on its own, so shots need no sorting or shuffling.
#pragma once

#include <algorithm>

#include "readout/device.hpp"
#include "readout/indexing.hpp"

namespace simulator::readout {

// A tree of sums of probabilities. Level 0 has the chunks' sums, and the last one sum for each row.
struct ProbabilityTree {
  static constexpr int kBranchBits = 4;
  int depth = 0;
  Rows<double> levels[64 / kBranchBits + 1];
};

struct SumChildren {
  Rows<double> children, parents;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const int branch_bits = children.bits - parents.bits;
    for (unsigned step = 0; step < range.count; ++step) {
      const double* first = children[row] + (range[step] << branch_bits);
      double sum = 0;
      for (int child = 0; child < 1 << branch_bits; ++child) sum += first[child];
      parents[row][range[step]] = sum;
    }
  }
};

template <class Device, class Real>
ProbabilityTree build_tree(Device& device, Rows<Complex<Real>> shard, std::size_t rows) {
  constexpr int kShortestChunkBits = 5;
  const int most_bits = std::max(0, kPartialBits - bits_to_count(rows));
  ProbabilityTree tree;
  std::size_t size = 0;
  for (int bits = std::clamp(shard.bits - kShortestChunkBits, 0, most_bits);;
       bits = std::max(0, bits - ProbabilityTree::kBranchBits)) {
    tree.levels[tree.depth++].bits = bits;
    size += rows << bits;
    if (bits == 0) break;
  }
  Rows<double>* levels = tree.levels;
  levels[0].data = device.template scratch<double>(Slot::kPartial, size);
  device.sum_chunks(shard.data, shard.bits - levels[0].bits, rows << levels[0].bits,
                    levels[0].data);
  for (int level = 1; level < tree.depth; ++level) {
    levels[level].data = levels[level - 1][rows];
    device.template for_each<Device::kLoopsPerThread>(
        rows, bit(levels[level].bits), bit(ProbabilityTree::kBranchBits),
        SumChildren{levels[level - 1], levels[level]});
  }
  return tree;
}

// Element `number` of a SplitMix64 stream, in [0, 1). Every rank can compute any of them.
SIMULATOR_PORTABLE double uniform(Mask seed, Mask number) {
  Mask mixed = seed + (number + 1) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((mixed ^ mixed >> 31) >> 11) * 0x1p-53;
}

template <class Real>
struct Randomize {
  Rows<Complex<Real>> shard;
  Mask high_bits, seed;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask number = 2 * (high_bits | range[step]);
      shard[row][range[step]] = {Real(uniform(seed, number) - 0.5),
                                 Real(uniform(seed, number + 1) - 0.5)};
    }
  }
};

// The candidate that `point` falls into; `point` becomes its place within that one. Rounding can
// put it past the end, and even then a candidate of weight zero is never chosen.
template <class Weight>
SIMULATOR_PORTABLE Mask choose(Mask candidates, double& point, Weight weight_of) {
  Mask chosen = 0;
  for (Mask candidate = 0; candidate < candidates; ++candidate) {
    const double weight = weight_of(candidate);
    if (weight > 0) chosen = candidate;
    if (point < weight) break;
    point -= weight;
  }
  return chosen;
}

template <class Real>
struct Draw {
  ProbabilityTree tree;
  Rows<Complex<Real>> shard;
  Mask high_bits;
  const double* shares;
  std::size_t shards;
  XorMap to_outcome;
  Mask seed, first, shots_per_row;
  const Mask* rows;  // The row of each shot, or null.
  Mask* outcomes;

  SIMULATOR_PORTABLE Mask outcome(std::size_t row, double point) const {
    const double* share = shares + row * shards;
    const Mask owner = choose(shards, point, [&](Mask other) { return share[other]; });
    if (owner != high_bits >> shard.bits) return 0;
    point *= tree.levels[tree.depth - 1][row][0] / share[owner];
    Mask node = 0;
    for (int level = tree.depth - 2; level >= 0; --level) {
      const int branch_bits = tree.levels[level].bits - tree.levels[level + 1].bits;
      node <<= branch_bits;
      const double* children = tree.levels[level][row] + node;
      node |= choose(Mask{1} << branch_bits, point, [&](Mask child) { return children[child]; });
    }
    const int chunk_bits = shard.bits - tree.levels[0].bits;
    node <<= chunk_bits;
    const Complex<Real>* chunk = shard[row] + node;
    node |= choose(Mask{1} << chunk_bits, point, [&](Mask at) { return probability(chunk[at]); });
    return to_outcome(high_bits | node);
  }

  SIMULATOR_PORTABLE void operator()(std::size_t, ThreadRange range) const {
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask shot = range[step], row = rows ? rows[shot] : shot / shots_per_row;
      outcomes[shot] = outcome(row, uniform(seed, first + shot));
    }
  }
};

}  // namespace simulator::readout
