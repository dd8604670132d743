#include "frame/basis.hpp"

namespace simulator::frame {

Basis::Basis(PauliColumns axes)
    : axes_(std::move(axes)), pending_(axes_.words(), ~Mask{0}), slot_of_(axes_.qubits(), -1) {
  axes_.begin = 0;
}

Basis::Axis Basis::read(std::size_t row) {
  axes_.read(row, word_);
  std::erase_if(word_, [&](const Letter& own) { return slot_of_[own.qubit] < 0 && !own.x; });
  Axis axis{.is_negative = axes_.is_negative(row), .is_certain = word_.empty()};
  for (const Letter& own : word_) {
    if (const int slot = slot_of_[own.qubit]; slot < 0) {
      if (!std::exchange(axis.is_random, true)) idle_ = own;
    } else if (slot < kMostSlots) {
      axis.x |= Mask(own.x) << slot, axis.z |= Mask(own.z) << slot;
    }
  }
  return axis;
}

// Conjugates the axis in hand to Z on one of its qubits. If that is |0>, the gates before the last
// leave the state as it is. If it is active, they are what the kernels' collapse stands for.
void Basis::make_z(Letter pivot) {
  bool is_y = false;
  for (const Letter& own : word_) is_y ^= own.x && own.z;
  for (const Letter& own : word_) {
    if (own.qubit == pivot.qubit) continue;
    if (!pivot.x) axes_.cx(own.qubit, pivot.qubit);
    if (own.x) axes_.cx(pivot.qubit, own.qubit);
  }
  if (!pivot.x) return;
  for (const Letter& own : word_) {
    if (own.qubit != pivot.qubit && own.z) axes_.cz(pivot.qubit, own.qubit);
  }
  if (is_y) axes_.s_dag(pivot.qubit);
  axes_.h(pivot.qubit);
}

void Basis::skip(std::size_t row) {
  flip_bit(pending_.data(), row);
  while (axes_.begin < axes_.end && !pending_[axes_.begin]) ++axes_.begin;
}

int Basis::activate(int qubit) {
  return slot_of_[qubit] = free_.empty() ? slots_++ : free_.extract(free_.begin()).value();
}

Basis::Axis Basis::rotate(std::size_t row) {
  Axis axis = read(row);
  if (axis.is_random) {
    make_z(idle_);
    axis.slot = activate(idle_.qubit);
    axis.x = 0, axis.z = bit(axis.slot % 64), axis.is_negative = axes_.is_negative(row);
  }
  skip(row);
  return axis;
}

Basis::Axis Basis::rotate_plainly(std::size_t row) {
  if (!read(row).is_random) return observe(row);
  for (const Letter& own : word_) {
    if (own.qubit != idle_.qubit && slot_of_[own.qubit] < 0) axes_.cx(idle_.qubit, own.qubit);
  }
  const int slot = activate(idle_.qubit);
  Axis axis = observe(row);
  return axis.slot = slot, axis;
}

Basis::Measured Basis::measure(std::size_t row) {
  Measured found{read(row), {}};
  if (found.is_certain) return skip(row), found;
  // The highest slot goes, so that the amplitudes which are left lie close together.
  const auto rank = [&](const Letter& own) { return std::pair{own.x, slot_of_[own.qubit]}; };
  const Letter pivot = found.is_random ? idle_ : std::ranges::max(word_, {}, rank);
  make_z(pivot);
  found.is_negative = axes_.is_negative(row);
  if (!found.is_random) free_.insert(found.slot = std::exchange(slot_of_[pivot.qubit], -1));
  skip(row);
  for (std::uint32_t i = axes_.begin; i < axes_.end; ++i) {
    if (const Mask rows = axes_.z(pivot.qubit)[i] & pending_[i]) found.flipped.push_back({rows, i});
  }
  return found;
}

Basis::Axis Basis::observe(std::size_t row) {
  const Axis axis = read(row);
  return skip(row), axis;
}

}  // namespace simulator::frame
