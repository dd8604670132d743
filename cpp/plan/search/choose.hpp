// Finds the wires that let the most pending ops run, for stages, passes and blocks alike.
#pragma once

#include "plan/search/frontier.hpp"

namespace simulator {

// A set of wires and an amount of work. A demand has the work that needs just these wires, and a
// choice has all the work that they allow.
struct WeightedWires {
  Mask wires = 0;
  float weight = 0;
};
// A list of demands mostly has up to this many.
constexpr std::size_t kUsualDemands = 32;

using Demands = std::vector<WeightedWires>;

// Which sets of wires fit in a shard, a tile or a block.
struct WireLimit {
  int capacity = 0;
  Mask pinnable = 0;        // The wires that can go in a tile's pinned bits.
  int max_unpinnable = 64;  // How many wires may be outside `pinnable`.

  bool allows(Mask wires) const {
    return count(wires) <= capacity && count(wires & ~pinnable) <= max_unpinnable;
  }
};

// Lists the demands of the dense ops that fit the limit. `wires` covers all dense wires.
Demands demands_of(Footprints footprints, const OpList& pending, const WireLimit& limit,
                   Mask wires);

// Adds up the demands for equal wires.
void merge(Demands& demands);

// Chooses wires by a beam search that starts from none. Returns up to `width` choices of each size,
// best first. Each `variant` breaks ties in its own way.
std::vector<WeightedWires> choose_wires(const Demands& demands, const WireLimit& limit, int width,
                                        int variant = 0);

// Chooses wires to leave out, by a beam search, for limits that allow nearly all. Adds `number` of
// `candidates` to `excluded`; each of `favoured` counts for `bonus`. Returns excluded sets, best
// first.
std::vector<WeightedWires> exclude_wires(const Demands& demands, Mask excluded, Mask candidates,
                                         int number, int width, Mask favoured = 0, float bonus = 0);

}  // namespace simulator
