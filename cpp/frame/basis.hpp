// The frame, as it changes with each rotation and measurement.
#pragma once

#include <set>
#include <utility>

#include "pauli/pauli_columns.hpp"

namespace simulator::frame {

// Writes the state as C (phi ⊗ |0...0>), and keeps the axes that are yet to come in the basis of C.
// The qubits of phi are active, and each has a slot: a bit of the amplitude index.
class Basis {
 public:
  static constexpr int kMostSlots = 62;

  // What an axis is on the slots. The masks hold only while there are at most kMostSlots.
  struct Axis {
    Mask x = 0, z = 0;
    int slot = -1;  // The one that a rotation brings in, or that a measurement gives up.
    bool is_negative = false;
    bool is_random = false;   // It flips a qubit that was not active.
    bool is_certain = false;  // It is a stabiliser.
  };

  struct Measured : Axis {
    // The later axes whose signs change if the outcome, before the axis's own sign, is 1.
    SparseBits flipped;
  };

  explicit Basis(PauliColumns axes);

  int active() const { return slots_ - std::ssize(free_); }
  int most_active() const { return slots_; }

  // Each takes one row of the axes. A rotation by a new axis makes it Z on a new slot, in |+>.
  Axis rotate(std::size_t row);
  // Instead, this changes only the qubits that are |0>, and a new slot starts as that. So rotations
  // with equal flips keep them equal.
  Axis rotate_plainly(std::size_t row);
  Measured measure(std::size_t row);
  Axis observe(std::size_t row);
  void skip(std::size_t row);

 private:
  Axis read(std::size_t row);
  int activate(int qubit);
  void make_z(Letter pivot);

  PauliColumns axes_;
  std::vector<Mask> pending_;
  std::vector<int> slot_of_;  // By qubit, or -1.
  std::set<int> free_;
  int slots_ = 0;
  // The axis in hand without its Z on qubits that are |0>, and the first of those that it flips.
  std::vector<Letter> word_;
  Letter idle_{};
};

}  // namespace simulator::frame
