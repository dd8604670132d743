// Passes whose steps work on pairs of amplitudes, as the kernels of both devices read them.
//
// A tile is a coset of an XOR-span of the lowest index bits and of the steps' flips, so a flip of
// any weight takes one bit of it. A step has a few keys, which are parities of the index, and an
// entry for each setting of them that needs work: a matrix, or a weight. An entry's pairs come in
// chunks of 32, one for each lane of a warp. Settings with no entry are never read.
#pragma once

#include <functional>

#include "bits/xor_span.hpp"
#include "plan/ir/model.hpp"

namespace simulator {

constexpr int kPairKeys = 6, kChunkPairs = 32;
// Every tile has at least so many of the lowest index bits.
constexpr int kLeastPinnedBits = 3;
// Entries are numbered in 16 bits.
constexpr int kMaxPairSteps = 512;

// Maps a place in a tile to its address. Each higher bit moves an amplitude within its row of
// banks in a way of its own, so that a chunk can nearly always be spread over all banks.
constexpr unsigned pair_address(unsigned place) {
  constexpr unsigned kMoves = 0165377653;
  unsigned move = 0;
  for (int i = 0; i < 9; ++i) move ^= (place >> (3 + i) & 1) * (kMoves >> 3 * i & 7);
  return place ^ move;
}

// Where the arrays of a pass start among its words. Those by step have `stride` elements, so that a
// warp reads them for 32 steps at once.
struct PairArrays {
  int steps = 0, stride = 0;
  // [key][low half, high half, move][step]. Where a key is odd on a tile's first index, its move
  // is XORed in: the low 16 bits into addresses, and the high ones into the variant.
  int keys = 0;
  int heads = 0;   // [step]: the address of its flip, and above it the first of its ranges.
  int lanes = 0;   // [step][lane]: addresses.
  int ranges = 0;  // The first chunk of each variant, and the end of the last.
  int chunks = 0;  // An address, and above it the entry.
};

struct PairPass {
  int tile_bits = 0;
  // The columns that map a place, with the tile's number above it, to the index in the shard.
  std::vector<Mask> index;
  PairArrays arrays;
  std::vector<std::uint32_t> words;
  std::size_t entries = 0;
};

// The keys of a step in a tile. The first is the only one that its flip changes.
class PairKeys {
 public:
  // The keys span `signs`. A flip of zero stands for a diagonal, which may pair on any bit.
  PairKeys(const XorSpan& tile, Mask flip, const XorSpan& signs);

  // Which keys make up one of the signs.
  unsigned keys_of(Mask z) const;

 private:
  friend class PairEncoder;

  std::vector<Mask> masks_;     // Those that vary inside a tile come first.
  std::vector<unsigned> axes_;  // For each of those, an address that changes it alone.
  std::vector<unsigned> free_;  // Addresses that change none. The first are the lanes'.
};

class PairEncoder {
 public:
  PairEncoder(const XorSpan& tile, int shard_bits);

  // Adds a step, with an entry for each setting of its keys that is `wanted`, in the order of the
  // calls. A setting is that of a pair's first amplitude, whose first key is zero.
  void add(const PairKeys& keys, const std::function<bool(unsigned setting)>& wanted);

  PairPass finish();

 private:
  PairPass pass_;
  std::vector<std::array<std::uint32_t, 3 * kPairKeys + 1>> by_step_;
  std::vector<std::uint32_t> lanes_, ranges_, chunks_;
};

}  // namespace simulator
