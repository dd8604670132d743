#include <algorithm>
#include <bit>
#include <utility>

#include "cuda/encode/batch.hpp"
#include "cuda/kernels/pass.cuh"
#include "cuda/runtime/check.cuh"
#include "cuda/runtime/launcher.hpp"
#include "cuda/runtime/scope.hpp"

namespace simulator::cuda {
namespace {

constexpr std::size_t kRingBytes = 4 << 20;
// A batch whose tables are larger than this takes several launches.
constexpr std::size_t kMaxLaunchBytes = 32 << 20;

template <class Real>
auto kernel_for(bool tensor_cores) {
  return tensor_cores ? run_tiles<Real, true> : run_tiles<Real, false>;
}

}  // namespace

Launcher::Launcher(bool tensor_cores, int threads) : threads_(threads) {
  const GpuScope scope;
  // What counts is the architecture that the code was compiled for, which may be an older one.
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, kernel_for<double>(true)), "loading the tile kernel");
  tensor_cores_ = tensor_cores && attributes.ptxVersion >= 80;
  for (auto kernel : {kernel_for<float>(tensor_cores_), kernel_for<double>(tensor_cores_)}) {
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kTileBytes),
          "reserving shared memory for a tile");
  }
}

void Launcher::run(const Pass& pass, const Operands& operands) {
  const GpuScope scope;
  operands.single ? run_as<float>(pass, operands) : run_as<double>(pass, operands);
}

template <class Real>
void Launcher::run_as(const Pass& pass, const Operands& operands) {
  const BatchEncoder<Real> encoder(pass, operands);
  PassCode code = encoder.code();
  const std::size_t most = encoder.states_within(kMaxLaunchBytes);
  const std::lock_guard guard(mutex_);
  for (std::size_t first = 0; first < operands.batch; first += most) {
    const std::size_t states = std::min(most, operands.batch - first);
    if (const std::size_t bytes = encoder.table_bytes(states)) {
      char* const staged = stage(bytes);
      encoder.write_tables(first, states, staged, threads_);
      code.tables = upload(staged, bytes);
    }
    const auto kernel = kernel_for<Real>(tensor_cores_);
    kernel<<<states << code.tile_count_bits, kThreads, kTileBytes>>>(code);
    check_launch("running a pass");
    code.state += states * sizeof(Amplitude<Real>) << pass.local_bits;
    code.cross_matrices += states * code.replicas * code.cross_count * kCrossReals;
  }
}

char* Launcher::stage(std::size_t bytes) {
  if (used_ + bytes > ring_.size()) {
    check(cudaStreamSynchronize(nullptr), "running a pass");
    used_ = 0;
  }
  // Pinning is slow, so the ring doubles rather than follow each slightly larger launch.
  const std::size_t rounded = std::clamp(std::bit_ceil(bytes), kRingBytes, kMaxLaunchBytes);
  char* const ring = ring_.reserve(std::max(bytes, rounded), "allocating a pass's tables");
  return ring + std::exchange(used_, used_ + bytes);
}

const char* Launcher::upload(const char* staged, std::size_t bytes) {
  char* const on_device = on_device_.reserve(ring_.size(), "allocating a pass's tables");
  check(cudaMemcpyAsync(on_device, staged, bytes, cudaMemcpyHostToDevice),
        "copying a pass's tables");
  return on_device;
}

}  // namespace simulator::cuda
