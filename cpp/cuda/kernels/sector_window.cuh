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

// The byte at which lane 0 of a member lies. Another lane's differs by an XOR with the lane's own
// bytes. The lanes' order turns with the member, so threads meet no bank twice, whether they take
// neighbouring lanes or neighbouring members.
template <class Real>
SIMULATOR_PORTABLE unsigned place_of(unsigned member, int lane_bits) {
  constexpr unsigned kBytes = sizeof(Amplitude<Real>), kBankRow = 128 / kBytes;
  return (member << lane_bits | (member & (kBankRow - 1) & ((1u << lane_bits) - 1))) * kBytes;
}

// The co-state has the upper half of the tile.
template <class Real>
__device__ __forceinline__ Amplitude<Real>& in_tile(int side, unsigned byte) {
  return *reinterpret_cast<Amplitude<Real>*>(window_memory + side * (kTileBytes / 2) + byte);
}

// Calls `move` with each byte of the tile at which an amplitude lies, and its place in the shard.
template <class Real, class Move>
__device__ __forceinline__ void for_each_place(const LaneGroup& group, const Lane* lanes,
                                               unsigned real_lanes, Move move) {
  const unsigned size = group.size;
  const int bits = group.lane_bits;
  const auto byte = [&](unsigned member, unsigned lane) {
    return place_of<Real>(member, bits) ^ lane * unsigned{sizeof(Amplitude<Real>)};
  };
  if (group.is_compact) {
#pragma unroll 4
    for (unsigned item = threadIdx.x; item < size * real_lanes; item += kWindowThreads) {
      const unsigned lane = item / size, member = item - lane * size;
      move(byte(member, lane), lanes[lane].offset + lanes[lane].members[member]);
    }
  } else if (const unsigned lane = threadIdx.x & ((1u << bits) - 1); lane < real_lanes) {
    const Lane own = lanes[lane];
#pragma unroll 4
    for (unsigned member = threadIdx.x >> bits; member < size; member += kWindowThreads >> bits) {
      move(byte(member, lane), own.offset + own.members[member]);
    }
  }
}

// What a thread is in a tile: its lane's bytes and code, and the entries of each op that it takes.
struct Seat {
  unsigned lane_bytes, first, stride;
  Mask code;
};

template <class Real, bool kAdjoint, bool kPhase>
__device__ __forceinline__ void run_op(const LaneOp<Real>& op, const PairEntry* entries,
                                       EntryRange range, const Seat& seat, double* crosses) {
  PairWork<Real, kAdjoint> work(op.matrix);
  unsigned next = seat.first;
  bool is_odd = false;
  if (!op.is_uniform) {
    if ((seat.code & op.mask) != op.value) next = range.count;
    work.change_sign(is_odd = readout::parity(seat.code & op.sign), kPhase);
  }
  const auto run_until = [&](unsigned end) {
#pragma unroll 1
    for (; next < end; next += seat.stride) {
      const PairEntry entry = entries[range.first + next];
      const auto at = [&](int side, bool is_high) -> Amplitude<Real>& {
        return in_tile<Real>(side, (is_high ? entry.second() : entry.first()) ^ seat.lane_bytes);
      };
      kPhase ? work.scale(at) : work.rotate(at);
    }
  };
  run_until(range.even);
  if (range.even < range.count) {
    work.change_sign(true, kPhase), is_odd = !is_odd;
    run_until(range.count);
  }
  if (kAdjoint) work.change_sign(is_odd, kPhase), work.add_crosses_to(crosses);
}

template <class Real, bool kAdjoint>
__global__ void __launch_bounds__(kWindowThreads, 3 - kAdjoint)
    run_window(const __grid_constant__ WindowView pass, Amplitude<Real>* state,
               Amplitude<Real>* costate, double* crosses) {
  __shared__ Lane lanes[kWindowThreads];
  const Tile tile = pass.tile(blockIdx.x);
  const LaneGroup group = *tile.group;
  const unsigned real_lanes = tile.lanes;
  if (!real_lanes) return;
  if (threadIdx.x < real_lanes)
    lanes[threadIdx.x] = pass.lane(group, tile.first_lane + threadIdx.x);
  __syncthreads();

  for_each_place<Real>(group, lanes, real_lanes, [&](unsigned byte, std::int64_t at) {
    __pipeline_memcpy_async(&in_tile<Real>(0, byte), state + at, sizeof(*state));
    if (kAdjoint) __pipeline_memcpy_async(&in_tile<Real>(1, byte), costate + at, sizeof(*state));
  });
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();

  // A thread with no lane starts past the end of every list.
  const unsigned lane = threadIdx.x & ((1u << group.lane_bits) - 1);
  Seat seat{lane * unsigned{sizeof(*state)},
            lane < real_lanes ? threadIdx.x >> group.lane_bits : 1u << 16,
            unsigned{kWindowThreads} >> group.lane_bits, lanes[min(lane, real_lanes - 1)].code};
  // Otherwise the compiler works these out again for every op, to save three registers.
  asm volatile("" : "+r"(seat.lane_bytes), "+r"(seat.first), "+r"(seat.stride));
  const EntryRange* ranges = pass.ranges + group.first_range;
  const auto* op = reinterpret_cast<const LaneOp<Real>*>(window_ops);
  if (kAdjoint) crosses += 8 * (blockIdx.x % kCrossCopies);
  EntryRange next = *ranges;
  for (unsigned left = pass.op_count; left--; ++op, crosses += kAdjoint * 8 * kCrossCopies) {
    const EntryRange range = next;
    if (left) next = *++ranges;
    if (!range.count) continue;
    if (op->is_phase) {
      run_op<Real, kAdjoint, true>(*op, pass.entries, range, seat, crosses);
    } else {
      run_op<Real, kAdjoint, false>(*op, pass.entries, range, seat, crosses);
    }
    __syncthreads();
  }

  for_each_place<Real>(group, lanes, real_lanes, [&](unsigned byte, std::int64_t at) {
    state[at] = in_tile<Real>(0, byte);
    if (kAdjoint) costate[at] = in_tile<Real>(1, byte);
  });
}

}  // namespace simulator::sector::gpu
