// Which gates keep a Clifford frame from conserving the number of ones.
#pragma once

#include <limits>

#include "plan/rotations/clifford.hpp"
#include "sector/find/gate_list.hpp"

namespace simulator::sector::find {

constexpr Place kNowhere = std::numeric_limits<Place>::max();

inline bool is_single_z(const PauliString<>& word) { return !word.x && count(word.z) == 1; }

// A qubit is closed while the frame only moves it to some wire, flips it and gives it phases.
class FrameWatch {
 public:
  explicit FrameWatch(Mask flipped) : flipped_(flipped) {}

  // Takes note of what the gate at `place` has done to the frame.
  void update(const CliffordFrame& frame, Mask qubits, Place place) {
    const Place since = std::min(place, earliest(opened_at_, qubits & open_));
    for_each_bit(qubits, [&](int qubit) {
      const PauliString<>&x = frame.inverse().xs[qubit], &z = frame.inverse().zs[qubit];
      if (!is_single_z(z) || x.x != z.z) {
        open_ |= bit(qubit), opened_at_[qubit] = since;
        return;
      }
      open_ &= ~bit(qubit);
      if (bool(z.power) != bool(flipped_ & z.z)) flipped_ ^= z.z, flipped_at_[lowest(z.z)] = since;
    });
  }

  // The first of the gates that keep some qubit open.
  Place open_since() const { return earliest(opened_at_, open_); }
  // The wires that were flipped when they were last closed.
  Mask flipped() const { return flipped_; }
  // The first of the gates that last flipped each of these wires, either way.
  Place flipped_since(Mask wires) const { return earliest(flipped_at_, wires); }

 private:
  using Places = std::array<Place, kMaxWires>;

  static Place earliest(const Places& places, Mask chosen) {
    Place first = kNowhere;
    for_each_bit(chosen, [&](int i) { first = std::min(first, places[i]); });
    return first;
  }

  Mask open_ = 0, flipped_;
  Places opened_at_{}, flipped_at_{};
};

}  // namespace simulator::sector::find
