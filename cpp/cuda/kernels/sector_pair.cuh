// What a GPU thread does to one pair of a sector's amplitudes, and the sums of an adjoint pass.
#pragma once

#include "cuda/kernels/readout_pauli.cuh"
#include "sector/device_kernels.hpp"

namespace simulator::sector::gpu {

using readout::gpu::kAllLanes;
using readout::gpu::kWarpSize;

// The threads of a thread block, and the columns of a strip, in the kernels that work on rows.
constexpr unsigned kRowThreads = 128;

// A block's amplitudes in parts. Each has one of the `strips` of columns, in every `row_stride`-th
// row.
struct RowGrid {
  Block block;
  unsigned strips, row_stride;

  SIMULATOR_PORTABLE unsigned parts() const { return strips * row_stride; }
  SIMULATOR_PORTABLE unsigned strip(unsigned part) const { return part % strips; }
  SIMULATOR_PORTABLE unsigned first_row(unsigned part) const { return part / strips; }
};

// Thread blocks add their cross matrices to one of so many copies, so that they seldom queue.
constexpr unsigned kCrossCopies = 16;

// Flips the sign bit, which keeps the work off the floating-point units.
template <class Real>
__device__ __forceinline__ Real negated_if(bool negates, Real value) {
  using Bits = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  Bits bits;
  memcpy(&bits, &value, sizeof bits);
  bits ^= Bits{negates} << (8 * sizeof bits - 1);
  memcpy(&value, &bits, sizeof bits);
  return value;
}

template <class Real>
__device__ __forceinline__ Amplitude<Real> negated_if(bool negates, Amplitude<Real> value) {
  return {negated_if(negates, value.re), negated_if(negates, value.im)};
}

template <class Real>
__device__ __forceinline__ Amplitude<Real> mixed(Amplitude<Real> a, Amplitude<Real> x,
                                                 Amplitude<Real> b, Amplitude<Real> y) {
  return {a.re * x.re - a.im * x.im + b.re * y.re - b.im * y.im,
          a.re * x.im + a.im * x.re + b.re * y.im + b.im * y.re};
}

// One thread's share of an op, for pairs whose sign is even unless it has been told otherwise.
template <class Real, bool kAdjoint>
struct PairWork {
  Amplitude<Real> m0, m1, m2, m3;
  Wide crosses[4] = {};

  __device__ __forceinline__ explicit PairWork(const Amplitude<Real>* matrix)
      : m0(matrix[0]), m1(matrix[1]), m2(matrix[2]), m3(matrix[3]) {}

  // Changes between even and odd signs, if it `changes`.
  __device__ __forceinline__ void change_sign(bool changes, bool is_phase) {
    if (!is_phase) {
      m1 = negated_if(changes, m1), m2 = negated_if(changes, m2);
      if (kAdjoint)
        crosses[1] = negated_if(changes, crosses[1]), crosses[2] = negated_if(changes, crosses[2]);
    } else if (changes) {
      swap(m0, m3), swap(crosses[0], crosses[3]);
    }
  }

  // `at(side, is_high)` gives an amplitude of the state or the co-state.
  template <class At>
  __device__ __forceinline__ void rotate(At at) {
    const Amplitude<Real> x = at(0, false), y = at(0, true);
    if constexpr (kAdjoint) {
      const Amplitude<Real> u = at(1, false), v = at(1, true);
      add(0, x, u), add(1, x, v), add(2, y, u), add(3, y, v);
      at(1, false) = mixed(m0, u, m1, v), at(1, true) = mixed(m2, u, m3, v);
    }
    at(0, false) = mixed(m0, x, m1, y), at(0, true) = mixed(m2, x, m3, y);
  }

  template <class At>
  __device__ __forceinline__ void scale(At at) {
    const Amplitude<Real> x = at(0, false);
    if constexpr (kAdjoint) {
      const Amplitude<Real> u = at(1, false);
      add(0, x, u);
      at(1, false) = m0 * u;
    }
    at(0, false) = m0 * x;
  }

  // Adds the warp's cross matrices to 8 numbers. Each round halves what a thread is left to sum.
  __device__ __forceinline__ void add_crosses_to(double* sums) const {
    double parts[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) parts[i] = i % 2 ? crosses[i / 2].im : crosses[i / 2].re;
#pragma unroll
    for (int half = 4; half > 0; half /= 2) {
      const bool is_upper = threadIdx.x & half;
#pragma unroll
      for (int i = 0; i < half; ++i) {
        const double kept = is_upper ? parts[half + i] : parts[i];
        parts[i] = kept + __shfl_xor_sync(kAllLanes, is_upper ? parts[i] : parts[half + i], half);
      }
    }
    parts[0] += __shfl_xor_sync(kAllLanes, parts[0], 8);
    parts[0] += __shfl_xor_sync(kAllLanes, parts[0], 16);
    if (threadIdx.x % kWarpSize < 8 && parts[0] != 0) atomicAdd(sums + threadIdx.x % 8, parts[0]);
  }

 private:
  template <class T>
  static __device__ __forceinline__ void swap(T& first, T& second) {
    const T kept = first;
    first = second, second = kept;
  }

  __device__ __forceinline__ void add(int entry, Amplitude<Real> ket, Amplitude<Real> bra) {
    crosses[entry] += readout::widen(ket) * readout::widen(bra).conjugate();
  }
};

}  // namespace simulator::sector::gpu
