// CUDA's keywords, built-in functions and launches, for a host compiler. threads.cpp runs them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>

#define __global__
#define __device__
#define __constant__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One thread block runs at a time.
#define __shared__ static
#define __CUDA_ARCH_LIST__ 900

struct float2 {
  float x, y;
};
struct double2 {
  double x, y;
};
struct float4 {
  float x, y, z, w;
};

struct CUstream_st;

namespace stand_in {

struct Index {
  unsigned x;
};

// Calls `thread` for each thread of each thread block, with threadIdx and blockIdx set.
void run_grid(std::size_t blocks, unsigned threads, const std::function<void()>& thread);

// Notes a call, and leaves its work on a stream until something waits for it.
void queue(const char* call, CUstream_st* stream, std::function<void()> work);

// Gives the warp a value, and takes that of `lane`.
std::uint64_t shuffle(std::uint64_t value, unsigned lane);

// The build rewrites `kernel<<<grid>>>(arguments)` as `kernel * stand_in::grid(grid)(arguments)`.
template <class Call>
struct Launch {
  Call call;
  template <class Kernel>
  friend void operator*(Kernel kernel, const Launch& launch) {
    launch.call(kernel);
  }
};

inline auto grid(std::size_t blocks, unsigned threads, int = 0, CUstream_st* stream = nullptr) {
  return [=](const auto&... arguments) {
    return Launch{[=](auto kernel) {
      queue("a kernel", stream, [=] { run_grid(blocks, threads, [&] { kernel(arguments...); }); });
    }};
  };
}

}  // namespace stand_in

extern stand_in::Index threadIdx, blockIdx;

using std::min;

void __syncthreads();

template <class T>
T __shfl_sync(unsigned, T value, unsigned lane) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = stand_in::shuffle(bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned lanes, T value, unsigned change) {
  return __shfl_sync(lanes, value, threadIdx.x % 32 ^ change);
}

template <class T>
T __shfl_down_sync(unsigned lanes, T value, unsigned distance) {
  const unsigned lane = threadIdx.x % 32;
  return __shfl_sync(lanes, value, lane + distance < 32 ? lane + distance : lane);
}

inline void atomicAdd(double* sum, double term) { *sum += term; }

auto __ldcs(const auto* address) { return *address; }
void __stcs(auto* address, auto value) { *address = value; }
