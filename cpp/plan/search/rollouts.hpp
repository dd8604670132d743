// Spends the time in which a device runs a segment's passes on better plans for the rest of it.
#pragma once

#include <algorithm>
#include <deque>

#include "plan/search/passes.hpp"

namespace simulator {

// How a search breaks its ties decides whether a circuit takes a pass more or less, which shows
// only at its end. So near the end, searches that break them differently each run to it, and the
// cheapest plan so far is followed.
class RolloutSearch {
 public:
  // `effort` is that of the search, and decides how many rollouts a pass leaves time for.
  RolloutSearch(PassSearch search, int effort)
      : search_(std::move(search)),
        earnings_(effort < kLeastEffort
                      ? 0
                      : std::min(std::ldexp(2, effort - kLeastEffort), kMostEarnings)),
        // The first pass starts only once the second is chosen.
        credit_(-earnings_) {}

  std::optional<PassChoice> next() {
    while (search_.cost_left() > 1 && credit_ >= search_.cost_left()) {
      credit_ -= search_.cost_left();
      roll_out();
    }
    credit_ = std::min(credit_ + earnings_ + bool(best_), kMostCredit);
    if (!best_) return search_.next();
    if (best_->passes.empty()) {
      search_ = best_->end;
      return std::nullopt;
    }
    PassChoice pass = std::move(best_->passes.front());
    best_->passes.pop_front();
    search_.follow(pass);
    return pass;
  }

  // These are valid once `next` has returned nothing.
  OpList leftovers() const { return search_.leftovers(); }
  double price() const { return search_.price(); }

 private:
  // Below this effort a pass is over before a rollout could plan two.
  static constexpr int kLeastEffort = 3;
  // On a 2 GHz core, rollouts then take a quarter of the time of the passes on an H100, or less.
  static constexpr double kMostEarnings = 8;
  // The device's queue has to hold enough passes for the longest rollout.
  static constexpr double kMostCredit = 32;

  struct Rollout {
    std::deque<PassChoice> passes;
    PassSearch end;
  };

  void roll_out() {
    Rollout rollout{{}, search_};
    rollout.end.vary(rollouts_++);
    while (auto pass = rollout.end.next()) rollout.passes.push_back(std::move(*pass));
    const auto cost = [&](const Rollout& one) {
      return one.end.cost_with_leftovers(search_.price());
    };
    if (!best_ || cost(rollout) < cost(*best_)) best_ = std::move(rollout);
  }

  PassSearch search_;
  std::optional<Rollout> best_;
  // Time is counted in passes planned. Each pass that is returned earns some more, and one more
  // if it took no search.
  double earnings_, credit_;
  int rollouts_ = 0;
};

}  // namespace simulator
