// "Which wires let the most pending ops run", for stages, passes and blocks alike.
#pragma once

#include "plan/frontier.hpp"

namespace simulator {

// As a demand: this much work can run once these wires are at hand. As a choice: in all.
struct WeightedWires {
  Mask wires = 0;
  float weight = 0;
};
using Demands = std::vector<WeightedWires>;

struct WireLimit {
  int capacity = 0;
  Mask pinnable = 0;
  int max_unpinnable = 64;  // How many of the wires may lie outside the anchor.

  bool allows(Mask wires) const {
    return count(wires) <= capacity && count(wires & ~pinnable) <= max_unpinnable;
  }
};

// The demands of those dense ops that could run in the room. `wires` covers all dense wires.
Demands demands_of(Footprints footprints, const OpList& pending, const WireLimit& limit,
                   Mask wires);

// Adds up the demands for equal wires.
void merge(Demands& demands);

// A beam search upwards from no wires. Returns up to `width` choices of each size, best first.
std::vector<WeightedWires> choose_wires(const Demands& demands, const WireLimit& limit, int width);

// A beam search downwards, for rooms that hold nearly every wire: adds `number` of `candidates` to
// `excluded`. Each of `favoured` counts for `bonus`. Returns excluded sets, best first.
std::vector<WeightedWires> exclude_wires(const Demands& demands, Mask excluded, Mask candidates,
                                         int number, int width, Mask favoured = 0, float bonus = 0);

}  // namespace simulator
