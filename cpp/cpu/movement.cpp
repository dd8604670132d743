#include "cpu/movement.hpp"

#include <omp.h>

#include <algorithm>
#include <complex>
#include <cstring>

#include "parallel/threads.hpp"

namespace simulator::cpu {
namespace {

using Single = std::complex<float>;
using Double = std::complex<double>;

// Amplitudes in a thread's unit of work.
constexpr Mask kChunk = bit(12);
// Waking the threads costs more than moving fewer amplitudes than this.
constexpr Mask kParallelFrom = bit(15);
// Shorter runs than this are moved faster by a loop than by a library call.
constexpr Mask kShortestRun = 16;

template <class Work>
void for_each_chunk(Mask count, int threads, Work work) {
#pragma omp parallel for schedule(static) \
    num_threads(team_size(threads)) if (count >= kParallelFrom)
  for (Mask begin = 0; begin < count; begin += kChunk) work(begin, std::min(begin + kChunk, count));
}

template <class Amplitude>
void copy(Selection target, Selection source, Mask count, int threads) {
  // Both sides are contiguous over aligned runs of this length.
  const Mask run =
      bit(lowest(target.mask | source.mask | target.first | source.first | count | kChunk));
  for_each_chunk(count, threads, [=](Mask begin, Mask end) {
    auto* to = reinterpret_cast<Amplitude*>(target.address) + target.value;
    const auto* from = reinterpret_cast<const Amplitude*>(source.address) + source.value;
    if (run >= kShortestRun) {
      for (Mask i = begin; i < end; i += run) {
        std::memcpy(to + target.offset(i), from + source.offset(i), run * sizeof(Amplitude));
      }
      return;
    }
    for (Mask i = begin, t = target.offset(begin), s = source.offset(begin); i < end; ++i) {
      to[t] = from[s];
      t = next_skipping(t, target.mask);
      s = next_skipping(s, source.mask);
    }
  });
}

template <class Amplitude>
void zero(std::uintptr_t address, Mask count, Mask dead_mask, int threads) {
  auto* amplitudes = reinterpret_cast<Amplitude*>(address);
  for_each_chunk(count, threads, [=](Mask begin, Mask end) {
    if (begin & dead_mask) {
      std::fill(amplitudes + begin, amplitudes + end, Amplitude{});
    } else if (dead_mask % kChunk) {
      for (Mask i = begin; i < end; ++i) {
        if (i & dead_mask) amplitudes[i] = {};
      }
    }
  });
}

}  // namespace

void copy_amplitudes(Selection target, Selection source, Mask count, int item_bytes, int threads) {
  (item_bytes == sizeof(Double) ? copy<Double> : copy<Single>)(target, source, count, threads);
}

void zero_where_any(std::uintptr_t address, Mask count, Mask dead_mask, int item_bytes,
                    int threads) {
  (item_bytes == sizeof(Double) ? zero<Double> : zero<Single>)(address, count, dead_mask, threads);
}

std::vector<int> bound_cores() {
  std::vector<int> cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t known = cores.size();
    cores.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data() + known);
  }
  return cores;
}

}  // namespace simulator::cpu
