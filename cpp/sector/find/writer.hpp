// Collects ops and their generators.
#pragma once

#include "plan/rotations/clifford.hpp"
#include "sector/find/find.hpp"
#include "sector/find/rounding.hpp"

namespace simulator::sector::find {

// Phases on one wire wait until the end, since a pair op lets them pass for a change in its own
// phases. Most of them cancel on the way, such as those that give a Givens rotation its axis.
class OpWriter {
 public:
  OpWriter() { waiting_.fill(1); }

  void add_pair(Op op, std::span<const Generator> generators);
  // Entries within `error` of 1 need no op.
  void add_phase(Op op, std::vector<Generator> generators, double error);
  void multiply(Complex phase) { found_.phase *= phase; }
  void note_leak(Place place) { found_.leak = std::min(place, found_.leak.value_or(place)); }

  // Ends with a frame that maps each Z to a single Z.
  SectorOps finish(const CliffordFrame& frame) &&;

 private:
  void append(const Op& op, std::span<const Generator> generators = {});
  // Multiplies a phase with no generator into a recent one of its kind, or else appends it.
  void merge_or_append(const Op& op, double error);
  void add_parity_phase(Mask sign, Complex if_odd, double error);
  void postpone(int wire, Complex phase) { waiting_[wire] = renormalised(waiting_[wire] * phase); }
  bool is_waiting(int wire) const { return !within(waiting_[wire] - 1.0, kEntryError); }

  SectorOps found_;
  // For each wire, the phase of its 1 that follows the ops so far.
  std::array<Complex, kMaxWires> waiting_;
};

}  // namespace simulator::sector::find
