// An exchange among several peer GPUs, as its kernel reads it.
#pragma once

#include "bits/mask.hpp"

namespace simulator::cuda {

constexpr int kTransposeTileBits = 7, kTransposeTile = 1 << kTransposeTileBits;
constexpr int kMaxTransposedBits = 4, kMaxShards = 1 << kMaxTransposedBits;

// The kernel's arguments. A tile is the same kTransposeTile indices of every shard. They span the
// exchanged bits and the lowest others, so a tile is closed under the exchange, and memory is read
// and written in whole lines.
struct Transposition {
  std::uintptr_t shards[kMaxShards];  // The address of each shard's first amplitude in the part.
  int columns[kMaxShards];            // Each shard's number, spread over `exchanged_in_tile`.
  Mask tile_bits;                     // The tile's bits of a shard's index.
  Mask exchanged_in_tile;             // The exchanged bits, as bits of a thread's number.
  Mask fixed_bits;                    // The tile's bits and the part's.
  Mask first_tile, end_tile;
};

}  // namespace simulator::cuda
