#include <stdexcept>

#include "cuda/kernels/movement.cuh"
#include "cuda/runtime/check.cuh"
#include "cuda/runtime/movement.hpp"
#include "cuda/runtime/scope.hpp"

namespace simulator::cuda {
namespace {

using namespace movement;

cudaStream_t as_stream(std::uintptr_t handle) { return reinterpret_cast<cudaStream_t>(handle); }

unsigned grid_size(Mask count, Mask per_thread_block = movement::kThreads * kPerThread) {
  return static_cast<unsigned>((count + per_thread_block - 1) / per_thread_block);
}

// Calls `launch` with a value of the vector type that is `item_bytes` wide.
template <class Launch>
void with_word(int item_bytes, const char* kernel, Launch launch) {
  const GpuScope scope;
  item_bytes == sizeof(float4) ? launch(float4{}) : launch(float2{});
  check_launch(kernel);
}

template <class Word, int kShards = kMaxShards>
void launch_transpose(const Transposition& plan, int shards, cudaStream_t stream) {
  if constexpr (kShards > 2) {
    if (shards < kShards) return launch_transpose<Word, kShards / 2>(plan, shards, stream);
  }
  const unsigned grid = grid_size(plan.end_tile - plan.first_tile, kTilesPerThreadBlock);
  transpose_kernel<Word, kShards><<<grid, kTransposeTile, 0, stream>>>(plan);
}

}  // namespace

UrgentStream::UrgentStream() {
  const GpuScope scope;
  int least = 0, greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "asking for stream priorities");
  cudaStream_t stream;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest), "making a stream");
  handle_ = reinterpret_cast<std::uintptr_t>(stream);
}

UrgentStream::~UrgentStream() {
  const GpuScope scope;
  cudaStreamDestroy(as_stream(handle_));
}

void UrgentStream::synchronize() const {
  const GpuScope scope;
  check(cudaStreamSynchronize(as_stream(handle_)), "moving amplitudes");
}

void copy_amplitudes(Selection target, Selection source, Mask count, int item_bytes,
                     std::uintptr_t stream) {
  if (count == 0) return;
  with_word(item_bytes, "copy_amplitudes", [&](auto word) {
    copy_kernel<decltype(word)>
        <<<grid_size(count), movement::kThreads, 0, as_stream(stream)>>>(target, source, count);
  });
}

void swap_amplitudes(Selection one, Selection other, Mask count, int item_bytes,
                     std::uintptr_t stream) {
  if (count == 0) return;
  with_word(item_bytes, "swap_amplitudes", [&](auto word) {
    swap_kernel<decltype(word)>
        <<<grid_size(count), movement::kThreads, 0, as_stream(stream)>>>(one, other, count);
  });
}

void zero_where_any(std::uintptr_t address, Mask count, Mask dead_mask, int item_bytes,
                    std::uintptr_t stream) {
  if (count == 0 || dead_mask == 0) return;
  with_word(item_bytes, "zero_where_any", [&](auto word) {
    auto* words = reinterpret_cast<decltype(word)*>(address);
    zero_kernel<decltype(word)>
        <<<grid_size(count), movement::kThreads, 0, as_stream(stream)>>>(words, count, dead_mask);
  });
}

void transpose_shards(const std::vector<std::uintptr_t>& shards, int member, Mask exchanged,
                      Mask mask, Mask value, Mask count, int item_bytes, std::uintptr_t stream) {
  const int group = static_cast<int>(shards.size());
  if (group < 2 || group > kMaxShards || group != 1 << simulator::count(exchanged) ||
      count % kTransposeTile) {
    throw std::invalid_argument("these shards cannot be transposed");
  }
  Transposition plan{};
  const Mask fillers = low_bits(kTransposeTileBits - simulator::count(exchanged));
  plan.tile_bits = exchanged | deposit(fillers, ~(exchanged | mask));
  plan.exchanged_in_tile = extract(exchanged, plan.tile_bits);
  plan.fixed_bits = plan.tile_bits | mask;
  plan.first_tile = count / kTransposeTile * member / group;
  plan.end_tile = count / kTransposeTile * (member + 1) / group;
  for (int s = 0; s < group; ++s) {
    plan.shards[s] = shards[s] + value * item_bytes;
    plan.columns[s] = static_cast<int>(deposit(s, plan.exchanged_in_tile));
  }
  if (plan.first_tile == plan.end_tile) return;
  with_word(item_bytes, "transpose_shards",
            [&](auto word) { launch_transpose<decltype(word)>(plan, group, as_stream(stream)); });
}

}  // namespace simulator::cuda
