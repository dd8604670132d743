// A sector's pass over a window. A thread block holds one tile in shared memory, and each thread
// keeps to one lane of it.
#pragma once

#include "cuda/kernels/sector_pair.cuh"
#include "sector/plan.hpp"

namespace simulator::sector::gpu {

// Three such tiles fit on a multiprocessor, and hide each other's loads and barriers.
constexpr int kTileBytes = 64 << 10, kWindowThreadBits = 8, kWindowThreads = 1 << kWindowThreadBits;

extern __shared__ __align__(128) char window_memory[];

// The constant cache leaves all of L1's bandwidth to the tile, which is what bounds a pass.
__constant__ __align__(16) char window_ops[kMostWindowOps * sizeof(LaneOp<double>)];

// A member's lanes lie side by side, in an order that turns with the member. So threads meet no
// bank twice, whether they take neighbouring lanes or neighbouring members.
struct TilePlaces {
  int lane_bits;
  unsigned turned;

  __device__ __forceinline__ unsigned operator()(unsigned member, unsigned lane) const {
    return member << lane_bits | (lane ^ (member & turned));
  }
};

// Calls `move` with each place in the tile and its place in the shard.
template <class Move>
__device__ __forceinline__ void for_each_place(const LaneGroup& group, const Lane* lanes,
                                               unsigned real_lanes, TilePlaces places, Move move) {
  const unsigned size = group.size;
  if (group.is_compact) {
#pragma unroll 4
    for (unsigned item = threadIdx.x; item < size * real_lanes; item += kWindowThreads) {
      const unsigned lane = item / size, member = item - lane * size;
      move(places(member, lane), lanes[lane].offset + lanes[lane].members[member]);
    }
  } else if (const unsigned lane = threadIdx.x & low_bits(places.lane_bits); lane < real_lanes) {
    const Lane own = lanes[lane];
#pragma unroll 4
    for (unsigned member = threadIdx.x >> places.lane_bits; member < size;
         member += kWindowThreads >> places.lane_bits) {
      move(places(member, lane), own.offset + own.members[member]);
    }
  }
}

template <class Real, bool kAdjoint>
__global__ void __launch_bounds__(kWindowThreads, 3 - kAdjoint)
    run_window(const __grid_constant__ WindowView pass, Amplitude<Real>* state,
               Amplitude<Real>* costate, double* crosses) {
  __shared__ Lane lanes[kWindowThreads];
  const LaneGroup group = pass.group_of(blockIdx.x);
  const std::uint64_t first = (blockIdx.x - group.first_tile) << group.lane_bits;
  const auto real_lanes = unsigned(min(bit(group.lane_bits), group.lanes - first));
  if (threadIdx.x < real_lanes) lanes[threadIdx.x] = pass.lane(group, first + threadIdx.x);
  __syncthreads();

  auto* const tile = reinterpret_cast<Amplitude<Real>*>(window_memory);
  auto* const cotile = tile + kTileBytes / 2 / sizeof(Amplitude<Real>);
  constexpr unsigned kBankRow = 128 / sizeof(Amplitude<Real>);
  const TilePlaces places{group.lane_bits, (kBankRow - 1) & unsigned(low_bits(group.lane_bits))};
  for_each_place(group, lanes, real_lanes, places, [&](unsigned place, std::int64_t at) {
    __pipeline_memcpy_async(tile + place, state + at, sizeof(Amplitude<Real>));
    if (kAdjoint) __pipeline_memcpy_async(cotile + place, costate + at, sizeof(Amplitude<Real>));
  });
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();

  const unsigned lane = threadIdx.x & low_bits(group.lane_bits);
  const unsigned own = threadIdx.x >> group.lane_bits, stride = kWindowThreads >> group.lane_bits;
  const Mask code = lanes[min(lane, real_lanes - 1)].code;
  const EntryRange* const ranges = pass.ranges + group.first_range;
  EntryRange next = ranges[0];
  for (unsigned number = 0; number < pass.op_count; ++number) {
    const EntryRange range = next;
    next = ranges[min(number + 1, pass.op_count - 1)];
    if (!range.count) continue;
    const LaneOp<Real>& op = reinterpret_cast<const LaneOp<Real>*>(window_ops)[number];
    const unsigned end = lane < real_lanes && (code & op.mask) == op.value ? range.count : 0;
    const bool is_odd = readout::parity(code & op.sign);
    const PairEntry* const entries = pass.entries + range.first;
    PairWork<Real, kAdjoint> work(op.matrix);
    if (op.is_phase) {
      for (unsigned at = own; at < end; at += stride) {
        work.scale(tile, cotile, places(entries[at].first(), lane), is_odd != entries[at].is_odd());
      }
    } else {
#pragma unroll 1
      for (unsigned at = own; at < end; at += stride) {
        const PairEntry entry = entries[at];
        work.rotate(tile, cotile, places(entry.first(), lane), places(entry.second(), lane),
                    is_odd != entry.is_odd());
      }
    }
    if (kAdjoint)
      work.add_crosses_to(crosses + 8 * (number * kCrossCopies + blockIdx.x % kCrossCopies));
    __syncthreads();
  }

  for_each_place(group, lanes, real_lanes, places, [&](unsigned place, std::int64_t at) {
    state[at] = tile[place];
    if (kAdjoint) costate[at] = cotile[place];
  });
}

}  // namespace simulator::sector::gpu
