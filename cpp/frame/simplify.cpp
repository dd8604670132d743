// Joins rotations about one axis, and leaves their quarter turns to the frame.
//
// The rotations that still commute with all that came after them are carried forward through the
// Clifford gates. One that meets its own axis again moves there, so a sum that is a Clifford angle
// changes only what has yet to be read.
#include <cmath>
#include <numbers>

#include "frame/circuit.hpp"

namespace simulator::frame {
namespace {

// An angle this near to a Clifford one is that, but for rounding. Synthesis leaves such errors.
constexpr double kRounding = 1e-13;
// The rotations that are carried along. Older ones give up their rows.
constexpr std::size_t kCarried = 4096;

struct Split {
  int quarters;
  double rest;
};

Split split(double angle) {
  // These reduce a huge angle exactly, which a remainder by the nearest double to pi would not.
  if (std::abs(angle) > 64) angle = std::atan2(std::sin(angle), std::cos(angle));
  const double quarters = std::nearbyint(angle / (std::numbers::pi / 2));
  const double rest = angle - quarters * (std::numbers::pi / 2);
  return {int(quarters) & 3, std::abs(rest) <= kRounding ? 0 : rest};
}

// The rotations that could still move to the place in hand.
class Movable {
 public:
  Movable(int qubits, std::size_t most)
      : axes(qubits, most), open_(axes.words()), places_(64 * axes.words()) {
    axes.end = 0;
  }

  PauliColumns axes;

  void block_by(Word word) {
    for (std::size_t i = 0; i < axes.end; ++i) {
      if (open_[i]) open_[i] &= ~axes.anticommuting(word, i);
    }
  }

  // Removes the one about this axis. Returns its place and whether its axis is the opposite.
  std::optional<std::pair<std::size_t, bool>> take(Word word) {
    for (std::size_t i = 0; i < axes.end; ++i) {
      Mask alike = open_[i];
      for (const Letter& own : word) {
        alike &= ~(axes.x(own.qubit)[i] ^ -Mask(own.x)) & ~(axes.z(own.qubit)[i] ^ -Mask(own.z));
      }
      for (int qubit = 0; alike && qubit < axes.qubits(); ++qubit) {
        const Mask others = alike & (axes.x(qubit)[i] | axes.z(qubit)[i]);
        if (others && std::ranges::find(word, qubit, &Letter::qubit) == word.end()) alike ^= others;
      }
      if (!alike) continue;
      const std::size_t row = 64 * i + lowest(alike);
      flip_bit(open_.data(), row);
      return std::pair{places_[row], axes.is_negative(row)};
    }
    return {};
  }

  void add(Word word, std::size_t place) {
    if (next_ % 64 == 0) start_word();
    axes.multiply(next_, word);
    flip_bit(open_.data(), next_);
    places_[next_++] = place;
  }

 private:
  // Goes on in the first word of rows that has none open, or else in the one after the last used.
  void start_word() {
    std::size_t i = std::ranges::find(open_, 0) - open_.begin();
    if (i == open_.size()) i = next_ / 64 % open_.size();
    for (int qubit = 0; qubit < axes.qubits(); ++qubit) axes.x(qubit)[i] = axes.z(qubit)[i] = 0;
    open_[i] = axes.signs()[i] = 0;
    next_ = 64 * i, axes.end = std::max(axes.end, i + 1);
  }

  std::vector<Mask> open_;
  std::vector<std::size_t> places_;
  std::size_t next_ = 0;
};

}  // namespace

void Circuit::simplify() {
  Movable movable(qubits, std::min(kCarried, operations.size()));
  std::vector<Operation> kept;
  kept.reserve(operations.size());
  const auto keep_clifford = [&](const Operation& own) {
    conjugate(movable.axes, own, false);
    kept.push_back(own);
  };
  for (Operation own : operations) {
    const Word axis = word(own);
    if (own.is_clifford()) {
      keep_clifford(own);
    } else if (own.kind == Operation::kRotation && own.number < 0) {
      auto [quarters, rest] = split(own.angle);
      if (const auto earlier = rest ? movable.take(axis) : std::nullopt) {
        double& moved = kept[earlier->first].angle;
        const Split sum = split(earlier->second ? rest - moved : rest + moved);
        quarters = (quarters + sum.quarters) & 3, rest = sum.rest, moved = 0;
      }
      if (quarters) keep_clifford({Operation::kTurn, own.first, own.size, quarters});
      if (!(own.angle = rest)) continue;
      movable.block_by(axis);
      movable.add(axis, kept.size());
      kept.push_back(own);
    } else if (own.kind == Operation::kNoise) {
      for (Mask left = channels[own.number].used(); left && movable.axes.end; left &= left - 1) {
        const bool is_z = lowest(left) >= int(own.size);
        const Letter error{axis[lowest(left) % own.size].qubit, !is_z, is_z};
        movable.block_by({&error, 1});
      }
      kept.push_back(own);
    } else {
      movable.block_by(axis);
      kept.push_back(own);
    }
  }
  std::erase_if(kept, [](auto& own) { return own.kind == Operation::kRotation && !own.angle; });
  operations = std::move(kept);
}

}  // namespace simulator::frame
