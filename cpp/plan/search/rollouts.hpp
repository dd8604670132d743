// Spends the time in which a device runs a segment's passes on better plans for the rest of it.
#pragma once

#include <deque>

#include "plan/search/passes.hpp"

namespace simulator {

// How a search breaks its ties decides whether a circuit takes a pass more or less, which shows
// only at its end. So near the end, searches that break them differently each run to it, and the
// cheapest plan so far is followed.
class RolloutSearch {
 public:
  // `effort` is that of the search, and decides how many rollouts a pass leaves time for.
  RolloutSearch(PassSearch search, int effort);

  std::optional<PassChoice> next();

  // These are valid once `next` has returned nothing.
  OpList leftovers() const { return search_.leftovers(); }
  double price() const { return search_.price(); }

 private:
  struct Rollout {
    std::deque<PassChoice> passes;
    PassSearch end;
  };

  void roll_out();

  PassSearch search_;
  std::optional<Rollout> best_;
  // Time is counted in passes planned. Each pass that is returned earns some more, and one more
  // if it took no search.
  double earnings_, credit_;
  int rollouts_ = 0;
};

}  // namespace simulator
