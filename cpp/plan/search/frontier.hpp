// Finds the pending ops that can run on a given set of wires.
#pragma once

#include "plan/ir/ops.hpp"

namespace simulator {

using Footprints = std::span<const Footprint>;

// A set of ops, kept only to tell whether another op fails to commute with one of them.
class ConflictSet {
 public:
  bool conflicts_with(const Footprint& op) const { return (op.all & dense_) | (op.dense & all_); }
  void add(const Footprint& op) { dense_ |= op.dense, all_ |= op.all; }

 private:
  Mask dense_ = 0;
  Mask all_ = 0;
};

// Removes from `pending`, and returns, each op that `accept` takes and no earlier one holds back.
template <class Accept>
OpList take_runnable(Footprints footprints, OpList& pending, Accept accept) {
  OpList taken;
  ConflictSet skipped;
  std::size_t kept = 0;
  for (int op : pending) {
    if (!skipped.conflicts_with(footprints[op]) && accept(op)) {
      taken.push_back(op);
    } else {
      skipped.add(footprints[op]);
      pending[kept++] = op;
    }
  }
  pending.resize(kept);
  return taken;
}

// Removes and returns the ops that can run with their dense wires all in `wires`.
inline OpList take_within(Footprints footprints, OpList& pending, Mask wires) {
  return take_runnable(footprints, pending,
                       [&](int op) { return subset(footprints[op].dense, wires); });
}

// Marks the ops that `wanted` picks and all that must run before them, by place in `list`.
template <class Wanted>
std::vector<char> with_ancestors(Footprints footprints, const OpList& list, Wanted wanted) {
  std::vector<char> marks(list.size());
  ConflictSet later;
  for (std::size_t i = list.size(); i-- > 0;) {
    marks[i] = wanted(list[i]) || later.conflicts_with(footprints[list[i]]);
    if (marks[i]) later.add(footprints[list[i]]);
  }
  return marks;
}

// Finds, during a scan of pending ops in order, the wires that each needs: its own, and those of
// all its pending ancestors.
class DependencyTracer {
 public:
  Mask need(const Footprint& op, Mask own) {
    for (Mask rest = op.all; rest; rest &= rest - 1) {
      const int wire = lowest(rest);
      own |= op.dense >> wire & 1 ? after_any_[wire] : after_dense_[wire];
    }
    for (Mask rest = op.all; rest; rest &= rest - 1) {
      const int wire = lowest(rest);
      after_any_[wire] |= own;
      if (op.dense >> wire & 1) after_dense_[wire] = own;
    }
    return own;
  }

 private:
  std::array<Mask, kMaxWires> after_any_{};
  std::array<Mask, kMaxWires> after_dense_{};
};

inline double total_weight(Footprints footprints, const OpList& list) {
  double total = 0;
  for (int op : list) total += footprints[op].weight;
  return total;
}

// The front of a long list of ops, so that a search step does not depend on the list's length.
struct OpWindow {
  OpList ops;
  std::size_t next = 0;  // The first op of the list that has not entered yet.

  void refill(const OpList& list, std::size_t size) {
    while (ops.size() < size && next < list.size()) ops.push_back(list[next++]);
  }
  bool operator==(const OpWindow&) const = default;
};

}  // namespace simulator
