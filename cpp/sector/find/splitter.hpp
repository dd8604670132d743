// Splits gates into Clifford gates, which join a frame, and factors that act before that frame.
#pragma once

#include "plan/rotations/euler_angles.hpp"
#include "sector/find/frame_watch.hpp"
#include "sector/find/pauli_sum.hpp"

namespace simulator::sector::find {

// The turns that are taken out of a rotation that is not a Clifford gate. Transpilers merge
// Clifford gates into their neighbours, and so write rz(theta + pi), for one.
enum class Turns { kNone, kHalves, kQuarters };

// What the angles so far say of other ways to read the gates.
struct Hints {
  // Some rotation has such turns to take out.
  bool halves = false, quarters = false;
  // Some angle is very near to a quarter turn, without being one.
  bool near_miss = false;

  void operator|=(const Hints& other) {
    halves |= other.halves, quarters |= other.quarters, near_miss |= other.near_miss;
  }
};

// The gates so far equal the factors so far, then the frame, times a scalar.
class Splitter {
 public:
  // A run that is not `exact` keeps no global phase, and need not notice a table that is not
  // unitary.
  Splitter(Turns turns, Mask ones, bool exact);

  // Replaces `factors` by those of the next gate. False if it has none of the right form.
  bool split(const GateView& gate, Place place);
  // Adds the generator of a derivative of the gate that was split last.
  bool add_generator(const GateView& gate, Values table, std::int64_t derivative);
  // From now on only the frame is kept up.
  void skip_factors() { skips_factors_ = true; }

  std::vector<Factor>& factors() { return factors_; }
  const CliffordFrame& frame() const { return frame_; }
  const FrameWatch& watch() const { return watch_; }
  Complex scalar() const { return scalar_; }
  const Hints& hints() const { return hints_; }

 private:
  // A unitary on two wires with one entry in each column.
  struct Monomial {
    std::array<Mask, 4> rows;
    std::array<Complex, 4> entries;
  };

  bool add_single(const GateView& gate);
  bool add_controlled_pauli(const GateView& gate);
  bool add_double(const GateView& gate);
  bool add_monomial(std::span<const int> wires, const Monomial& monomial);
  void add_two_words(const Term& first, const Term& second);
  bool add_table(const GateView& gate);
  bool add_wide_diagonal(const GateView& gate);
  bool add_factor(const GateView& gate);

  // The phase gate of an angle on one wire.
  void add_phase(int wire, double angle);
  // Adds exp(-i angle word / 2) but for some quarter turns, which it returns.
  int add_rotation(const PauliString<>& word, double angle);
  void turn_frame(const PauliString<>& word, int turns);
  // A gate's image in the frame, whatever flips that has.
  std::optional<Factor> image_of(GateView gate, Role role) const;

  Turns turns_;
  bool exact_, skips_factors_ = false;
  Hints hints_;
  CliffordFrame frame_;
  FrameWatch watch_;
  Complex scalar_ = 1;
  Place place_ = 0;
  std::vector<Factor> factors_;
};

}  // namespace simulator::sector::find
