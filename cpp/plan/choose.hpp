// "Which wires let the most pending ops run", for stages, passes and blocks alike.
#pragma once

#include "plan/frontier.hpp"

namespace simulator {

// As a demand: this much work can run once these wires are at hand. As a choice: in all.
struct Weighted {
  Mask wires = 0;
  float weight = 0;
};
using Demands = std::vector<Weighted>;

struct Room {
  int capacity = 0;
  Mask anchor = 0;
  int outside_anchor = 64;  // How many of the wires may lie outside the anchor.

  bool holds(Mask wires) const {
    return count(wires) <= capacity && count(wires & ~anchor) <= outside_anchor;
  }
};

// The demands of those dense ops that could run in the room. `wires` covers all dense wires.
Demands demands_of(Footprints prints, const OpList& pending, const Room& room, Mask wires);

// Adds up the demands for equal wires.
void merge(Demands& demands);

// A beam search upwards from no wires. Returns up to `width` choices of each size, best first.
std::vector<Weighted> choose_wires(const Demands& demands, const Room& room, int width);

// A beam search downwards, for rooms that hold nearly every wire: adds `number` of `candidates` to
// `excluded`. Each of `favoured` counts for `bonus`. Returns excluded sets, best first.
std::vector<Weighted> exclude_wires(const Demands& demands, Mask excluded, Mask candidates,
                                    int number, int width, Mask favoured = 0, float bonus = 0);

}  // namespace simulator
