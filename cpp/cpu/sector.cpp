// The CPU as a device for sectors.
#include <numeric>

#include "cpu/basic_device.hpp"
#include "cpu/sector_rows.hpp"

namespace simulator::sector {
namespace cpu {
namespace {

// A tile of small classes stays in L1. One over rows takes two vectors of each while that fits L2,
// since memory gives pairs of cache lines.
constexpr std::size_t kTileBytes = 32 << 10, kLargeTileBytes = 256 << 10;
constexpr int kMostLaneBits = 8;
// The image is summed on about this many amplitudes at a time, of so many rows at least and at
// most.
constexpr std::size_t kImageAmplitudes = 1 << 14, kLeastImageRows = 8, kMostImageRows = 64;

std::size_t amplitudes_in(const SpaceTables& space) {
  return space.blocks.empty() ? 0 : space.blocks.back().place(space.blocks.back().height);
}

std::size_t widest_in(const SpaceTables& space) {
  return space.blocks.empty() ? 0 : std::ranges::max(space.blocks, {}, &Block::width).width;
}

// Each thread's own cross matrices, which are added up in one order.
class Crosses {
 public:
  Crosses(Complex* total, std::size_t ops, int threads)
      : total_(total), size_(total ? 4 * ops : 0), parts_(size_ * threads) {}

  Complex* of(int thread) { return parts_.data() + thread * size_; }

  void add_up() const {
    for (std::size_t at = 0; at < parts_.size(); ++at) total_[at % size_] += parts_[at];
  }

 private:
  Complex* total_;
  std::size_t size_;
  std::vector<Complex> parts_;
};

class Device : public readout::BasicCpu {
 public:
  using BasicCpu::BasicCpu;

  SpaceTables tables(const std::shared_ptr<const Space>& space) const {
    return {space->locator(), space->shape.column_wires, space->blocks};
  }

  template <class Real>
  Tiling tiling(std::size_t bytes, bool on_rows) const {
    const auto lane_bits = [=, least = highest(kernel(Real{}).lanes)](std::size_t size) {
      int bits = least + (on_rows && size * bytes << (least + 1) <= kLargeTileBytes);
      while (bits < kMostLaneBits && size * bytes << (bits + 1) <= kTileBytes) ++bits;
      return bits;
    };
    return {lane_bits, [](unsigned member, int) { return member; }};
  }

  template <class Real>
  void run_window(const SpaceTables& space, const WindowPass& pass, std::span<const Op> ops,
                  Sides<Real> sides) {
    const auto& vectors = kernel(Real{});
    const std::size_t bytes = sizeof(Amplitude<Real>) << (sides.costate != nullptr);
    std::size_t largest = 0;
    for (const LaneGroup& group : pass.groups) {
      largest = std::max(largest, group.size * bytes << group.lane_bits);
    }
    const WindowView view{pass.bands.data(),
                          pass.groups.data(),
                          pass.members.data(),
                          pass.cut.empty() ? nullptr : pass.cut.data(),
                          pass.outsides.data(),
                          pass.lines.data(),
                          pass.ranges.data(),
                          pass.entries.data(),
                          unsigned(pass.bands.size()),
                          unsigned(ops.size()),
                          pass.on_rows()};
    const std::vector<LaneOp<Real>> lane_ops = pass.lane_ops<Real>(ops);
    const int threads = threads_for(amplitudes_in(space) * ops.size());
    const std::size_t lines = largest / sizeof(simulator::cpu::CacheLine) + 1;
    scratch_.resize(std::max(scratch_.size(), threads * lines));
    Crosses crosses(sides.crosses, ops.size(), threads);
    // Runs of tiles keep threads out of each other's cache lines.
    const std::uint64_t run = std::clamp<std::uint64_t>(pass.tiles / (32 * threads), 1, 16);
#pragma omp parallel for schedule(static, run) num_threads(threads) if (threads > 1)
    for (std::uint64_t tile = 0; tile < pass.tiles; ++tile) {
      const auto [own, first, real] = view.tile(tile);
      if (!real) continue;
      const LaneGroup& group = *own;
      const unsigned packs = (real + vectors.lanes - 1) / vectors.lanes;
      Lane lanes[bit(kMostLaneBits)];
      for (unsigned lane = 0; lane < packs * vectors.lanes; ++lane) {
        lanes[lane] = lane < real ? view.lane(group, first + lane) : lanes[real - 1];
      }
      const int thread = omp_get_thread_num();
      vectors.run_window({lanes,
                          packs,
                          real,
                          group.size,
                          view.on_rows,
                          lane_ops.data(),
                          view.ranges + group.first_range,
                          view.entries,
                          view.op_count,
                          {sides.state, sides.costate},
                          crosses.of(thread),
                          &scratch_[thread * lines]});
    }
    crosses.add_up();
  }

