// An exchange among several peer GPUs, as its kernel reads it.
#pragma once

#include "plan/bits.hpp"

namespace simulator::cuda {

constexpr int kTransposeTileBits = 7, kTransposeTile = 1 << kTransposeTileBits;
constexpr int kMaxTransposedBits = 4, kMaxShards = 1 << kMaxTransposedBits;

// A tile is the same kTransposeTile indices of every shard. They span the traded bits and the
// lowest others, so a tile is closed under the trade, and memory is read and written in whole
// lines.
struct Transposition {
  std::uintptr_t shards[kMaxShards];  // Each moved on by the part's value.
  int columns[kMaxShards];            // A shard's place, spread over the traded bits of the tile.
  Mask tile_bits;                     // In a shard's index.
  Mask exchanged_in_tile;             // In a thread's number.
  Mask fixed_bits;                    // The tile's bits and the part's.
  Mask first_tile, end_tile;
};

// The arguments are those of transpose_shards, in runtime/movement.hpp.
Transposition encode_transposition(const std::vector<std::uintptr_t>& shards, int member,
                                   Mask exchanged, Mask mask, Mask value, Mask count,
                                   int item_bytes);

}  // namespace simulator::cuda
