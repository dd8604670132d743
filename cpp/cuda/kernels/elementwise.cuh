// The steps that take amplitudes one by one.
#pragma once

#include "cuda/kernels/tile.cuh"

namespace simulator::cuda {

// Amplitudes that a thread has in flight at once.
constexpr int kInFlight = 8;

constexpr unsigned kAllLanes = ~0u;

__device__ inline Amplitude<double> phase_factor(std::uint64_t turns) {
  Amplitude<double> unit;
  sincospi(std::int64_t(turns) * 0x1p-63, &unit.im, &unit.re);
  return unit;
}

__device__ inline Amplitude<float> phase_factor(std::uint32_t turns) {
  Amplitude<float> unit;
  sincospif(std::int32_t(turns) * 0x1p-31f, &unit.im, &unit.re);
  return unit;
}

// Multiplies in the terms that reach outside the tile. The warp's lanes share the work.
template <class Real>
__device__ void add_outer_terms(const OuterTerm* terms, int rounds, Mask index, unsigned thread,
                                Amplitude<Real>& first, Amplitude<Real>* of_bit) {
  using Turns = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  const unsigned lane = thread % kWarpSize;
  std::uint64_t exact = 0;
#pragma unroll 6
  for (int round = 0; round < rounds; ++round) {
    const OuterTerm term = read_only(terms + round * kWarpSize + lane);
    exact += subset(term.index_bits, index) ? term.turns : 0;
  }
  const Turns own = exact >> (64 - 8 * sizeof(Turns));

  const bool whole_warp = lane >= kTileBits<Real> || (lane >= kLaneBits && thread >> lane & 1);
  Turns turns = whole_warp ? own : 0;
#pragma unroll
  for (int i = 0; i < kLaneBits; ++i) turns += __shfl_xor_sync(kAllLanes, turns, 1 << i);
#pragma unroll
  for (int i = 0; i < kLaneBits; ++i) turns += (lane >> i & 1) * __shfl_sync(kAllLanes, own, i);
  first = first * phase_factor(turns);

  const Amplitude<Real> unit = phase_factor(own);
#pragma unroll
  for (int i = 0; i < kLoopBits<Real>; ++i) {
    of_bit[i] = of_bit[i] * Amplitude<Real>{__shfl_sync(kAllLanes, unit.re, kThreadBits + i),
                                            __shfl_sync(kAllLanes, unit.im, kThreadBits + i)};
  }
}

// Visits each of a thread's amplitudes with its phase factor. `factor` is the product for the loop
// bits in `Loop`, and the lowest `Bits` are still open.
template <int Bits, unsigned Loop, class Real, class Visit>
__device__ void for_each_product(Amplitude<Real> factor, const Amplitude<Real>* of_bit,
                                 Visit visit) {
  if constexpr (Bits == 0) {
    visit(Loop, factor);
  } else {
    for_each_product<Bits - 1, Loop>(factor, of_bit, visit);
    for_each_product<Bits - 1, Loop | 1 << (Bits - 1)>(factor * of_bit[Bits - 1], of_bit, visit);
  }
}

template <class Real>
__device__ void apply_phases(const StepCode& step, const char* table, Mask index) {
  constexpr int kBits = kLoopBits<Real>;
  const unsigned thread = thread_number();
  const auto* factors = reinterpret_cast<const Amplitude<Real>*>(table);
  const Amplitude<Real>* among_loop = factors + kThreads + kBits * (kWarpSize + kWarps);
  Amplitude<Real> first = read_only(factors + thread), of_bit[kBits];
#pragma unroll
  for (int i = 0; i < kBits; ++i) {
    const Amplitude<Real>* of_lane = factors + kThreads + i * (kWarpSize + kWarps);
    of_bit[i] = read_only(of_lane + thread % kWarpSize) *
                read_only(of_lane + kWarpSize + thread / kWarpSize);
  }
  if (step.rounds) {
    const auto* terms = reinterpret_cast<const OuterTerm*>(among_loop + (1 << kBits));
    add_outer_terms(terms, step.rounds, index, thread, first, of_bit);
  }
  const ThreadAddresses<kBits> addresses(step, kThreadBits,
                                         xor_of_axes<kThreadBits>(step.axes, thread));
  const auto amplitude = [&](unsigned loop) -> Amplitude<Real>& {
    return in_tile<Amplitude<Real>>(addresses.address(loop));
  };
  const auto multiply = [&](auto couples_loop) {
    Amplitude<Real> chunk[kInFlight];
    for_each_product<kBits, 0>(first, of_bit, [&](unsigned loop, Amplitude<Real> factor) {
      if (loop % kInFlight == 0) {
#pragma unroll
        for (int i = 0; i < kInFlight; ++i) chunk[i] = amplitude(loop + i);
      }
      if (couples_loop) factor = factor * read_only(among_loop + loop);
      amplitude(loop) = chunk[loop % kInFlight] * factor;
    });
  };
  await_tile();
  step.couples_loop ? multiply(std::true_type()) : multiply(std::false_type());
}

// Permutes the tile, all of which passes through the registers.
template <class Real>
__device__ void apply_permutation(const StepCode& step, const char* table, Mask index) {
  constexpr int kLoopSize = 1 << kLoopBits<Real>, kChunks = kLoopSize / kInFlight;
  struct alignas(kUnitBytes) Sources {
    std::uint32_t pairs[kInFlight / 2];
  };
  const unsigned thread = thread_number();
  const auto* chunks =
      reinterpret_cast<const Sources*>(table) + variant_of(step, index) * kChunks * kThreads;
  Sources sources[kChunks];
#pragma unroll
  for (int i = 0; i < kChunks; ++i) sources[i] = read_only(chunks + i * kThreads + thread);
  await_tile();
  Amplitude<Real> held[kLoopSize];
#pragma unroll
  for (int i = 0; i < kLoopSize; ++i) {
    const unsigned pair = sources[i / kInFlight].pairs[i % kInFlight / 2];
    held[i] = in_tile<Amplitude<Real>>(i % 2 ? pair >> 16 : pair & 0xffff);
  }
  __syncthreads();
  const unsigned base = address_of<Real>(thread_number());
#pragma unroll
  for (int i = 0; i < kLoopSize; ++i) {
    in_tile<Amplitude<Real>>(base ^ address_of<Real>(i * kThreads)) = held[i];
  }
}

template <class Real>
__device__ void apply_lookup(const StepCode& step, const char* table, Mask index) {
  const auto& keys = *reinterpret_cast<const LookupKeys*>(table);
  const auto* diagonal = reinterpret_cast<const Amplitude<Real>*>(&keys + 1);
  const unsigned thread = thread_number();
  const unsigned first = __ballot_sync(kAllLanes, index >> keys.index_bit[thread % kWarpSize] & 1) ^
                         xor_of_axes<kThreadBits>(keys.of_axis, thread);
  unsigned of_bit[kLoopBits<Real>];
#pragma unroll
  for (int i = 0; i < kLoopBits<Real>; ++i) of_bit[i] = keys.of_axis[kThreadBits + i];
  await_tile();
#pragma unroll 4
  for (unsigned loop = 0; loop < 1 << kLoopBits<Real>; ++loop) {
    const unsigned offset = (thread + loop * kThreads) * sizeof(Amplitude<Real>);
    if ((offset & step.control_mask) != step.control_value) continue;
    auto& amplitude = in_tile<Amplitude<Real>>(swizzle(offset));
    amplitude =
        amplitude * read_only(diagonal + (first ^ xor_of_axes<kLoopBits<Real>>(of_bit, loop)));
  }
}

}  // namespace simulator::cuda
