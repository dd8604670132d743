// Ops that are yet to run, of which some can be taken out ahead of others.
#pragma once

#include <span>
#include <vector>

#include "sector/op.hpp"

namespace simulator::sector {

// Places in a list of ops.
using OpNumbers = std::vector<int>;

// An op may pass another unless one flips a wire of the other.
class OpQueue {
 public:
  // How many ops a search for the next pass reads past.
  static constexpr std::size_t kNear = 1024, kAll = SIZE_MAX;

  OpQueue(std::span<const Op> ops, OpNumbers numbers) : ops_(ops), numbers_(std::move(numbers)) {}

  bool empty() const { return head_ == numbers_.size(); }
  const Op& front() const { return ops_[numbers_[head_]]; }
  std::span<const int> rest() const { return std::span(numbers_).subspan(head_); }

  // Offers `accept` each op that can pass all those that it has not accepted, and returns the
  // places of those that it has. It ends after passing `reach` ops, or, if there are `wires`,
  // once none of them can be flipped any more.
  template <class Accept>
  std::vector<std::size_t> scan(Mask wires, std::size_t reach, Accept accept) const {
    std::vector<std::size_t> places;
    Mask flipped = 0, touched = 0;
    for (std::size_t at = head_; at < numbers_.size() && at - head_ - places.size() < reach; ++at) {
      const Op& op = ops_[numbers_[at]];
      if (!(op.wires() & flipped) && !(op.flip & touched) && accept(op)) {
        places.push_back(at);
        continue;
      }
      flipped |= op.flip, touched |= op.wires();
      if (wires && subset(wires, touched)) break;
    }
    return places;
  }

  // Removes and returns the ops that a scan accepts.
  template <class Accept>
  OpNumbers take(Mask wires, std::size_t reach, Accept accept) {
    const std::vector<std::size_t> places = scan(wires, reach, accept);
    OpNumbers taken(places.size());
    // The others close up towards the back, so that the work does not grow with the whole queue.
    std::size_t left = places.size(), to = left ? places.back() + 1 : head_;
    for (std::size_t at = to; at-- > head_;) {
      const int number = numbers_[at];
      (left && places[left - 1] == at ? taken[--left] : numbers_[--to]) = number;
    }
    head_ = to;
    return taken;
  }

  OpNumbers take_phases(std::size_t reach) {
    return take(0, reach, [](const Op& op) { return !op.flip; });
  }

 private:
  std::span<const Op> ops_;
  OpNumbers numbers_;
  std::size_t head_ = 0;
};

inline OpNumbers all_of(std::span<const Op> ops) {
  OpNumbers numbers(ops.size());
  for (std::size_t i = 0; i < ops.size(); ++i) numbers[i] = static_cast<int>(i);
  return numbers;
}

inline Mask flips_of(std::span<const Op> ops, std::span<const int> numbers) {
  Mask flips = 0;
  for (int number : numbers) flips |= ops[number].flip;
  return flips;
}

}  // namespace simulator::sector
