// Blocks. A warp takes 16 columns of 16 amplitudes at a time; a lane owns 4 rows of 2 columns.
#pragma once

#include "cuda/mma.cuh"
#include "cuda/tile.cuh"

namespace simulator::cuda {

// Of a lane's amplitude i, bit 0 is the column and the rest is the row.
constexpr int kOwned = 8;

__device__ inline unsigned owned_address(const StepCode& step, unsigned first, int i) {
  return first ^ (i & 1 ? step.axes[kColumnAxis] : 0) ^ along<2>(step.axes + kRowAxis, i >> 1);
}

// The amplitudes are operand A, and the matrix is operand B. A complex product takes three real
// ones: k = (xr + xi) Ur, re = k - xi (Ur + Ui), im = k + xr (Ui - Ur).
template <class Real, bool Full>
class TensorMatrix {
 public:
  __device__ TensorMatrix(const Amplitude<Real>* table, unsigned lane) {
#pragma unroll
    for (int i = 0; i < 2 * kParts; ++i) {
      const Amplitude<Real> entry = read_only(table + i * kWarpSize + lane);
      for_sum_[i / 2][i % 2] = entry.re;
      for_im_[i / 2][i % 2] = -entry.re - entry.im;
      for_re_[i / 2][i % 2] = entry.im - entry.re;
    }
  }

  __device__ void multiply(const StepCode& step, unsigned first,
                           Amplitude<Real> (&out)[kOwned]) const {
    Operand<Real> re[2][4], im[2][4], sum[2][4];
#pragma unroll
    for (int i = 0; i < kOwned; ++i) {
      const auto x = in_tile<Amplitude<Real>>(owned_address(step, first, i));
      re[i / 4][i % 4] = x.re, im[i / 4][i % 4] = x.im, sum[i / 4][i % 4] = x.re + x.im;
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int from = Full ? 0 : half, part = half * kTerms;
      // Adding a negative zero changes nothing, and so is left out by the compiler.
      const Real none[4] = {-0.0, -0.0, -0.0, -0.0};
      Real common[4], out_re[4], out_im[4];
      add_products<kTerms>(common, none, sum + from, for_sum_ + part);
      add_products<kTerms>(out_re, common, im + from, for_im_ + part);
      add_products<kTerms>(out_im, common, re + from, for_re_ + part);
#pragma unroll
      for (int i = 0; i < 4; ++i) out[4 * half + i / 2 + i % 2 * 2] = {out_re[i], out_im[i]};
    }
  }

 private:
  static constexpr int kTerms = Full ? 2 : 1, kParts = 2 * kTerms;
  Operand<Real> for_sum_[kParts][2], for_im_[kParts][2], for_re_[kParts][2];
};

// The same product by plain multiply-adds, with each lane reading its columns whole.
template <class Real, bool Full>
class PlainMatrix {
 public:
  __device__ PlainMatrix(const Amplitude<Real>* table, unsigned lane)
      : table_(table + lane % 4 * 8), own_(lane % 4) {}

  __device__ void multiply(const StepCode& step, unsigned first,
                           Amplitude<Real> (&out)[kOwned]) const {
#pragma unroll
    for (auto& sum : out) sum = {};
#pragma unroll 1
    for (unsigned owner = 0; owner < 4; ++owner) {
      const unsigned theirs = first ^ along<2>(step.axes, owner ^ own_);
#pragma unroll
      for (int in = 0; in < kOwned; ++in) {
        const auto x = in_tile<Amplitude<Real>>(owned_address(step, theirs, in));
#pragma unroll
        for (int row = 0; row < 4; ++row) {
          if (!Full && row / 2 != in / 4) continue;
          const int part = in / 4 + (Full ? row / 2 * 2 : 0);
          const auto entry = read_only(table_ + part * kPartEntries + in / 2 % 2 * kWarpSize +
                                       row % 2 * 4 + owner);
          Amplitude<Real>& sum = out[2 * row + in % 2];
          sum.re = fma(entry.re, x.re, fma(-entry.im, x.im, sum.re));
          sum.im = fma(entry.re, x.im, fma(entry.im, x.re, sum.im));
        }
      }
    }
    __syncwarp();
  }

 private:
  const Amplitude<Real>* table_;
  unsigned own_;
};

template <class Real, bool Full, bool Tensor>
__device__ void apply_block(const StepCode& step, const char* table, Mask index) {
  constexpr int kLoopBits = kTileBits<Real> - kLoopAxis;
  const unsigned thread = thread_number(), warp = thread / kWarpSize;
  const unsigned variant =
      variant_of(step, index) << step.warp_bits | (warp & (1 << step.warp_bits) - 1);
  const std::conditional_t<Tensor, TensorMatrix<Real, Full>, PlainMatrix<Real, Full>> matrix(
      reinterpret_cast<const Amplitude<Real>*>(table) + variant * (Full ? 4 : 2) * kPartEntries,
      thread % kWarpSize);
  const unsigned base = along<kThreadBits>(step.axes, thread);
  await_tile();
#pragma unroll 1
  for (unsigned loop = 0; loop < 1 << kLoopBits; ++loop) {
    const unsigned first = base ^ along<kLoopBits>(step.axes + kLoopAxis, loop);
    Amplitude<Real> out[kOwned];
    matrix.multiply(step, first, out);
    if (step.control_mask) {
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        const unsigned address = owned_address(step, first, i);
        if (meets_controls(step, address)) in_tile<Amplitude<Real>>(address) = out[i];
      }
    } else {
#pragma unroll
      for (int i = 0; i < kOwned; ++i) {
        in_tile<Amplitude<Real>>(owned_address(step, first, i)) = out[i];
      }
    }
  }
}

}  // namespace simulator::cuda
