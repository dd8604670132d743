// Cross matrices, as plan/emit/block.hpp defines them. Each warp sums one 8 x 8 quarter, in
// doubles.
#pragma once

#include "cuda/kernels/mma.cuh"
#include "cuda/kernels/tile.cuh"
#include "plan/emit/block.hpp"

namespace simulator::cuda {

// A lane's two entries: the state's real parts times one part of the co-state, then its imaginary
// parts times the same.
struct CrossSums {
  double by_re[4] = {}, by_im[4] = {};
};

// Sums a lane's entries. Here and in sum_with_fma, `row` and `column` are addresses: of the lane's
// row, and of the warp's first column.
template <class Real>
__device__ CrossSums sum_on_tensor_cores(const StepCode& step, unsigned thread, unsigned row,
                                         unsigned column) {
  constexpr int kChunk = 8;
  const ThreadAddresses<kLoopBits<Real>> addresses(step, kCrossLoopAxis,
                                                   row ^ xor_of_axes<2>(step.axes, thread));
  const unsigned across = row ^ column ^ xor_of_axes<3>(step.axes + kCrossRowAxis, thread / 4);
  CrossSums sums;
  await_tile();
#pragma unroll 1
  for (unsigned start = 0; start < 1 << kLoopBits<Real>; start += kChunk) {
#pragma unroll
    for (int pair = 0; pair < kChunk; pair += 2) {
      Operand<double> a[4], re[2], im[2];
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const unsigned address = addresses.address(start, pair + i);
        Amplitude<Real> x{}, y = in_tile<Amplitude<Real>>(address ^ across);
        if (!(addresses.unmet(start) & 1 << (pair + i))) x = in_tile<Amplitude<Real>>(address);
        a[2 * i] = x.re, a[2 * i + 1] = x.im, re[i] = y.re, im[i] = y.im;
      }
      mma(sums.by_re, a, re);
      mma(sums.by_im, a, im);
    }
  }
  return sums;
}

template <class Real>
__device__ CrossSums sum_with_fma(const StepCode& step, unsigned thread, unsigned row,
                                  unsigned column) {
  const unsigned across = row ^ column ^ xor_of_axes<2>(step.axes + kCrossRowAxis + 1, thread);
  const unsigned next_column = step.axes[kCrossRowAxis];
  CrossSums sums;
  await_tile();
  for (unsigned quarter = 0; quarter < 4; ++quarter) {
    const ThreadAddresses<kLoopBits<Real>> addresses(step, kCrossLoopAxis,
                                                     row ^ xor_of_axes<2>(step.axes, quarter));
    for (unsigned term = 0; term < 1 << kLoopBits<Real>; ++term) {
      if (addresses.unmet(term) & 1) continue;
      const auto x = in_tile<Amplitude<Real>>(addresses.address(term));
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        const auto y = in_tile<Amplitude<Real>>(addresses.address(term) ^ across ^ i * next_column);
        sums.by_re[i] += double(x.re) * y.re, sums.by_re[2 + i] += double(x.im) * y.re;
        sums.by_im[i] += double(x.re) * y.im, sums.by_im[2 + i] += double(x.im) * y.im;
      }
    }
  }
  return sums;
}

template <class Real, bool Tensor>
__device__ void add_cross(const PassCode& code, const StepCode& step) {
  constexpr unsigned kCostate = address_of<Real>(1 << (kTileBits<Real> - 1));
  const unsigned thread = thread_number();
  const unsigned row = thread / 4 % kCrossSize, columns = thread / 64 * 8;
  const std::uint16_t* row_axes = step.axes + kCrossRowAxis;
  constexpr auto sum = Tensor ? sum_on_tensor_cores<Real> : sum_with_fma<Real>;
  const auto [by_re, by_im] = sum(step, thread, xor_of_axes<4>(row_axes, row),
                                  xor_of_axes<4>(row_axes, columns) ^ kCostate);
  const std::size_t replica =
      std::size_t(state_number(code)) * code.replicas + blockIdx.x % code.replicas;
  double* sums = code.cross_matrices + (replica * code.cross_count + step.table) * kCrossReals +
                 row * kCrossSize + columns + thread % 4 * 2;
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    atomicAdd(sums + i, by_re[i] + by_im[2 + i]);
    atomicAdd(sums + i + kCrossReals / 2, by_re[2 + i] - by_im[i]);
  }
}

}  // namespace simulator::cuda
