// The tables from which a CPU computes a tile's image under a sum of Pauli words.
//
// The image is summed in registers, a block of neighbouring amplitudes at a time. A step is some
// terms with one flip, whose signs on a block depend on a few parities of its number, the keys. For
// each setting of those it has a row of factors, unless its terms cancel there, as they do on half
// of the blocks for XX + YY and on most for a molecule.
#pragma once

#include <cstdint>

namespace simulator::cpu {

constexpr int kBlockBytes = 256, kImageKeys = 4;
constexpr std::int32_t kNoFactors = -1;

template <class Real>
struct alignas(64) RealBlock {
  Real of[kBlockBytes / sizeof(Real)];
};

template <class Real>
struct ImageTables {
  // Steps are sorted by what their flips do within a vector, and these are the ends of those runs.
  const int* ends;
  // By step, the rest of the flip, which is XORed into a byte's offset.
  const std::uint32_t* flips;
  // [step][setting]: a row of `factors`, or kNoFactors.
  const std::int32_t* rows;
  const RealBlock<Real>* factors;
  // [trailing zeros of a block's number][step]: how the setting changes on the way to that block.
  const std::uint8_t* moves;
  int steps;
  // By block, what is XORed into the index of the tile's first amplitude.
  const std::uint64_t* offsets;
  unsigned blocks;
};

// A step that has factors in the present block.
struct ActiveStep {
  std::int32_t row;
  std::uint32_t flip;
};

// One tile. `settings` has each step's on the first block, and `active` has room for all steps.
template <class Real>
struct ImageOperands {
  const Real* source;
  Real* target;
  std::uint64_t first_index;
  bool accumulate;
  // The source's row, and the first index of the tile that comes next, which is fetched meanwhile.
  const Real* row;
  std::uint64_t next_index;
  std::uint8_t* settings;
  ActiveStep* active;
};

}  // namespace simulator::cpu
