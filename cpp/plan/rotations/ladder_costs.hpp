// What gates cost as they are and as rotations, in reads and writes of the shard.
#pragma once

#include <array>

#include "plan/ir/gates.hpp"
#include "plan/ir/model.hpp"

namespace simulator {

// A flip's share of a pass, which holds about nine new ones.
constexpr double kFlipCost = 0.09;

inline double rotation_step_cost(const TileModel& model, double mixed_share, bool flips) {
  constexpr double kEmptyStep = 0.15;
  return model.pair_cost * (kEmptyStep + mixed_share) + kFlipCost * flips;
}

// Guesses what each of a run of gates adds to the passes that it would be fused into.
class GateCosts {
 public:
  GateCosts(const KnownTables& known, const TileModel& model)
      : known_(known), unit_(model.ladder_cost / kMargin) {
    partner_.fill(-1);
  }

  double next(const Gate& gate) { return unit_ * share_of(gate); }

 private:
  // The guess is rough, so gates keep their route unless they lose by this factor.
  static constexpr double kMargin = 1.25;
  // Against a CNOT of a ladder: a diagonal, a gate on one wire, and a matrix on three or four.
  static constexpr double kDiagonalShare = 0.15, kSingleShare = 0.3, kWideShare = 9;

  double share_of(const Gate& gate) {
    const Mask wires = gate.wires();
    if (count(wires) < 2) return gate.flip(known_) != Mask{0} ? kSingleShare : 0;
    const int first = lowest(wires), last = highest(wires);
    const bool repeats = count(wires) == 2 && partner_[first] == last && partner_[last] == first;
    for (Mask rest = wires; rest; rest &= rest - 1) partner_[lowest(rest)] = -1;
    if (count(wires) == 2) partner_[first] = last, partner_[last] = first;
    if (repeats) return 0;
    return gate.flip(known_) == Mask{0} ? kDiagonalShare : gate.targets.size() > 2 ? kWideShare : 1;
  }

  KnownTables known_;
  double unit_;
  std::array<int, kMaxWires> partner_;  // The other wire of each wire's last gate on two.
};

}  // namespace simulator
