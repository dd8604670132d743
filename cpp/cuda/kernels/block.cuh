// Applies a block. A warp takes 16 columns of 16 amplitudes at a time, and a lane 4 rows of 2.
#pragma once

#include "cuda/kernels/mma.cuh"
#include "cuda/kernels/tile.cuh"

namespace simulator::cuda {

// The amplitudes in a lane's fragment. Bit 0 of their number is the column, and the rest the row.
constexpr int kFragmentSize = 8;

template <class Real>
struct Fragment {
  Amplitude<Real> at[kFragmentSize];

  static __device__ Fragment read(const ThreadAddresses<kLoopBits<Real>>& addresses, unsigned start,
                                  unsigned lane_change = 0) {
    Fragment fragment;
#pragma unroll
    for (int i = 0; i < kFragmentSize; ++i) {
      fragment.at[i] = in_tile<Amplitude<Real>>(addresses.address(start, i) ^ lane_change);
    }
    return fragment;
  }

  // Writes the amplitudes whose bit of `skipped` is clear.
  __device__ void write(const ThreadAddresses<kLoopBits<Real>>& addresses, unsigned start,
                        unsigned skipped) const {
#pragma unroll
    for (int i = 0; i < kFragmentSize; ++i) {
      if (!(skipped & 1 << i)) in_tile<Amplitude<Real>>(addresses.address(start, i)) = at[i];
    }
  }

  // Writes the amplitudes that meet the step's controls.
  __device__ void write(const ThreadAddresses<kLoopBits<Real>>& addresses, unsigned start) const {
    // Controls are rare, and one branch is cheaper than eight.
    addresses.unmet(start) ? write(addresses, start, addresses.unmet(start))
                           : write(addresses, start, 0);
  }

  // Pairs the amplitudes that differ by an axis, or undoes that.
  template <int Axis>
  __device__ void transpose_pairs() {
    constexpr int kPartner = 1 << (Axis - kColumnAxis);
#pragma unroll
    for (int i = 0; i < kFragmentSize; ++i) {
      if (i & kPartner) continue;
      const Real im = at[i].im;
      at[i].im = at[i + kPartner].re;
      at[i + kPartner].re = im;
    }
  }
};

// A block's matrix on the tensor cores, as operand B; the amplitudes are operand A. A complex
// product takes three real ones: k = (xr + xi) Ur, re = k - xi (Ur + Ui), im = k + xr (Ui - Ur).
template <class Real, bool Full>
class TensorMatrix {
 public:
  using Addresses = ThreadAddresses<kLoopBits<Real>>;

  __device__ TensorMatrix(const Amplitude<Real>* table, unsigned lane) {
#pragma unroll
    for (int i = 0; i < 2 * kParts; ++i) {
      const Amplitude<Real> entry = read_only(table + i * kWarpSize + lane);
      for_sum_[i / 2][i % 2] = entry.re;
      for_im_[i / 2][i % 2] = -entry.re - entry.im;
      for_re_[i / 2][i % 2] = entry.im - entry.re;
    }
  }

  __device__ void apply(const StepCode& step, const Addresses& addresses) const {
    if (step.control_mask) {
#pragma unroll 1
      for (unsigned start = 0; start < kEnd; start += kFragmentSize) {
        times(Fragment<Real>::read(addresses, start)).write(addresses, start);
      }
    } else if constexpr (sizeof(Real) == 4) {
      apply_to_all<false, false>(addresses);
    } else if (step.reads_pairs) {
      step.writes_pairs ? apply_to_all<true, true>(addresses)
                        : apply_to_all<true, false>(addresses);
    } else {
      step.writes_pairs ? apply_to_all<false, true>(addresses)
                        : apply_to_all<false, false>(addresses);
    }
  }

 private:
  static constexpr unsigned kEnd = 1 << kLoopBits<Real>;

