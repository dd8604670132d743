// A product of Clifford gates, kept as what it makes of Pauli words.
#pragma once

#include <array>

#include "plan/ir/gates.hpp"

namespace simulator {

// i^power X^x Z^z.
struct PauliWord {
  Mask x = 0, z = 0;
  int power = 0;

  PauliWord operator*(const PauliWord& right) const {
    return {x ^ right.x, z ^ right.z, (power + right.power + 2 * odd(z & right.x)) & 3};
  }
  bool operator==(const PauliWord&) const = default;
};

// The product C of the gates so far, as the image C^dagger P C of each wire's X and Z. So a later
// gate that is a sum of words can run before C, as the sum of their images.
class CliffordFrame {
 public:
  // Keeping track of C's global phase takes an elimination at each Hadamard gate.
  explicit CliffordFrame(bool tracks_phase);

  void h(int wire);
  void s(int wire);
  void x(int wire);
  void cx(int control, int target);
  void cz(int first, int second);

  const PauliWord& image_of_x(int wire) const { return x_[wire]; }
  const PauliWord& image_of_z(int wire) const { return z_[wire]; }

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
  void note(int wire);
  void track_hadamard(int wire);

  std::array<PauliWord, kMaxWires> x_, z_;
  Mask entangled_ = 0, moved_ = 0;
  bool tracks_phase_;
  // A basis state on which C |0...0> has an amplitude, and its phase in eighths of a turn.
  Mask witness_ = 0;
  int eighths_ = 0;
};

}  // namespace simulator
