// Complex numbers, one per lane of the widest vectors that this file is compiled for.
#pragma once

#include <cstring>
#include <utility>

#include "cpu/tile_kernel.hpp"

namespace simulator::cpu {
// Unnamed, so that each instruction set keeps its own copy.
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

template <class Real>
constexpr int kLanes = kVectorBytes / sizeof(Real);

template <class Real>
struct VectorOf {
  typedef Real Type __attribute__((vector_size(kVectorBytes)));
};
template <class Real>
using Vector = typename VectorOf<Real>::Type;

template <class Real>
struct Pack {
  Vector<Real> re, im;

  template <class Other>
  static Pack everywhere(const std::complex<Other>& value) {
    return {Real(value.real()) - Vector<Real>{}, Real(value.imag()) - Vector<Real>{}};
  }

  template <class ValueOfLane>
  static Pack by_lane(ValueOfLane value_of) {
    Pack pack{};
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const auto value = value_of(lane);
      pack.re[lane] = value.real(), pack.im[lane] = value.imag();
    }
    return pack;
  }

  Pack operator*(const Pack& other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

// The same array in every lane, or a different one in each.
template <class Real>
struct LaneArrays {
  const std::complex<Real>* of[kLanes<Real>];
  bool shared = true;

  template <class ArrayOfLane>
  explicit LaneArrays(ArrayOfLane array_of) {
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      of[lane] = array_of(lane);
      shared &= of[lane] == of[0];
    }
  }

  Pack<Real> operator[](std::size_t i) const {
    if (shared) return Pack<Real>::everywhere(of[0][i]);
    return Pack<Real>::by_lane([&](int lane) { return of[lane][i]; });
  }
};

// Swaps the elements of `low` whose number has the bit `Step` for those of `high` that lack it.
template <int Step, class V, int... I>
[[gnu::always_inline]] inline void swap_elements(V& low, V& high,
                                                 std::integer_sequence<int, I...>) {
  constexpr int size = sizeof...(I);
  const V first = __builtin_shufflevector(low, high, (I & Step ? size + I - Step : I)...);
  high = __builtin_shufflevector(low, high, (I & Step ? size + I : I + Step)...);
  low = first;
}

template <int Step = 1, class V, int Size>
[[gnu::always_inline]] inline void transpose(V (&rows)[Size]) {
  if constexpr (Step < Size) {
#pragma GCC unroll 16
    for (int row = 0; row < Size; ++row) {
      if (row & Step) continue;
      swap_elements<Step>(rows[row], rows[row + Step], std::make_integer_sequence<int, Size>());
    }
    transpose<2 * Step>(rows);
  }
}

// The next larger number that has only bits of `mask`, or zero after the last.
constexpr Mask next_within(Mask value, Mask mask) { return (value - mask) & mask; }

}  // namespace
}  // namespace simulator::cpu