  template <class Real>
  void run_direct(const SpaceTables& space, std::span<const Op> ops, Sides<Real> sides) const {
    const int threads = threads_for(amplitudes_in(space));
    const auto apply = sides.costate ? apply_to_row<Real, true> : apply_to_row<Real, false>;
    Crosses crosses(sides.crosses, ops.size(), threads);
    std::vector<ColumnLinks> lists(threads, ColumnLinks(widest_in(space)));
#pragma omp parallel num_threads(threads) if (threads > 1)
    for (std::size_t number = 0; number < ops.size(); ++number) {
      const Op& op = ops[number];
      const int thread = omp_get_thread_num();
      Sides<Real> own = sides;
      if (sides.costate) own.crosses = crosses.of(thread) + 4 * number;
      const int gained = count(column_of(op.flip)) - 2 * count(column_of(op.flip & op.value));
      for (const Block& block : space.blocks) {
        const auto links =
            lists[thread].find(block, column_of(op.mask), column_of(op.value), column_of(op.flip),
                               ones_in(block.columns[0]) + gained);
#pragma omp for schedule(static, 4) nowait
        for (std::uint32_t row = 0; row < block.height; ++row) {
          const String string = block.rows[row];
          if (links.empty() || (string & row_of(op.mask)) != row_of(op.value)) continue;
          apply(op, odd(string & row_of(op.sign)), links, block.place(row),
                space.locate(string ^ row_of(op.flip)), own);
        }
      }
#pragma omp barrier
    }
    crosses.add_up();
  }

  template <class Real>
  void add_image(const SpaceTables& space, const OperatorTables& terms, Source<Real> source,
                 Amplitude<Real>* target, bool keep) const {
    visit_image(space, terms, source, [&](std::int64_t first, std::span<const Complex> image) {
      Amplitude<Real>* own = target + first;
      for (const Complex value : image) store(*own, keep ? value + value_of(*own) : value), ++own;
      return Complex();
    });
  }

  template <class Real>
  Complex matrix_element(const SpaceTables& space, const OperatorTables& terms, Source<Real> ket,
                         const Amplitude<Real>* bra) const {
    return visit_image(space, terms, ket, [&](std::int64_t first, std::span<const Complex> image) {
      Complex sum = 0;
      for (const Complex value : image) sum += conj(value_of(bra[first++])) * value;
      return sum;
    });
  }

 private:
  // Calls `use` with each stretch of the image and its place, and sums what that returns.
  template <class Real, class Use>
  Complex visit_image(const SpaceTables& space, const OperatorTables& terms, Source<Real> source,
                      Use use) const {
    const std::size_t widest = widest_in(space);
    if (!widest) return 0;
    const int threads = threads_for(amplitudes_in(space) * terms.weights.size());
    const std::size_t shares =
        std::max<std::size_t>(1, amplitudes_in(space) / widest / (4 * threads));
    const auto rows = std::uint32_t(
        std::min(shares, std::clamp(kImageAmplitudes / widest, kLeastImageRows, kMostImageRows)));
    std::vector<std::pair<const Block*, std::uint32_t>> stretches;
    for (const Block& block : space.blocks) {
      for (std::uint32_t row = 0; row < block.height; row += rows)
        stretches.emplace_back(&block, row);
    }
    std::vector<RowImages<Real>> images(threads, RowImages<Real>(terms, source, widest, rows));
    std::vector<Complex> sums(stretches.size());
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (threads > 1)
    for (std::size_t number = 0; number < stretches.size(); ++number) {
      const auto [block, first] = stretches[number];
      const std::uint32_t height = std::min(rows, block->height - first);
      const Complex* image = images[omp_get_thread_num()].of(*block, first, height);
      sums[number] = use(block->place(first), std::span(image, std::size_t{height} * block->width));
    }
    return std::accumulate(sums.begin(), sums.end(), Complex());
  }

  std::vector<simulator::cpu::CacheLine> scratch_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Kernels> cpu_kernels(bool single, int threads, const std::string& instruction_set) {
  return make_kernels<cpu::Device>(single, threads, &simulator::cpu::kernels_for(instruction_set));
}

}  // namespace simulator::sector
