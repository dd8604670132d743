// A thread block's tile: its addresses, and its loads from and stores to global memory.
#pragma once

#include "cuda/encode/pass_code.hpp"

namespace simulator::cuda {

template <class Real>
struct alignas(2 * sizeof(Real)) Amplitude {
  Real re, im;

  __device__ Amplitude operator*(Amplitude other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

// Aligned so that the tile's own address leaves the banks as the swizzle has them.
extern __shared__ __align__(128) char tile_memory[];

template <class T>
__device__ T& in_tile(unsigned address) {
  return *reinterpret_cast<T*>(tile_memory + address);
}

// Loads through the read-only cache. Tables never change while a kernel runs.
template <class T>
__device__ T read_only(const T* pointer) {
  using Bits = std::conditional_t<sizeof(T) == 16, uint4, uint2>;
  const Bits bits = __ldg(reinterpret_cast<const Bits*>(pointer));
  T value;
  memcpy(&value, &bits, sizeof(T));
  return value;
}

// Stores a unit without taking a line of the L1 cache, which the tables need.
template <class Unit>
__device__ void store_past_cache(char* target, Unit unit) {
  uint4 bits;
  memcpy(&bits, &unit, kUnitBytes);
  asm volatile("st.global.L1::no_allocate.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(target),
               "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w));
}

// The XOR of the axes of the set bits of `number`.
template <int Bits, class Axis>
__device__ unsigned xor_of_axes(const Axis* axes, unsigned number) {
  unsigned address = 0;
#pragma unroll
  for (int i = 0; i < Bits; ++i) address ^= number >> i & 1 ? axes[i] : 0;
  return address;
}

template <int Bits>
__device__ std::int64_t strides_of(const std::int64_t* strides, unsigned number) {
  std::int64_t offset = 0;
#pragma unroll
  for (int i = 0; i < Bits; ++i) offset += number >> i & 1 ? strides[i] : 0;
  return offset;
}

// Reads threadIdx.x afresh each time. Otherwise the compiler keeps what it has derived from the
// thread's number in registers for the whole kernel, and spills.
__device__ inline unsigned thread_number() {
  unsigned number;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(number));
  return number;
}

__device__ inline unsigned state_number(const PassCode& code) {
  return blockIdx.x >> code.tile_count_bits;
}

// The index bits outside the tile.
__device__ inline Mask tile_index(const PassCode& code) {
  Mask index = code.common_bits;
  for (int i = 0; i < code.run_count; ++i) {
    index |= Mask(blockIdx.x & code.runs[i].mask) << code.runs[i].shift;
  }
  return index;
}

// Waits for the tile's loads and for the step before. A step fetches its tables first, and calls
// this just before it touches the tile.
__device__ inline void await_tile() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

// Copies the first `bytes` of a unit, and zeroes the rest.
__device__ inline void start_copy(unsigned address, const char* source, int bytes) {
#if __CUDA_ARCH__ >= 800
  const unsigned target = __cvta_generic_to_shared(tile_memory + address);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source),
               "r"(bytes));
#else
  uint4 unit = bytes ? *reinterpret_cast<const uint4*>(source) : uint4{};
  if (bytes < kUnitBytes) unit.z = unit.w = 0;
  in_tile<uint4>(address) = unit;
#endif
}

constexpr int kUnitLoopBits = kUnitBits - kThreadBits;
// Most tiles are whole, and are loaded and stored without a test for each unit.
constexpr unsigned kAllUnits = (1 << kUnitBits) - 1;

template <class Real>
__device__ char* first_unit(const PassCode& code, Mask index, unsigned thread) {
  const Mask first =
      Mask(state_number(code)) << code.local_bits | (index & low_bits(code.local_bits));
  return code.state + first * sizeof(Amplitude<Real>) +
         strides_of<kThreadBits>(code.strides, thread);
}

template <class Real>
__device__ void load_tile(const PassCode& code, Mask index) {
  const unsigned thread = thread_number(), address = swizzle(thread * kUnitBytes);
  const char* source = first_unit<Real>(code, index, thread);
  const auto copy_units = [&](unsigned dead_units, int bytes) {
#pragma unroll
    for (unsigned i = 0; i < 1 << kUnitLoopBits; ++i) {
      const unsigned offset = i * kThreads * kUnitBytes;
      // The swizzle stays within a row of banks, so the rest is a constant in the instruction.
      start_copy((address ^ swizzle(offset) ^ offset) + offset,
                 source + strides_of<kUnitLoopBits>(code.strides + kThreadBits, i),
                 i * kThreads & dead_units ? 0 : bytes);
    }
  };
  if (code.live_units == kAllUnits && code.live_bytes == kUnitBytes)
    return copy_units(0, kUnitBytes);
  copy_units(~code.live_units, thread & ~code.live_units ? 0 : code.live_bytes);
  if (code.starts_blank) {
    await_tile();
    if (thread == 0) in_tile<Real>(0) = 1;
  }
}

template <class Real>
__device__ void store_tile(const PassCode& code, Mask index) {
  constexpr int kInUnit = kUnitBytes / sizeof(Amplitude<Real>);
  struct alignas(kUnitBytes) Unit {
    Amplitude<Real> amplitudes[kInUnit];
  };
  const std::uint16_t* axes = code.stored_axes + (kInUnit - 1);
  const unsigned thread = thread_number(), first = xor_of_axes<kThreadBits>(axes, thread);
  char* target = first_unit<Real>(code, index, thread);
  await_tile();
  const auto store_unit = [&](unsigned i) {
    const unsigned address = first ^ xor_of_axes<kUnitLoopBits>(axes + kThreadBits, i);
    Unit unit;
#pragma unroll
    for (int j = 0; j < kInUnit; ++j) {
      unit.amplitudes[j] = in_tile<Amplitude<Real>>(address ^ j * code.stored_axes[0]);
    }
    store_past_cache(target + strides_of<kUnitLoopBits>(code.strides + kThreadBits, i), unit);
  };
  if (code.used_units == kAllUnits) {
#pragma unroll
    for (unsigned i = 0; i < 1 << kUnitLoopBits; ++i) store_unit(i);
  } else {
#pragma unroll 1
    for (unsigned i = 0; i < 1 << kUnitLoopBits; ++i) {
      if (!((thread | i * kThreads) & ~code.used_units)) store_unit(i);
    }
  }
}

// Which of a step's tables this tile uses, by the selectors outside it.
__device__ inline unsigned variant_of(const StepCode& step, Mask index) {
  unsigned variant = 0;
#pragma unroll
  for (int i = 0; i < kMaxSelectors; ++i) variant |= unsigned(index >> step.selectors[i] & 1) << i;
  return variant;
}

// The addresses of a thread's amplitudes: a first one, combined with every XOR of some axes. They
// are held in registers, since reading the step's code in a loop would stall it.
template <int Bits>
class ThreadAddresses {
 public:
  __device__ ThreadAddresses(const StepCode& step, int first_axis, unsigned first) : first_(first) {
#pragma unroll
    for (int i = 0; i < Bits; ++i) axes_[i] = step.axes[first_axis + i];
#pragma unroll 1
    for (unsigned i = 0; step.control_mask && i < 1 << Bits; ++i) {
      unmet_ |= Flags((swizzle(address(i)) & step.control_mask) != step.control_value) << i;
    }
  }

  __device__ unsigned address(unsigned number) const {
    return first_ ^ xor_of_axes<Bits>(axes_, number);
  }

  // The address of `start + offset`, where the offset is known at compile time and has no bit of
  // `start`.
  __device__ unsigned address(unsigned start, unsigned offset) const {
    return address(start) ^ xor_of_axes<Bits>(axes_, offset);
  }
  // A flag for each amplitude from `start` on, which is set where the step's controls are not met.
  __device__ unsigned unmet(unsigned start) const { return unmet_ >> start; }

 private:
  using Flags = std::conditional_t<(Bits > 5), std::uint64_t, std::uint32_t>;
  unsigned first_, axes_[Bits];
  Flags unmet_ = 0;
};

// The bits that number a thread's own amplitudes.
template <class Real>
constexpr int kLoopBits = kTileBits<Real> - kThreadBits;

}  // namespace simulator::cuda
