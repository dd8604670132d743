// A Pauli operator on any number of qubits.
#pragma once

#include "bits/bit_vector.hpp"

namespace simulator {

// i^power X^x Z^z, so Y has both bits and the power 1. `Bits` is an unsigned integer with a bit for
// each qubit, or a BitVector.
template <class Bits = Mask>
struct PauliString {
  Bits x{}, z{};
  std::uint8_t power = 0;  // From 0 to 3.

  bool operator==(const PauliString&) const = default;

  void multiply_by_i(int times) { power = (power + times) & 3; }

  template <class Other>
  PauliString& operator*=(const PauliString<Other>& right) {
    multiply_by_i(right.power + 2 * odd_overlap(z, right.x));
    x ^= right.x, z ^= right.z;
    return *this;
  }
  friend PauliString operator*(PauliString left, const PauliString& right) { return left *= right; }

  // The factors on up to 64 `qubits`, renumbered from zero, with the power 0.
  PauliString<> on(std::span<const int> qubits) const {
    PauliString<> part;
    for (int i = 0; i < std::ssize(qubits); ++i) {
      part.x |= bit_at(x, qubits[i]) << i, part.z |= bit_at(z, qubits[i]) << i;
    }
    return part;
  }

  // Multiplies from the right by a string whose qubit i is `qubits[i]`.
  void multiply_on(std::span<const int> qubits, const PauliString<>& right) {
    multiply_by_i(right.power + 2 * odd(on(qubits).z & right.x));
    for (int i = 0; i < std::ssize(qubits); ++i) {
      xor_bit(x, qubits[i], bit_at(right.x, i)), xor_bit(z, qubits[i], bit_at(right.z, i));
    }
  }
};

}  // namespace simulator
