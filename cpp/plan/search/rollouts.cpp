#include "plan/search/rollouts.hpp"

#include <algorithm>
#include <cmath>

namespace simulator {
namespace {

// Below this effort a pass is over before a rollout could plan two.
constexpr int kLeastEffort = 3;
// On a 2 GHz core, rollouts then take a quarter of the time of the passes on an H100, or less.
constexpr double kMostEarnings = 8;
// The device's queue has to hold enough passes for the longest rollout.
constexpr double kMostCredit = 32;

}  // namespace

RolloutSearch::RolloutSearch(PassSearch search, int effort)
    : search_(std::move(search)),
      earnings_(effort < kLeastEffort
                    ? 0
                    : std::min(std::ldexp(2, effort - kLeastEffort), kMostEarnings)),
      // The first pass starts only once the second is chosen.
      credit_(-earnings_) {}

std::optional<PassChoice> RolloutSearch::next() {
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

void RolloutSearch::roll_out() {
  Rollout rollout{{}, search_};
  rollout.end.vary(rollouts_++);
  while (auto pass = rollout.end.next()) rollout.passes.push_back(std::move(*pass));
  const auto cost = [&](const Rollout& one) {
    return one.end.cost_with_leftovers(search_.price());
  };
  if (!best_ || cost(rollout) < cost(*best_)) best_ = std::move(rollout);
}

}  // namespace simulator
