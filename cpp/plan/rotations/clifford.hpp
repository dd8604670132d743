// A product of Clifford gates, with its global phase and the wires that it acts on.
#pragma once

#include <array>
#include <numbers>

#include "pauli/tableau.hpp"
#include "plan/ir/gates.hpp"

namespace simulator {

// The product C of the gates so far, as the tableau of its inverse, which maps P to C^dagger P C.
// So a later gate that is a sum of Pauli strings can run before C, as the sum of their images.
class CliffordFrame {
 public:
  // Keeping track of C's global phase takes an elimination at each Hadamard gate.
  explicit CliffordFrame(bool tracks_phase) : tracks_phase_(tracks_phase) {}

  void h(int wire) {
    if (tracks_phase_) track_hadamard(wire);
    inverse_.prepend_h(wire);
    update_masks(wire);
  }

  void s(int wire) {
    eighths_ += 2 * (witness_ >> wire & 1);
    inverse_.prepend_s_dag(wire);
    update_masks(wire);
  }

  void x(int wire) {
    witness_ ^= bit(wire);
    inverse_.prepend_x(wire);
    update_masks(wire);
  }

  void cx(int control, int target) {
    witness_ ^= (witness_ >> control & 1) << target;
    inverse_.prepend_cx(control, target);
    update_masks(control), update_masks(target);
  }

  void cz(int first, int second) {
    eighths_ += 4 * (witness_ >> first & witness_ >> second & 1);
    inverse_.prepend_cz(first, second);
    update_masks(first), update_masks(second);
  }

  const Tableau<>& inverse() const { return inverse_; }

  // Whether C is a product of gates on one wire each, and the wires on which it is not trivial.
  bool is_local() const { return !entangled_; }
  Mask moved() const { return moved_; }
  // A number that is equal for equal frames.
  Mask hash() const {
    Mask hash = moved_;
    for (Mask rest = moved_; rest; rest &= rest - 1) {
      for (const PauliString<>& word : {inverse_.xs[lowest(rest)], inverse_.zs[lowest(rest)]}) {
        for (Mask part : {word.x, word.z}) hash = std::rotl(hash * kGoldenRatio ^ part, 29);
      }
    }
    return hash;
  }

  // Adds gates on a wire of a local frame that make it trivial there. Returns their product.
  std::array<Complex, 4> undo(int wire) {
    std::array<Complex, 4> m{1, 0, 0, 1};
    const auto turn = [&] { s(wire), m[2] *= Complex(0, 1), m[3] *= Complex(0, 1); };
    if (inverse_.zs[wire].x) {
      if (inverse_.xs[wire].x) turn();
      h(wire);
      constexpr double kHalf = std::numbers::sqrt2 / 2;
      m = {kHalf * (m[0] + m[2]), kHalf * (m[1] + m[3]), kHalf * (m[0] - m[2]),
           kHalf * (m[1] - m[3])};
    }
    if (inverse_.zs[wire].power) x(wire), m = {m[2], m[3], m[0], m[1]};
    while (moved_ >> wire & 1) turn();
    return m;
  }

  // The number that C is, once it is trivial on all wires.
  Complex phase() const { return std::polar(1.0, (eighths_ & 7) * std::numbers::pi / 4); }

 private:
  void update_masks(int wire) {
    const PauliString<>&x = inverse_.xs[wire], &z = inverse_.zs[wire];
    const Mask own = bit(wire);
    const bool trivial = x == PauliString<>{own, 0, 0} && z == PauliString<>{0, own, 0};
    entangled_ = (entangled_ & ~own) | ((x.x | x.z | z.x | z.z) == own ? 0 : own);
    moved_ = (moved_ & ~own) | (trivial ? 0 : own);
  }

  // The witness's neighbour across the wire has an amplitude only if some X_wire Z^s has an image
  // that flips nothing. That word multiplies the state by i^power, which relates the two
  // amplitudes.
  void track_hadamard(int wire) {
    struct Row {
      PauliString<> image;
      Mask s;
    };
    std::vector<Row> rows;
    const auto reduced = [&](Row row) {
      for (const Row& known : rows) {
        if (row.image.x >> lowest(known.image.x) & 1)
          row = {row.image * known.image, row.s ^ known.s};
      }
      return row;
    };
    for_each_bit(moved_, [&](int other) {
      if (!inverse_.zs[other].x) return;
      if (const Row row = reduced({inverse_.zs[other], bit(other)}); row.image.x)
        rows.push_back(row);
    });
    const Row word = reduced({inverse_.xs[wire], 0});
    const bool was_one = witness_ >> wire & 1;
    const int neighbour = (2 * odd(word.s & witness_) - word.image.power) & 3;
    witness_ &= ~bit(wire);
    if (word.image.x) return;
    // The amplitude with the wire at 1 is i^ratio times that with it at 0.
    const int ratio = (was_one ? -neighbour : neighbour) & 3;
    constexpr int kTurnOfSum[] = {0, 1, 0, 7};
    eighths_ = (eighths_ + 2 * neighbour * was_one + kTurnOfSum[ratio]) & 7;
    witness_ |= Mask{ratio == 2} << wire;
  }

  Tableau<> inverse_{kMaxWires};
  Mask entangled_ = 0, moved_ = 0;
  bool tracks_phase_;
  // A basis state on which C |0...0> has an amplitude, and its phase in eighths of a turn.
  Mask witness_ = 0;
  int eighths_ = 0;
};

}  // namespace simulator
