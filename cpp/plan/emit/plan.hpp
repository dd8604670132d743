// A plan is a list of actions. They are plain data, the same on every rank, and hold no angles.
#pragma once

#include <memory>
#include <variant>

#include "plan/rotations/rotation_pass.hpp"
#include "plan/search/steps.hpp"

namespace simulator {

// One read and write of the shard, a tile at a time. Masks here are index bits; those in the steps
// are wires.
struct Pass {
  std::shared_ptr<const FusedCircuit> circuit;
  std::vector<int> position;  // The index bit of each wire, on entry.
  int local_bits = 0;
  Mask tile = 0;
  // The index bits that have amplitudes on entry. Memory where another bit is set has not been
  // written, and stands for zero. On exit all the tile's bits are live.
  Mask live = 0;
  bool starts_blank = false;  // The state is |0...0>, and none of its memory has been written.
  std::vector<int> source;    // The tile's i-th bit leaves with what its source[i]-th bit held.
  std::vector<Step> steps;
  bool adjoint = false;  // It runs on a state and a co-state, and takes their cross matrices.
  double cost = 0;       // In units of one read and write of the whole shard.
  double progress = 0;   // The share of the plan that is done after it.

  Mask bits_of(Mask wires) const { return scatter_bits(wires, position); }
};

// An exchange between ranks, which swaps the wires of each pair of a local bit and a rank bit.
struct Exchange {
  std::vector<std::pair<int, int>> swaps;
};

// An exchange with rank bits that are not live, which sends nothing. Ranks that differ only in such
// bits hold the same amplitudes, so each moves its own part to where the local bits are zero.
struct Split {
  std::vector<std::pair<int, int>> swaps;
  Mask dead = 0;  // The local bits that are not live afterwards.
};

// Writes the zeros of bits that are not live yet.
struct Fill {
  Mask dead = 0;
};

// A gate as it was given, in index bits.
struct PlacedGate {
  std::vector<int> targets;
  Mask control_mask = 0;
  Mask control_value = 0;
  bool diagonal_table = false;
  std::size_t offset = 0;
};

// One item of a plan. A PlacedGate here is a matrix too wide for a block.
using Action = std::variant<Pass, Exchange, Split, Fill, PlacedGate, RotationPass>;

inline PlacedGate place_gate(const Op& op, std::span<const int> position) {
  PlacedGate gate{{},
                  scatter_bits(op.control_mask, position),
                  scatter_bits(op.control_value, position),
                  op.factors[0].diagonal_table,
                  op.factors[0].offset};
  for (int wire : op.wires) gate.targets.push_back(position[wire]);
  return gate;
}

}  // namespace simulator
