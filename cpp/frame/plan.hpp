// The steps of one shot on the active qubits, in an order that all shots share.
#pragma once

#include "frame/basis.hpp"
#include "frame/order.hpp"
#include "frame/shot.hpp"

namespace simulator::frame {

// Its axis is the Hermitian Pauli word with the masks `x` and `z` on the slots.
struct Step {
  Operation::Kind kind;
  Mask x = 0, z = 0;
  // The slot that a measurement leaves in |0>, or that a rotation brings in, or -1. It comes in as
  // |0> if the rotation has flips, and otherwise as |+>.
  int slot = -1;
  // As for a node. A measurement writes its outcome there, as part of its effect.
  std::uint32_t bit = 0;
  Range effect{};
  int number = -1;  // As for an operation.
  double angle = 0;
};

// A measurement with flips pairs each index i that lacks the slot with i ^ x. The outcome m leaves
// a[i] + (-1)^(m + |z & i|) (-i)^y a[i ^ x], where y is the parity of x & z. One with no flip keeps
// the indices with the parity m under z.
struct Plan {
  Plan(const Reduction& reduction, Order order, Basis::Axis (Basis::*rotate)(std::size_t));

  // The most active qubits. There are no steps if they pass Basis::kMostSlots.
  int qubits = 0;
  double cost = 0;  // The amplitudes that are held, summed over the rotations and measurements.
  std::vector<Step> steps;

  // What a shot draws before its steps. See ShotTables.
  std::uint32_t output_words, bits;
  std::vector<WordAt> effect_words;
  std::vector<Range> coins, errors;
  Range constant{};
  std::vector<Site> sites;
  std::vector<double> hazards;
  std::vector<Outcome> outcomes;

  // How many errors a shot is expected to have that change a rotation, and how many coins do.
  double rotation_errors = 0;
  int rotation_coins = 0;

 private:
  Range store(const SparseBits& effect);
  void add_checks(const Reduction& reduction);
  void add_noise(const Reduction& reduction);
};

// Plans for few active qubits. See search_events for `most_work`.
Plan narrowest_plan(const Reduction& reduction, double most_work);

// Plans in the circuit's own order, so that measurements at its end come after all rotations.
Plan plan_in_order(const Reduction& reduction);

}  // namespace simulator::frame
