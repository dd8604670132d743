// What the kernels of both devices do with a pass over pairs. See plan/rotations/pairs.hpp.
#pragma once

#include "plan/rotations/pairs.hpp"
#include "readout/indexing.hpp"

namespace simulator::readout {

// A step's chunks in one tile, and what is XORed into their addresses and their partners'.
struct ChunkRange {
  std::uint32_t first = 0, last = 0;
  std::uint32_t shift_and_flip = 0;

  SIMULATOR_PORTABLE unsigned shift() const { return shift_and_flip & 0xffff; }
  SIMULATOR_PORTABLE unsigned flip() const { return shift_and_flip >> 16; }
};

struct PairView {
  XorMap index;
  Mask high_bits;
  int tile_bits;
  PairArrays arrays;
  const std::uint32_t* words;

  SIMULATOR_PORTABLE Mask first_index(Mask number) const { return index(number << tile_bits); }

  SIMULATOR_PORTABLE ChunkRange range(int step, Mask first) const {
    const Mask whole = first | high_bits;
    unsigned move = 0;
    for (int key = 0; key < kPairKeys; ++key) {
      const std::uint32_t* own = words + 3 * key * arrays.stride + step;
      const unsigned ones =
          (own[0] & unsigned(whole)) ^ (own[arrays.stride] & unsigned(whole >> 32));
      move ^= parity(ones) ? own[2 * arrays.stride] : 0;
    }
    const std::uint32_t head = words[arrays.heads + step];
    const std::uint32_t* ends = words + arrays.ranges + (head >> 16) + (move >> 16);
    return {ends[0], ends[1], (move & 0xffff) | head << 16};
  }

  SIMULATOR_PORTABLE unsigned lane_address(int step, unsigned lane) const {
    return words[arrays.lanes + step * kChunkPairs + lane];
  }
  SIMULATOR_PORTABLE unsigned chunk(unsigned number) const { return words[arrays.chunks + number]; }
};

template <class Real>
struct PairOperator {
  Complex<Real> m[4];

  SIMULATOR_PORTABLE explicit PairOperator(const Wide* entries)
      : m{entries[0].as<Real>(), entries[1].as<Real>(), entries[2].as<Real>(),
          entries[3].as<Real>()} {}

  SIMULATOR_PORTABLE static Complex<Real> row(const Complex<Real>* m, Complex<Real> a,
                                              Complex<Real> b) {
    return {m[0].re * a.re - m[0].im * a.im + m[1].re * b.re - m[1].im * b.im,
            m[0].re * a.im + m[0].im * a.re + m[1].re * b.im + m[1].im * b.re};
  }

  SIMULATOR_PORTABLE void apply(Complex<Real>* tile, unsigned address, unsigned flip) const {
    const Complex<Real> a = tile[address], b = tile[address ^ flip];
    tile[address] = row(m, a, b);
    tile[address ^ flip] = row(m + 2, a, b);
  }
};

constexpr int kPairCrossReals = 8;

// Adds |state><co-state| of one pair to the reals of a 2 x 2 matrix.
template <class Real>
SIMULATOR_PORTABLE void add_pair_cross(const Complex<Real>* state, const Complex<Real>* costate,
                                       unsigned address, unsigned flip, double* sums) {
  const Complex<Real> kets[] = {state[address], state[address ^ flip]};
  const Complex<Real> bras[] = {costate[address].conjugate(), costate[address ^ flip].conjugate()};
  for (int entry = 0; entry < 4; ++entry) {
    const Complex<Real> product = kets[entry / 2] * bras[entry % 2];
    sums[2 * entry] += product.re, sums[2 * entry + 1] += product.im;
  }
}

template <class Real>
SIMULATOR_PORTABLE double pair_energy(const Complex<Real>* tile, unsigned address, unsigned flip,
                                      Wide weight) {
  const Complex<Real> product = tile[address] * tile[address ^ flip].conjugate();
  return weight.re * product.re - weight.im * product.im;
}

}  // namespace simulator::readout
