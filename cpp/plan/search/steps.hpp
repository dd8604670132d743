// Orders the ops of one tile into steps, each one trip through the tile.
#pragma once

#include "plan/ir/model.hpp"
#include "plan/search/frontier.hpp"

namespace simulator {

enum class StepKind : std::uint8_t {
  kBlock,        // One small matrix, chosen by the selectors.
  kPhase,        // Any number of phases on one or two wires each.
  kPermutation,  // One table of moves, chosen by the selectors.
  kLookup,       // One diagonal of any width.
  kSequence,     // All ops of a pass over a whole shard, which run one by one.
};

struct Step {
  StepKind kind = StepKind::kBlock;
  OpList ops;
  Mask rows = 0;            // The wires that a block mixes.
  Mask selectors = 0;       // Wires that choose the table; of a permutation, those off the tile.
  bool even = false;        // The block keeps its rows' parity, so is two of half the size.
  bool controlled = false;  // A block of one op, whose controls are tested and not selectors.
  double weight = 0;
  double cost = 0;
};

struct StepPolicy {
  int max_selectors = 0;
  int width = 1;    // The width of the search for a block's wires.
  int variant = 0;  // How that search breaks ties.
};

// Takes steps from `runnable` until no op is left that is dense, holds back a dense one, or is
// flagged in `due`. Stops early at a fixed number of steps.
std::vector<Step> schedule_steps(Footprints footprints, OpList runnable, Mask tile,
                                 const std::vector<char>* due, const TileModel& model,
                                 const StepPolicy& policy);

}  // namespace simulator
