// What a GPU thread does to one pair of a sector's amplitudes, and the sums of an adjoint pass.
#pragma once

#include "cuda/kernels/readout_pauli.cuh"
#include "sector/device_kernels.hpp"

namespace simulator::sector::gpu {

using readout::gpu::kAllLanes;
using readout::gpu::kWarpSize;

// Thread blocks add their cross matrices to one of so many copies, so that they seldom queue.
constexpr unsigned kCrossCopies = 16;

template <class Real>
__device__ __forceinline__ Amplitude<Real> negated_if(bool negates, Amplitude<Real> value) {
  return {negates ? -value.re : value.re, negates ? -value.im : value.im};
}

template <class Real>
__device__ __forceinline__ Amplitude<Real> mixed(Amplitude<Real> a, Amplitude<Real> x,
                                                 Amplitude<Real> b, Amplitude<Real> y) {
  return {a.re * x.re - a.im * x.im + b.re * y.re - b.im * y.im,
          a.re * x.im + a.im * x.re + b.re * y.im + b.im * y.re};
}

// One thread's share of an op.
template <class Real, bool kAdjoint>
struct PairWork {
  Amplitude<Real> m0, m1, m2, m3;
  Wide crosses[4] = {};

  __device__ __forceinline__ explicit PairWork(const Amplitude<Real>* matrix)
      : m0(matrix[0]), m1(matrix[1]), m2(matrix[2]), m3(matrix[3]) {}

  template <class Place>
  __device__ __forceinline__ void rotate(Amplitude<Real>* state, Amplitude<Real>* costate,
                                         Place low, Place high, bool is_odd) {
    const Amplitude<Real> x = state[low], y = negated_if(is_odd, state[high]);
    if constexpr (kAdjoint) {
      const Amplitude<Real> u = costate[low], v = negated_if(is_odd, costate[high]);
      add(0, x, u), add(1, x, v), add(2, y, u), add(3, y, v);
      costate[low] = mixed(m0, u, m1, v), costate[high] = negated_if(is_odd, mixed(m2, u, m3, v));
    }
    state[low] = mixed(m0, x, m1, y), state[high] = negated_if(is_odd, mixed(m2, x, m3, y));
  }

  template <class Place>
  __device__ __forceinline__ void scale(Amplitude<Real>* state, Amplitude<Real>* costate, Place at,
                                        bool is_odd) {
    const Amplitude<Real> x = state[at], factor = is_odd ? m3 : m0;
    if constexpr (kAdjoint) {
      const Amplitude<Real> u = costate[at];
      is_odd ? add(3, x, u) : add(0, x, u);
      costate[at] = factor * u;
    }
    state[at] = factor * x;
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
  __device__ __forceinline__ void add(int entry, Amplitude<Real> ket, Amplitude<Real> bra) {
    crosses[entry] += readout::widen(ket) * readout::widen(bra).conjugate();
  }
};

}  // namespace simulator::sector::gpu
