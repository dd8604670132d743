// A pass as the GPU kernel reads it.
//
// A thread block of four warps holds one tile in shared memory. A place in the tile is known by
// its address: the byte offset, swizzled. The swizzle is linear under XOR, so an address is the XOR
// of one "axis" for each bit of whatever numbers the amplitudes. The first seven axes belong to the
// bits of the thread's number, and the rest to the thread's own loops.
#pragma once

#include "bits/mask.hpp"
#include "plan/ir/model.hpp"

namespace simulator::cuda {

// Three such tiles fit on an H100's multiprocessor, where they hide each other's memory traffic.
constexpr int kTileBytes = 1 << 16;
constexpr int kThreadBits = 7, kThreads = 1 << kThreadBits;
constexpr int kLaneBits = 5, kWarpSize = 1 << kLaneBits, kWarps = kThreads / kWarpSize;

// Loads and stores move 16 bytes at a time.
constexpr int kUnitBytes = 16, kUnitBits = 12;

template <class Real>
constexpr int kTileBits = sizeof(Real) == 8 ? 12 : 13;
constexpr int kMaxAxes = kTileBits<float>;

// Maps a byte offset in the tile to its address, and back. Each bit above a row of banks moves a
// unit within its row, and neighbouring bits do so in different ways. Nearly any three bits then
// spread eight units over all banks.
constexpr unsigned swizzle(unsigned offset) {
  constexpr unsigned kMoves = 0165377653;  // An octal digit for each bit, the lowest last.
  unsigned move = 0;
  for (int i = 0; i < 9; ++i) move ^= (offset >> (7 + i) & 1) * (kMoves >> 3 * i & 7);
  return offset ^ move * kUnitBytes;
}

template <class Real>
constexpr unsigned address_of(unsigned place) {
  return swizzle(place * 2 * sizeof(Real));
}

// Axes of a block. Its 16 rows are numbered by axes 0, 1, kRowAxis and kRowAxis + 1; the matrix
// may differ by the two axes of the warp. The table is [variant][warp][8 x 8 part][2][lane]: each
// lane finds its share of operand B of an m16n8k8 product there.
//
// The tensor cores take and give doubles in pairs of neighbouring registers. So that none has to be
// moved, a block of complex128 may leave the tile "paired" for the next block: of two amplitudes
// that differ by its kRowAxis, the first one's unit has both real parts, and the second one's both
// imaginary parts. The next block has that same axis as its kColumnAxis.
constexpr int kWarpAxis = 5, kColumnAxis = 7, kRowAxis = 8, kLoopAxis = 10;
constexpr int kPartEntries = 64;

// Axes of a cross matrix: these four number the rows, and all others the terms of the sum.
constexpr int kCrossRowAxis = 2, kCrossLoopAxis = 6;

enum class Opcode : std::uint8_t {
  kFullBlock,
  kHalfBlock,  // Two 8 x 8 matrices, chosen by the last row axis.
  // The table has the factor of each thread's first amplitude; for each loop axis, its factors for
  // the lanes and then for the warps; the factors among the loop axes; and `rounds` OuterTerms for
  // each lane. It is kept small, since a pass slows down once its tables outgrow the L1 cache.
  kPhase,
  kPermutation,  // The table is [variant][loop / 8][thread][8] addresses to read from.
  kLookup,       // The table is a LookupKeys, followed by the diagonal.
  kCross,        // `table` counts the cross matrices before it.
};

// A phase term that depends on index bits outside the tile. Lane p sums the terms for axis p,
// and the lanes above the axes those for the whole tile.
struct OuterTerm {
  Mask index_bits;
  std::uint64_t turns;  // Its angle, in 2^-64 of a turn, so that sums wrap round exactly.
};

// What a lookup step needs to find an amplitude's key, which is its index into the diagonal.
struct alignas(kUnitBytes) LookupKeys {
  std::uint32_t of_axis[kMaxAxes];
  std::uint8_t index_bit[32];  // The index bit behind each bit of the key.
};

// A bit that is clear in every index.
constexpr std::uint8_t kNoBit = 63;
constexpr int kMaxSelectors = 4;

struct StepCode {
  Mask outer_control_mask, outer_control_value;
  std::uint32_t table;  // Where its table starts, in units.
  std::uint16_t axes[kMaxAxes];
  std::uint16_t control_mask, control_value;  // Bits of the byte offset, before the swizzle.
  std::uint16_t rounds;
  std::uint8_t selectors[kMaxSelectors];  // The index bits that number the variant.
  std::uint8_t warp_bits;                 // How many of the warp's axes the matrix depends on.
  bool per_state;                         // The table depends on the angles.
  bool reads_pairs, writes_pairs;
  bool couples_loop;  // A phase term joins two loop axes. If not, the factors among them are 1.
  Opcode opcode;
};

struct PassCode {
  // The tile's first index is the sum of runs of bits of the thread block's number.
  struct Run {
    std::uint32_t mask, shift;
  };
  static constexpr int kMaxRuns = 24;

  char* state;
  const char* tables;  // The tables that all states share, then each state's own.
  double* cross_matrices;
  std::uint64_t shared_bytes, bytes_per_state;
  Mask common_bits;
  Run runs[kMaxRuns];
  // The byte stride of each bit of a unit's number. In an adjoint pass the last one leads to the
  // co-state.
  std::int64_t strides[kUnitBits];
  std::uint16_t stored_axes[kMaxAxes];
  // The bits of a unit's number that are in use, and those that are live. A small state leaves some
  // unused. Units that are not live start as zeros.
  std::uint16_t used_units, live_units;
  int live_bytes;  // How many bytes of a live unit are loaded.
  int run_count, tile_count_bits, local_bits;
  int replicas, cross_count;
  bool starts_blank;
  int step_count;
  StepCode steps[TileModel::kMaxSteps];
};
static_assert(sizeof(PassCode) <= 4096, "the limit on a kernel's arguments");

}  // namespace simulator::cuda
