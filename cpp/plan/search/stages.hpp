// Cuts a circuit into stages, whose dense wires all lie inside the shard.
#pragma once

#include "plan/search/frontier.hpp"

namespace simulator {

struct Placement {
  Mask global = 0;  // Wires on rank bits.
  Mask far = 0;     // Those of them whose bit tells nodes apart.
  bool operator==(const Placement&) const = default;
};

struct Stage {
  Placement placement;
  OpList ops;
};

// Chooses the stages and their placements, by a beam search of this `width`. From |0...0> (`blank`)
// the first stage may be placed anywhere, and a wire's first move into the shard sends nothing.
// Otherwise the first stage has the entry placement. A wire never moves from one rank bit straight
// to another.
//
// The network is the slowest link, so the far wires are planned first, as if each node were one
// rank. The other rank bits then make the best of that.
//
// If the state is `spilled`, the far bits select the rank and the others a shard in host memory.
// Each stage then copies every live amplitude, however few wires it moves.
std::vector<Stage> plan_stages(Footprints footprints, Mask wires, Placement entry, bool blank,
                               bool spilled, int width);

}  // namespace simulator
