// Ops are what the planner schedules: a gate, or a run of gates on the same one or two wires.
#pragma once

#include <array>
#include <cstdint>

#include "plan/ir/gates.hpp"

namespace simulator {

// A gate inside an op. Its bits are those of the op's table.
struct Factor {
  std::size_t offset = 0;
  std::array<int, kBlockBits> targets{};
  int target_count = 0;
  Mask control_mask = 0;
  Mask control_value = 0;
  bool diagonal_table = false;
  bool variable = false;
};

enum class OpKind : std::uint8_t {
  kDense,
  kPermutation,  // Every entry is 0 or 1.
  kPhase,        // Unitary and diagonal, on at most two wires.
  kLookup,       // Any other diagonal.
  kWide,         // Dense on more wires than a block has.
  kRotation,     // A step of rotations, of any weight.
};

// All that the search needs to know of an op. Two ops commute unless one is dense on a wire of
// the other, and only dense wires need a place in the shard, the tile or the block.
struct Footprint {
  Mask dense = 0;
  Mask all = 0;
  Mask table = 0;    // Its wires without the controls.
  float weight = 0;  // The work that the op stands for; zero for diagonals, which can wait.
  OpKind kind = OpKind::kDense;
  bool even = false;  // It keeps the parity of its dense wires.
};

struct Op {
  std::vector<int> wires;  // The bits of its table.
  Mask control_mask = 0;   // Wires outside the table.
  Mask control_value = 0;
  std::vector<Factor> factors;  // Only `offset` counts when there are over kBlockBits wires.
  bool swapped = false;         // A SWAP ends the table, and a relabelling undoes it.
  bool variable = false;
  // A step's own numbers for its wires are, in rising order, those that `wires` had at first.
  std::shared_ptr<const RotationStep> step;

  bool small() const { return wires.size() <= kBlockBits; }
};

// The ops of a gate sequence in order, and the footprint of each.
struct FusedCircuit {
  std::vector<Op> ops;
  std::vector<Footprint> footprints;
};

// Indices into a FusedCircuit, in an order in which they may run.
using OpList = std::vector<int>;

enum class Fusion {
  kNone,     // One op per gate, with the gate's own table.
  kForward,  // Runs are merged.
  kAdjoint,  // Runs are merged, and a variable op is dense on all its table's wires.
};

// Merges gates into ops, and classes those by what holds for all values.
FusedCircuit fuse(const std::vector<Gate>& gates, const KnownTables& known, Fusion fusion,
                  std::vector<int>& wire_of_qubit);

}  // namespace simulator
