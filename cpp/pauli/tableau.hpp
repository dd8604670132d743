// A Clifford operator on any number of qubits, up to its global phase.
#pragma once

#include <array>
#include <utility>

#include "pauli/pauli_string.hpp"

namespace simulator {

// The operator U, as the image U P U^dagger of each qubit's X and Z. If `kQubits` is given, the
// images are stored in place, which suits a gate's own tableau.
template <class Bits = Mask, int kQubits = 0>
struct Tableau {
  using Image = PauliString<Bits>;
  std::conditional_t<kQubits != 0, std::array<Image, kQubits>, std::vector<Image>> xs, zs;

  // The identity.
  explicit Tableau(int qubits = kQubits) {
    if constexpr (!kQubits) xs.resize(qubits), zs.resize(qubits);
    for (int q = 0; q < qubits; ++q) xor_bit(xs[q].x, q, 1), xor_bit(zs[q].z, q, 1);
  }

  // U P U^dagger.
  template <class Other>
  PauliString<Other> operator()(const PauliString<Other>& pauli) const {
    PauliString<Other> image{.power = pauli.power};
    multiply(image, xs, pauli.x);
    multiply(image, zs, pauli.z);
    return image;
  }

  // Each makes it U G, for a gate G that acts first.
  void prepend_h(int q) { std::swap(xs[q], zs[q]); }
  void prepend_s_dag(int q) { (xs[q] *= zs[q]).multiply_by_i(3); }
  void prepend_x(int q) { zs[q].multiply_by_i(2); }
  void prepend_cx(int control, int target) { xs[control] *= xs[target], zs[target] *= zs[control]; }
  void prepend_cz(int first, int second) { xs[first] *= zs[second], xs[second] *= zs[first]; }

 private:
  static void multiply(auto& product, const auto& images, const auto& chosen) {
    if constexpr (kQubits) {
      // On so few qubits a mispredicted branch costs more than all the products.
      for (int q = 0; q < kQubits; ++q) {
        const Mask keep = -bit_at(chosen, q);
        const auto [x, z, power] = images[q];
        product *= Image{Bits(x & keep), Bits(z & keep), std::uint8_t(power & keep)};
      }
    } else {
      for_each_bit(chosen, [&](int q) { product *= images[q]; });
    }
  }
};

}  // namespace simulator
