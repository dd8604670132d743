#include <algorithm>
#include <cstdio>
#include <stdexcept>

#include "cuda/check.cuh"
#include "cuda/movement.hpp"

namespace simulator::cuda {
namespace {

constexpr int kThreads = 256;
// Four loads in flight per thread saturate the memory even with 8-byte amplitudes.
constexpr int kPerThread = 4;
constexpr int kTile = 1 << kTransposeTileBits;
constexpr int kMaxShards = 1 << kMaxTransposedBits;
// Enough to amortise working out a thread's place in the tile.
constexpr int kTilesPerBlock = 32;

cudaStream_t as_stream(std::uintptr_t handle) { return reinterpret_cast<cudaStream_t>(handle); }

unsigned blocks_for(Mask count, Mask per_block = kThreads * kPerThread) {
  return static_cast<unsigned>((count + per_block - 1) / per_block);
}

// Calls `launch` with a value of the vector type that is `item_bytes` wide.
template <class Launch>
void with_word(int item_bytes, const char* kernel, Launch launch) {
  if (item_bytes == sizeof(float4)) {
    launch(float4{});
  } else {
    launch(float2{});
  }
  check_launch(kernel);
}

__device__ Mask ordinal(int item) {
  return (Mask{blockIdx.x} * kPerThread + item) * kThreads + threadIdx.x;
}

template <class Word>
__device__ Word* locate(Selection selection, Mask ordinal) {
  return reinterpret_cast<Word*>(selection.address) + selection.value + selection.offset(ordinal);
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    copy_kernel(Selection target, Selection source, Mask count) {
  Word words[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count) words[i] = *locate<Word>(source, ordinal(i));
  }
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count) *locate<Word>(target, ordinal(i)) = words[i];
  }
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    swap_kernel(Selection one, Selection other, Mask count) {
  Word *here[kPerThread], *there[kPerThread];
  Word ours[kPerThread], theirs[kPerThread];
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    here[i] = locate<Word>(one, ordinal(i));
    there[i] = locate<Word>(other, ordinal(i));
    if (ordinal(i) < count) {
      ours[i] = *here[i];
      theirs[i] = *there[i];
    }
  }
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count) {
      *here[i] = theirs[i];
      *there[i] = ours[i];
    }
  }
}

template <class Word>
__global__ void __launch_bounds__(kThreads) clear_kernel(Word* words, Mask count, Mask dead_mask) {
#pragma unroll
  for (int i = 0; i < kPerThread; ++i) {
    if (ordinal(i) < count && ordinal(i) & dead_mask) words[ordinal(i)] = Word{};
  }
}

// A tile is the same kTile indices of every shard. They span the traded bits and the lowest others,
// so a tile is closed under the trade, and memory is read and written in whole lines.
struct Transposition {
  std::uintptr_t shards[kMaxShards];  // Each moved on by the part's value.
  int columns[kMaxShards];            // A shard's place, spread over the traded bits of the tile.
  Mask tile_bits;                     // In a shard's index.
  Mask traded_in_tile;                // In a thread's number.
  Mask fixed_bits;                    // The tile's bits and the part's.
  Mask first_tile, end_tile;
};

template <class Word, int kShards>
__global__ void __launch_bounds__(kTile) transpose_kernel(const Transposition plan) {
  // The padding puts the same column of different rows in different banks.
  __shared__ Word tile[kShards][kTile + 1];
  Mask offset = 0, rest = plan.tile_bits;
  int row = 0, row_bits = 0;
#pragma unroll
  for (int position = 0; position < kTransposeTileBits; ++position, rest &= rest - 1) {
    const int set = threadIdx.x >> position & 1;
    if (set) offset |= rest & -rest;
    if (plan.traded_in_tile >> position & 1) row |= set << row_bits++;
  }
  const int column = threadIdx.x & ~plan.traded_in_tile;

  const Mask first = plan.first_tile + Mask{blockIdx.x} * kTilesPerBlock;
  Mask base = skipping(first, plan.fixed_bits);
  for (Mask t = first; t < first + kTilesPerBlock && t < plan.end_tile; ++t) {
    Word words[kShards];
#pragma unroll
    for (int s = 0; s < kShards; ++s) {
      words[s] = reinterpret_cast<const Word*>(plan.shards[s])[base + offset];
    }
#pragma unroll
    for (int s = 0; s < kShards; ++s) tile[s][threadIdx.x] = words[s];
    __syncthreads();
#pragma unroll
    for (int s = 0; s < kShards; ++s) words[s] = tile[row][column | plan.columns[s]];
    __syncthreads();
#pragma unroll
    for (int s = 0; s < kShards; ++s) {
      reinterpret_cast<Word*>(plan.shards[s])[base + offset] = words[s];
    }
    base = next_skipping(base, plan.fixed_bits);
  }
}

