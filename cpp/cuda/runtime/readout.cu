// A GPU as a readout device. All work goes to the default stream.
#include <array>

#include "cuda/kernels/readout.cuh"
#include "cuda/kernels/readout_image.cuh"
#include "cuda/kernels/readout_pairs.cuh"
#include "cuda/kernels/readout_pauli.cuh"
#include "cuda/runtime/check.cuh"
#include "cuda/runtime/memory.hpp"
#include "cuda/runtime/scope.hpp"
#include "cuda/runtime/transfers.hpp"
#include "readout/device_readout.hpp"

namespace simulator::readout {
namespace gpu {

template <int kSharedBytes = 0, class... Parameters, class... Arguments>
void launch(const char* name, void (*kernel)(Parameters...), std::size_t grid, int threads,
            const Arguments&... arguments) {
  if (grid == 0) return;
  const cuda::GpuScope scope;
  if constexpr (kSharedBytes != 0) {
    const auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
    cuda::check(cudaFuncSetAttribute(kernel, limit, kSharedBytes), name);
  }
  kernel<<<static_cast<unsigned>(grid), threads, kSharedBytes>>>(arguments...);
  cuda::check_launch(name);
}

class Device {
 public:
  static constexpr unsigned kItemsPerThread = 16, kLoopsPerThread = 1;
  template <class Real>
  static constexpr int tile_bits(PauliUse) {
    return kTileBits<Real>;
  }
  // 128 contiguous bytes per access keep a pass close to a plain read.
  template <class Real>
  static constexpr int kPinnedBits = sizeof(Real) == 8 ? 3 : 4;
  // About ten waves of thread blocks, so that the last and partly empty one matters little.
  static constexpr int kPartBits = 13, kWarpBits = gpu::kWarpBits;
  static constexpr int kPairWarpBits = gpu::kPairWarpBits;

  template <unsigned kLength, class Kernel>
  void for_each(std::size_t rows, Mask items, Mask, const Kernel& kernel) const {
    const auto grid_per_row = static_cast<unsigned>(grid_size(items, kLength * kThreads));
    launch("reading out the state", run_thread_ranges<kLength, Kernel>, rows * grid_per_row,
           kThreads, kernel, items, grid_per_row);
  }

  template <class T>
  T* scratch(Slot slot, std::size_t count) {
    auto& buffer = buffers_[static_cast<int>(slot)];
    return reinterpret_cast<T*>(buffer.reserve(count * sizeof(T), "allocating a readout buffer"));
  }

  // Copies a host array to a slot. The copy queues behind the kernels that still read the slot, and
  // is done with `host` at once.
  template <class T>
  const T* input(Slot slot, const T* host, std::size_t count) {
    T* copy = scratch<T>(slot, count);
    cuda::upload(copy, host, count * sizeof(T));
    return copy;
  }

  template <class T>
  T* output(T* host, std::size_t count) {
    destination_ = host;
    output_bytes_ = count * sizeof(T);
    return scratch<T>(Slot::kOutput, count);
  }

  void download() {
    cuda::download(destination_, scratch<char>(Slot::kOutput, output_bytes_), output_bytes_);
  }

  template <class T>
  void clear(T* data, std::size_t count) const {
    cuda::clear(data, count * sizeof(T));
  }

  template <class Real>
  void sum_chunks(const Complex<Real>* amplitudes, int chunk_bits, std::size_t chunks,
                  double* sums) const {
    launch("summing probabilities", gpu::sum_chunks<Real>, grid_size(chunks, kThreads / kWarpSize),
           kThreads, amplitudes, chunk_bits, chunks, sums);
  }

  template <class Real>
  void sum_paulis(const PauliView& pass, Rows<Complex<Real>> bra, Rows<Complex<Real>> ket,
                  std::size_t rows, int part_bits, Rows<double> sums) const {
    launch("measuring Pauli words", gpu::sum_paulis<Real>, rows << part_bits, kTileThreads, pass,
           bra, ket, part_bits, sums);
  }

  template <class Real>
  void apply_paulis(const PauliView& pass, Rows<Complex<Real>> source, Rows<Complex<Real>> target,
                    std::size_t rows, int, Rows<const double> weights, bool accumulate) const {
    launch("applying Pauli words",
           pass.tile_bits == kTileBits<Real> ? gpu::apply_paulis<Real, true>
                                             : gpu::apply_paulis<Real, false>,
           rows << (source.bits - pass.tile_bits), 1 << kImageThreadBits<Real>, pass, source,
           target, weights, accumulate);
  }

  // It is an adjoint pass if there are `crosses`.
  template <class Real>
  void rotate_pairs(const PairView& pass, Rows<Complex<Real>> shard, Rows<Complex<Real>> costate,
                    std::size_t rows, int part_bits, const Wide* matrices,
                    std::size_t matrices_per_row, Rows<double> crosses) const {
    launch<sizeof(Complex<Real>) << kPairTileBits>(
        "applying rotations",
        crosses.data ? gpu::rotate_pairs<Real, true> : gpu::rotate_pairs<Real, false>,
        rows << part_bits, kPairThreads, pass, shard, costate, part_bits, matrices,
        matrices_per_row, crosses);
  }

  template <class Real>
  void sum_pairs(const PairView& pass, Rows<Complex<Real>> shard, std::size_t rows, int part_bits,
                 const Wide* weights, double* sums) const {
    launch<sizeof(Complex<Real>) << kPairTileBits>("summing an energy", gpu::sum_pairs<Real>,
                                                   rows << part_bits, kPairThreads, pass, shard,
                                                   part_bits, weights, sums);
  }

 private:
  static std::size_t grid_size(Mask items, Mask per_thread_block) {
    return (items + per_thread_block - 1) / per_thread_block;
  }

  std::array<cuda::Buffer<cuda::Memory::device>, static_cast<int>(Slot::kCount)> buffers_;
  void* destination_ = nullptr;
  std::size_t output_bytes_ = 0;
};

}  // namespace gpu

std::unique_ptr<Readout> cuda_readout(bool single) { return make_readout<gpu::Device>(single); }

}  // namespace simulator::readout
