// The CPU as a device for frames.
#include "cpu/tile_kernel.hpp"
#include "frame/passes.hpp"
#include "parallel/threads.hpp"

namespace simulator::frame {
namespace {

// A thread takes so many shots, or so many amplitudes of their ops, at a time.
constexpr std::size_t kShotsAtOnce = 1024;
constexpr double kAmplitudesAtOnce = 1 << 20;

template <class Real>
class CpuKernels : public Kernels {
 public:
  CpuKernels(const cpu::TileKernel<Real>& kernel, int threads)
      : kernel_(kernel), threads_(threads) {}

  void run(const Passes& passes, Mask seed, Mask first_shot, std::size_t shots, Mask* rows,
           void* states) override {
    const Batch batch = passes.batch(seed, first_shot, rows, states);
    const std::size_t lanes = kernel_.lanes, team = team_size(threads_);
    // Threads take whole shots if there are enough, and otherwise share each pass.
    if (passes.needs_state && shots < team * lanes) return take(passes, batch, 0, shots, threads_);
    const std::size_t groups =
        std::min(kShotsAtOnce / lanes, std::size_t(1 + kAmplitudesAtOnce / (1 + passes.swept)));
    const std::size_t size = groups * lanes;
    for_each_row((shots + size - 1) / size, threads_, [&](std::size_t part) {
      take(passes, batch, part * size, std::min(shots, (part + 1) * size), 1);
    });
  }

 private:
  void take(const Passes& passes, const Batch& batch, std::size_t first, std::size_t end,
            int threads) const {
    std::vector<std::size_t> left;
    for (std::size_t shot = first; shot < end; ++shot) {
      const Cursor own = batch.cursor(shot);
      batch.tables.start(own.random, own.row);
      if (!passes.passes.empty()) left.push_back(shot);
    }
    for (const TilePass& pass : passes.passes) {
      run_tiles(batch, pass, left, true, threads);
      std::erase_if(left, [&](auto shot) { return batch.is_rejected(batch.cursor(shot).row); });
      if (pass.has_followers) run_tiles(batch, pass, left, false, threads);
    }
  }

  void run_tiles(const Batch& batch, const TilePass& pass, std::span<const std::size_t> shots,
                 bool leads, int threads) const {
    const int bits = leads ? 0 : count(pass.outside);
    const std::size_t tiles = shots.size() << bits, width = kernel_.lanes;
    for_each_row((tiles + width - 1) / width, threads, [&](std::size_t group) {
      cpu::FrameLane lanes[cpu::kMaxLanes];
      int size = 0;
      for (auto tile = group * width; tile < std::min(tiles, (group + 1) * width); ++tile) {
        lanes[size++] = {shots[tile >> bits], tile & low_bits(bits)};
      }
      kernel_.run_frame(batch, pass, lanes, size, leads, cpu::scratch(kernel_, bit(pass.bits)));
    });
  }

  const cpu::TileKernel<Real>& kernel_;
  const int threads_;
};

}  // namespace

std::unique_ptr<Kernels> cpu_kernels(bool single, int threads, const std::string& instruction_set) {
  const cpu::TileKernels& kernels = cpu::kernels_for(instruction_set);
  if (single) return std::make_unique<CpuKernels<float>>(kernels.in_single, threads);
  return std::make_unique<CpuKernels<double>>(kernels.in_double, threads);
}

}  // namespace simulator::frame