template <class Word, int kShards = kMaxShards>
void launch_transpose(const Transposition& plan, int shards, cudaStream_t stream) {
  if constexpr (kShards > 2) {
    if (shards < kShards) return launch_transpose<Word, kShards / 2>(plan, shards, stream);
  }
  const unsigned blocks = blocks_for(plan.end_tile - plan.first_tile, kTilesPerBlock);
  transpose_kernel<Word, kShards><<<blocks, kTile, 0, stream>>>(plan);
}

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", static_cast<unsigned char>(uuid.bytes[i]));
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += digits;
  }
  return text;
}

}  // namespace

UrgentStream::UrgentStream() {
  int least = 0, greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "asking for stream priorities");
  cudaStream_t stream;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest), "making a stream");
  handle_ = reinterpret_cast<std::uintptr_t>(stream);
}

UrgentStream::~UrgentStream() { cudaStreamDestroy(as_stream(handle_)); }

void UrgentStream::synchronize() const {
  check(cudaStreamSynchronize(as_stream(handle_)), "moving amplitudes");
}

void copy_amplitudes(Selection target, Selection source, Mask count, int item_bytes,
                     std::uintptr_t stream) {
  if (count == 0) return;
  with_word(item_bytes, "copy_amplitudes", [&](auto word) {
    copy_kernel<decltype(word)>
        <<<blocks_for(count), kThreads, 0, as_stream(stream)>>>(target, source, count);
  });
}

void swap_amplitudes(Selection one, Selection other, Mask count, int item_bytes,
                     std::uintptr_t stream) {
  if (count == 0) return;
  with_word(item_bytes, "swap_amplitudes", [&](auto word) {
    swap_kernel<decltype(word)>
        <<<blocks_for(count), kThreads, 0, as_stream(stream)>>>(one, other, count);
  });
}

void zero_where_any(std::uintptr_t address, Mask count, Mask dead_mask, int item_bytes,
                    std::uintptr_t stream) {
  if (count == 0 || dead_mask == 0) return;
  with_word(item_bytes, "zero_where_any", [&](auto word) {
    auto* words = reinterpret_cast<decltype(word)*>(address);
    clear_kernel<<<blocks_for(count), kThreads, 0, as_stream(stream)>>>(words, count, dead_mask);
  });
}

void transpose_shards(const std::vector<std::uintptr_t>& shards, int place, Mask traded, Mask mask,
                      Mask value, Mask count, int item_bytes, std::uintptr_t stream) {
  const int group = static_cast<int>(shards.size());
  if (group < 2 || group > kMaxShards || group != 1 << simulator::count(traded) || count % kTile) {
    throw std::invalid_argument("these shards cannot be transposed");
  }
  Transposition plan{};
  const Mask fillers = low_bits(kTransposeTileBits - simulator::count(traded));
  plan.tile_bits = traded | deposit(fillers, ~(traded | mask));
  plan.traded_in_tile = extract(traded, plan.tile_bits);
  plan.fixed_bits = plan.tile_bits | mask;
  plan.first_tile = count / kTile * place / group;
  plan.end_tile = count / kTile * (place + 1) / group;
  for (int s = 0; s < group; ++s) {
    plan.shards[s] = shards[s] + value * item_bytes;
    plan.columns[s] = static_cast<int>(deposit(s, plan.traded_in_tile));
  }
  if (plan.first_tile == plan.end_tile) return;
  with_word(item_bytes, "transpose_shards",
            [&](auto word) { launch_transpose<decltype(word)>(plan, group, as_stream(stream)); });
}

std::vector<DeviceFacts> visible_devices() {
  int devices = 0;
  check(cudaGetDeviceCount(&devices), "looking for GPUs");
  std::vector<DeviceFacts> found;
  for (int device = 0; device < devices; ++device) {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, device), "asking for a GPU's properties");
    found.push_back({uuid_text(properties.uuid), properties.name, properties.integrated != 0});
  }
  return found;
}

}  // namespace simulator::cuda
