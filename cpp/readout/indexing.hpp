// Amplitudes and index arithmetic, for kernels that are compiled for both the CPU and the GPU.
#pragma once

#include <cstddef>
#include <vector>

#include "bits/mask.hpp"

#ifdef __CUDACC__
#define SIMULATOR_PORTABLE __host__ __device__ __forceinline__
// The GPU loads an aligned amplitude in one instruction. NumPy promises no such alignment.
#define SIMULATOR_AMPLITUDE_ALIGNMENT(Real) alignas(2 * sizeof(Real))
#else
#define SIMULATOR_PORTABLE inline
#define SIMULATOR_AMPLITUDE_ALIGNMENT(Real)
#endif

#ifdef __CUDA_ARCH__
#define SIMULATOR_KEEP_LOADS_IN_FLIGHT _Pragma("unroll 8")
#else
#define SIMULATOR_KEEP_LOADS_IN_FLIGHT
#endif

namespace simulator::readout {

template <class Real>
struct SIMULATOR_AMPLITUDE_ALIGNMENT(Real) Complex {
  Real re, im;

  template <class Other>
  SIMULATOR_PORTABLE Complex<Other> as() const {
    return {static_cast<Other>(re), static_cast<Other>(im)};
  }
  SIMULATOR_PORTABLE Complex conjugate() const { return {re, -im}; }
  SIMULATOR_PORTABLE Complex operator*(Complex other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  SIMULATOR_PORTABLE void operator+=(Complex other) {
    re += other.re;
    im += other.im;
  }
};

using Wide = Complex<double>;

template <class Real>
SIMULATOR_PORTABLE Wide widen(Complex<Real> amplitude) {
  return amplitude.template as<double>();
}

template <class Real>
SIMULATOR_PORTABLE double probability(Complex<Real> amplitude) {
  const Wide wide = widen(amplitude);
  return wide.re * wide.re + wide.im * wide.im;
}

SIMULATOR_PORTABLE bool parity(Mask mask) {
#ifdef __CUDA_ARCH__
  return __popc(static_cast<unsigned>(mask ^ mask >> 32)) & 1;
#else
  return __builtin_parityll(mask);
#endif
}

SIMULATOR_PORTABLE int trailing_zeros(unsigned value) {
#ifdef __CUDA_ARCH__
  return __ffs(value) - 1;
#else
  return __builtin_ctz(value);
#endif
}

constexpr int bits_to_count(std::size_t items) { return items > 1 ? highest(items - 1) + 1 : 0; }

// One thread's share of a kernel's items: `count` of them from `first` on, 2^stride_bits apart.
// A kernel is a function object that is called with a batch row and such a range.
struct ThreadRange {
  Mask first;
  int stride_bits;
  unsigned count;

  SIMULATOR_PORTABLE Mask operator[](unsigned step) const {
    return first + (Mask{step} << stride_bits);
  }
};

// A linear map of bits: the XOR of one column for each set bit of the argument. Bit permutations,
// bit selections and the tiles of Pauli passes are all of this form.
class XorMap {
 public:
  XorMap() = default;
  explicit XorMap(const std::vector<Mask>& columns) {
    for (std::size_t j = 0; j < kBits; ++j) {
      below_[j + 1] = below_[j] ^ (j < columns.size() ? columns[j] : 0);
    }
  }

  // The image of the bits from `from` up to, and without, `to`.
  SIMULATOR_PORTABLE Mask of_run(int from, int to) const { return below_[from] ^ below_[to]; }

  SIMULATOR_PORTABLE Mask operator()(Mask argument) const {
    Mask image = 0;
    int j = 1;
    // Each run of set bits has two edges, and every GPU thread reads the same entry at a time.
    for (Mask edges = argument ^ argument >> 1; edges; edges >>= 1, ++j) {
      image ^= below_[j] & -(edges & 1);
    }
    return image;
  }

 private:
  static constexpr std::size_t kBits = 64;
  Mask below_[kBits + 1] = {};
};

// Gives the images of a range's items in order, at one look-up each, since counting flips one run
// of bits. The range must start where the bits that count its steps are zero.
class XorMapIterator {
 public:
  SIMULATOR_PORTABLE XorMapIterator(const XorMap& map, ThreadRange range, Mask offset = 0)
      : map_(map), stride_bits_(range.stride_bits), image_(map(range.first) ^ offset) {}

  SIMULATOR_PORTABLE Mask next() {
    const Mask current = image_;
    image_ ^= map_.of_run(stride_bits_, stride_bits_ + 1 + trailing_zeros(++steps_));
    return current;
  }

 private:
  const XorMap& map_;
  int stride_bits_;
  unsigned steps_ = 0;
  Mask image_;
};

// An array with 2^bits elements in each batch row, or with one row that stands for all.
template <class Element>
struct Rows {
  Element* data;
  int bits;
  bool shared = false;

  SIMULATOR_PORTABLE Element* operator[](std::size_t row) const {
    return shared ? data : data + (row << bits);
  }
};

}  // namespace simulator::readout
