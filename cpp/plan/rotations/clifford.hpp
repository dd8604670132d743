// A product of Clifford gates, with its global phase and the wires that it acts on.
#pragma once

#include <array>

#include "pauli/tableau.hpp"
#include "plan/ir/gates.hpp"

namespace simulator {

// The product C of the gates so far, as the tableau of its inverse, which maps P to C^dagger P C.
// So a later gate that is a sum of Pauli strings can run before C, as the sum of their images.
class CliffordFrame {
 public:
  // Keeping track of C's global phase takes an elimination at each Hadamard gate.
  explicit CliffordFrame(bool tracks_phase) : tracks_phase_(tracks_phase) {}

  void h(int wire);
  void s(int wire);
  void x(int wire);
  void cx(int control, int target);
  void cz(int first, int second);

  const Tableau<>& inverse() const { return inverse_; }

  // Whether C is a product of gates on one wire each, and the wires on which it is not trivial.
  bool is_local() const { return !entangled_; }
  Mask moved() const { return moved_; }
  // A number that is equal for equal frames.
  Mask hash() const;

  // Adds gates on a wire of a local frame that make it trivial there. Returns their product.
  std::array<Complex, 4> undo(int wire);
  // The number that C is, once it is trivial on all wires.
  Complex phase() const;

 private:
  void update_masks(int wire);
  void track_hadamard(int wire);

  Tableau<> inverse_{kMaxWires};
  Mask entangled_ = 0, moved_ = 0;
  bool tracks_phase_;
  // A basis state on which C |0...0> has an amplitude, and its phase in eighths of a turn.
  Mask witness_ = 0;
  int eighths_ = 0;
};

}  // namespace simulator
