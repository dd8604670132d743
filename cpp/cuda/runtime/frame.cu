// A GPU as a device for frames. All work goes to the default stream.
#include <stdexcept>

#include "cuda/kernels/frame.cuh"
#include "cuda/runtime/check.cuh"
#include "cuda/runtime/scope.hpp"
#include "cuda/runtime/tables.hpp"
#include "frame/passes.hpp"

namespace simulator::frame {
namespace gpu {

// Log2 of the amplitudes for each thread. A leader's threads each repeat its draws, so it has
// fewer.
constexpr int kLeaderItemBits = 6, kFollowerItemBits = 4;
// What every card gives a thread block without being asked.
constexpr std::size_t kMostSharedBytes = 48 << 10;

template <class Real>
class GpuKernels : public Kernels {
 public:
  void run(const Passes& passes, Mask seed, Mask first_shot, std::size_t shots, Mask* rows,
           void* states) override {
    if (!shots) return;
    const cuda::GpuScope scope;
    const std::size_t bytes = shots * passes.row_words * sizeof(Mask);
    Mask* const own_rows = reinterpret_cast<Mask*>(rows_.reserve(bytes, "allocating shots"));
    Batch batch = passes.batch(seed, first_shot, own_rows, states);
    upload_tables(passes, batch);
    const unsigned blocks = (shots + low_bits(kMostThreadBits)) >> kMostThreadBits;
    start_shots<<<blocks, 1 << kMostThreadBits>>>(batch, shots);
    cuda::check_launch("drawing errors");
    for (const TilePass& pass : passes.passes) {
      launch<true>(batch, pass, shots);
      if (pass.has_followers) launch<false>(batch, pass, shots);
    }
    cuda::download(rows, own_rows, bytes);
  }

 private:
  void upload_tables(const Passes& passes, Batch& batch) {
    using cuda::all;
    const Plan& plan = *passes.plan;
    ShotTables& own = batch.tables;
    std::tie(own.effect_words, own.coins, own.errors, own.sites, own.hazards, own.outcomes,
             batch.ops, batch.turns) =
        cuda::upload_together(tables_, all(plan.effect_words), all(plan.coins), all(plan.errors),
                              all(plan.sites), all(plan.hazards), all(plan.outcomes),
                              all(passes.ops), all(passes.turns));
  }

  template <bool kLeads>
  static void launch(const Batch& batch, const TilePass& pass, std::size_t shots) {
    const int tile_bits = kLeads ? 0 : count(pass.outside);
    const int item_bits = kLeads ? kLeaderItemBits : kFollowerItemBits;
    const int thread_bits = std::clamp(pass.bits - item_bits, kLeastThreadBits, kMostThreadBits);
    const std::size_t blocks = shots << tile_bits;
    const std::size_t bytes = (bit(pass.bits) + bit(pass.key_bits)) * 2 * sizeof(Real);
    if (blocks >> 31 || bytes > kMostSharedBytes)
      throw std::invalid_argument("a frame's pass is too large for the GPU");
    const auto kernel = run_tiles<Real, kLeads>;
    kernel<<<unsigned(blocks), 1u << thread_bits, int(bytes)>>>(batch, pass, tile_bits,
                                                                thread_bits);
    cuda::check_launch("running a frame's pass");
  }

  cuda::DeviceBuffer tables_, rows_;
};

}  // namespace gpu

std::unique_ptr<Kernels> cuda_kernels(bool single) {
  if (single) return std::make_unique<gpu::GpuKernels<float>>();
  return std::make_unique<gpu::GpuKernels<double>>();
}

}  // namespace simulator::frame
