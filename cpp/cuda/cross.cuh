// Cross matrices, as plan/block.hpp defines them. Each warp sums one 8 x 8 quarter, in doubles.
#pragma once

#include "cuda/mma.cuh"
#include "cuda/tile.cuh"
#include "plan/block.hpp"

namespace simulator::cuda {

template <class Real, bool Tensor>
__device__ void add_cross(const PassCode& code, const StepCode& step) {
  constexpr int kLoopBits = kTileBits<Real> - 1 - kCrossLoopAxis;
  constexpr unsigned kCostate = address_of<Real>(1 << (kTileBits<Real> - 1));
  const unsigned thread = thread_number(), quad = thread % 4;
  const unsigned row = thread / 4 % kCrossSize, columns = thread / 64 * 8;
  const auto at_row = [&](unsigned number) { return along<4>(step.axes + kCrossRowAxis, number); };
  const auto state = [&](unsigned term) {
    const unsigned address = term ^ at_row(row);
    const bool counts = !step.control_mask || meets_controls(step, address);
    return counts ? in_tile<Amplitude<Real>>(address) : Amplitude<Real>{};
  };
  const auto costate = [&](unsigned term, unsigned column) {
    return in_tile<Amplitude<Real>>(term ^ at_row(column) ^ kCostate);
  };
  // For two columns: the state's real parts times the co-state's, then its imaginary parts times.
  double by_re[4] = {}, by_im[4] = {};
  await_tile();
  if constexpr (Tensor) {
#pragma unroll 4
    for (unsigned loop = 0; loop < 1 << kLoopBits; loop += 2) {
      Operand<double> a[4], re[2], im[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const unsigned term =
            along<2>(step.axes, quad) ^ along<kLoopBits>(step.axes + kCrossLoopAxis, loop | i);
        const Amplitude<Real> x = state(term), y = costate(term, columns + row % 8);
        a[2 * i] = x.re, a[2 * i + 1] = x.im, re[i] = y.re, im[i] = y.im;
      }
      mma(by_re, a, re);
      mma(by_im, a, im);
    }
  } else {
    for (unsigned loop = 0; loop < 4 << kLoopBits; ++loop) {
      const unsigned term =
          along<2>(step.axes, loop) ^ along<kLoopBits>(step.axes + kCrossLoopAxis, loop / 4);
      const Amplitude<Real> x = state(term);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const Amplitude<Real> y = costate(term, columns + 2 * quad + i);
        by_re[i] += double(x.re) * y.re, by_re[2 + i] += double(x.im) * y.re;
        by_im[i] += double(x.re) * y.im, by_im[2 + i] += double(x.im) * y.im;
      }
    }
  }
  const std::size_t replica =
      std::size_t(state_number(code)) * code.replicas + blockIdx.x % code.replicas;
  double* sums = code.crosses + (replica * code.cross_count + step.table) * kCrossReals +
                 row * kCrossSize + columns + 2 * quad;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    atomicAdd(sums + i, by_re[i] + by_im[2 + i]);
    atomicAdd(sums + i + kCrossReals / 2, by_re[2 + i] - by_im[i]);
  }
}

}  // namespace simulator::cuda