  // The forms are known at compile time, so that pairing only renames registers.
  template <bool ReadsPairs, bool WritesPairs>
  __device__ void apply_to_all(const Addresses& addresses) const {
#pragma unroll
    for (unsigned start = 0; start < kEnd; start += kFragmentSize) {
      Fragment<Real> in = Fragment<Real>::read(addresses, start);
      if (ReadsPairs) in.template transpose_pairs<kColumnAxis>();
      Fragment<Real> out = times(in);
      if (WritesPairs) out.template transpose_pairs<kRowAxis>();
      out.write(addresses, start, 0);
    }
  }

  __device__ Fragment<Real> times(const Fragment<Real>& in) const {
    Fragment<Real> out;
    Operand<Real> re[2][4], im[2][4], sum[2][4];
#pragma unroll
    for (int i = 0; i < kFragmentSize; ++i) {
      const Amplitude<Real> x = in.at[i];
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
      for (int i = 0; i < 4; ++i) out.at[4 * half + i / 2 + i % 2 * 2] = {out_re[i], out_im[i]};
    }
    return out;
  }
  static constexpr int kTerms = Full ? 2 : 1, kParts = 2 * kTerms;
  Operand<Real> for_sum_[kParts][2], for_im_[kParts][2], for_re_[kParts][2];
};

// A block's matrix by plain multiply-adds, with each lane reading its columns whole.
template <class Real, bool Full>
class FmaMatrix {
 public:
  __device__ FmaMatrix(const Amplitude<Real>* table, unsigned lane)
      : table_(table + lane % 4 * 8), own_(lane % 4) {}

  __device__ void apply(const StepCode& step,
                        const ThreadAddresses<kLoopBits<Real>>& addresses) const {
#pragma unroll 1
    for (unsigned start = 0; start < 1 << kLoopBits<Real>; start += kFragmentSize) {
      Fragment<Real> out{};
#pragma unroll 1
      for (unsigned owner = 0; owner < 4; ++owner) {
        auto share =
            Fragment<Real>::read(addresses, start, xor_of_axes<2>(step.axes, owner ^ own_));
        if (step.reads_pairs) share.template transpose_pairs<kColumnAxis>();
        add_share(out, share, owner);
      }
      if (step.writes_pairs) out.template transpose_pairs<kRowAxis>();
      __syncwarp();
      out.write(addresses, start);
    }
  }

 private:
  __device__ void add_share(Fragment<Real>& out, const Fragment<Real>& share,
                            unsigned owner) const {
#pragma unroll
    for (int in = 0; in < kFragmentSize; ++in) {
#pragma unroll
      for (int row = 0; row < 4; ++row) {
        if (!Full && row / 2 != in / 4) continue;
        const int part = in / 4 + (Full ? row / 2 * 2 : 0), lane = row % 2 * 4 + owner;
        const auto entry = read_only(table_ + part * kPartEntries + in / 2 % 2 * kWarpSize + lane);
        const Amplitude<Real> x = share.at[in];
        Amplitude<Real>& sum = out.at[2 * row + in % 2];
        sum.re = fma(entry.re, x.re, fma(-entry.im, x.im, sum.re));
        sum.im = fma(entry.re, x.im, fma(entry.im, x.re, sum.im));
      }
    }
  }

  const Amplitude<Real>* table_;
  unsigned own_;
};

template <class Real, bool Full, bool Tensor>
__device__ void apply_block(const StepCode& step, const char* table, Mask index) {
  const unsigned thread = thread_number(), warp = thread / kWarpSize % (1u << step.warp_bits);
  const unsigned variant = variant_of(step, index) << step.warp_bits | warp;
  const std::conditional_t<Tensor, TensorMatrix<Real, Full>, FmaMatrix<Real, Full>> matrix(
      reinterpret_cast<const Amplitude<Real>*>(table) + variant * (Full ? 4 : 2) * kPartEntries,
      thread % kWarpSize);
  const ThreadAddresses<kLoopBits<Real>> addresses(step, kThreadBits,
                                                   xor_of_axes<kThreadBits>(step.axes, thread));
  await_tile();
  matrix.apply(step, addresses);
}

}  // namespace simulator::cuda
