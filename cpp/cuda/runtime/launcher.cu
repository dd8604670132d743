#include <algorithm>
#include <cstring>

#include "cuda/kernels/pass.cuh"
#include "cuda/runtime/check.cuh"
#include "cuda/runtime/launcher.hpp"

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

Launcher::Launcher(int device, bool tensor_cores) : device_(device) {
  check(cudaSetDevice(device), "choosing the GPU");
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
  check(cudaSetDevice(device_), "choosing the GPU");
  operands.single ? run_as<float>(pass, operands) : run_as<double>(pass, operands);
}

template <class Real>
void Launcher::run_as(const Pass& pass, const Operands& operands) {
  PassCode code = encode_addressing<Real>(pass, operands);
  Bytes tables, own;
  encode_steps<Real>(pass, operands.values[0], false, code, tables);
  code.shared_bytes = tables.size();
  const bool alike = operands.values.rows == 1;
  for (std::size_t first = 0, end = 0; first < operands.batch; first = end) {
    tables.resize(code.shared_bytes);
    do {
      own.clear();
      encode_steps<Real>(pass, operands.values[end], true, code, own);
      tables.insert(tables.end(), own.begin(), own.end());
      end = alike ? operands.batch : end + 1;
    } while (end < operands.batch && tables.size() + own.size() <= kMaxLaunchBytes);
    code.bytes_per_state = alike ? 0 : own.size();
    code.tables = upload(tables);
    const auto kernel = kernel_for<Real>(tensor_cores_);
    kernel<<<(end - first) << code.tile_count_bits, kThreads, kTileBytes>>>(code);
    check_launch("running a pass");
    code.state += (end - first) * sizeof(Amplitude<Real>) << pass.local_bits;
    code.cross_matrices += (end - first) * code.replicas * code.cross_count * kCrossReals;
  }
}

const char* Launcher::upload(const Bytes& tables) {
  if (tables.empty()) return nullptr;
  if (used_ + tables.size() > ring_.size()) {
    check(cudaStreamSynchronize(nullptr), "running a pass");
    used_ = 0;
  }
  const std::size_t capacity = std::max(tables.size(), kRingBytes);
  char* const on_device = on_device_.reserve(capacity, "allocating a pass's tables");
  char* const ring = ring_.reserve(capacity, "allocating a pass's tables");
  const void* staged = std::memcpy(ring + used_, tables.data(), tables.size());
  used_ += tables.size();
  check(cudaMemcpyAsync(on_device, staged, tables.size(), cudaMemcpyHostToDevice),
        "copying a pass's tables");
  return on_device;
}

}  // namespace simulator::cuda
