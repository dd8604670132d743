// A GPU as a device for sectors. All work goes to the default stream.
#include <mutex>
#include <stdexcept>
#include <utility>

#include "cuda/kernels/sector_direct.cuh"
#include "cuda/kernels/sector_image.cuh"
#include "cuda/kernels/sector_window.cuh"
#include "cuda/runtime/basic_device.cuh"
#include "cuda/runtime/tables.hpp"

namespace simulator::sector {
namespace gpu {

using cuda::all, cuda::DeviceBuffer, cuda::upload_together;
using readout::gpu::launch;

class Device : public readout::gpu::BasicDevice {
 public:
  const SpaceTables& tables(const std::shared_ptr<const Space>& space) {
    if (spaces_[latest_].host != space) latest_ ^= 1;
    Resident& own = spaces_[latest_];
    if (own.host == space) return own.tables;
    own.host.reset();
    const auto [low, high, classes, rows, columns] =
        upload_together(own.memory, std::span(numbering().low, Numbering::kLowSize),
                        std::span(numbering().high, Numbering::kHighSize), all(space->classes),
                        all(space->rows), all(space->columns));
    own.tables = {space->locator(), space->shape.column_wires, space->blocks};
    own.tables.locate.number = {low, high}, own.tables.locate.classes = classes;
    for (Block& block : own.tables.blocks) {
      block.rows = rows + block.first_row, block.columns = columns + block.first_column;
    }
    own.host = space;
    return own.tables;
  }

  template <class Real>
  Tiling tiling(std::size_t bytes, bool) const {
    const auto lane_bits = [room = kTileBytes / bytes](std::size_t size) {
      if (size > room) throw std::invalid_argument("a window's class does not fit in a tile");
      return std::min(kWindowThreadBits, highest(room / size));
    };
    return {lane_bits, [](unsigned member, int bits) { return place_of<Real>(member, bits); }};
  }

  template <class Real>
  void run_window(const SpaceTables&, const WindowPass& pass, std::span<const Op> ops,
                  Sides<Real> sides) {
    const auto [bands, groups, members, cut, outsides, lines, ranges, entries] = upload_together(
        pass_memory_, all(pass.bands), all(pass.groups), all(pass.members), all(pass.cut),
        all(pass.outsides), all(pass.lines), all(pass.ranges), all(pass.entries));
    const WindowView view{
        bands,         groups, members, pass.cut.empty() ? nullptr : cut, outsides,
        lines,         ranges, entries, unsigned(pass.bands.size()),      unsigned(ops.size()),
        pass.on_rows()};
    const std::vector<LaneOp<Real>> lane_ops = pass.lane_ops<Real>(ops);
    with_crosses(sides.crosses, ops.size(), [&](double* crosses) {
      const std::lock_guard guard(constant_memory_);
      cuda::upload(address_of_ops(), lane_ops.data(), lane_ops.size() * sizeof(LaneOp<Real>));
      launch<kTileBytes>("running a sector's pass",
                         crosses ? gpu::run_window<Real, true> : gpu::run_window<Real, false>,
                         pass.tiles, kWindowThreads, view, sides.state, sides.costate, crosses);
    });
  }

  template <class Real>
  void run_direct(const SpaceTables& space, std::span<const Op> ops, Sides<Real> sides) {
    with_crosses(sides.crosses, ops.size(), [&](double* crosses) {
      for (const Op& op : ops) {
        DirectOp<Real> own{{}, op.flip, op.mask, op.value, op.sign};
        for (int i = 0; i < 4; ++i)
          own.matrix[i] = {Real(op.matrix[i].real()), Real(op.matrix[i].imag())};
        for (const Block& block : space.blocks) {
          const RowGrid grid = grid_for(block, kDirectParts);
          launch("applying a gate in a sector",
                 crosses ? gpu::run_direct<Real, true> : gpu::run_direct<Real, false>, grid.parts(),
                 kRowThreads, grid, space.locate, own, sides.state, sides.costate, crosses);
        }
        if (crosses) crosses += 8 * kCrossCopies;
      }
    });
  }

  template <class Real>
  void add_image(const SpaceTables& space, const OperatorTables& terms, Source<Real> source,
                 Amplitude<Real>* target, bool keep) {
    const OperatorView view = view_of(terms);
    for (const Block& block : space.blocks) {
      const RowGrid grid = grid_for(block, kImageParts);
      launch("applying an operator in a sector",
             is_plain(terms, space) ? gpu::add_image<Real, true> : gpu::add_image<Real, false>,
             grid_size(grid.parts(), kImageWarps), kRowThreads, grid, view, source, target, keep);
    }
  }

  template <class Real>
  Complex matrix_element(const SpaceTables& space, const OperatorTables& terms, Source<Real> ket,
                         const Amplitude<Real>* bra) {
    const OperatorView view = view_of(terms);
    const auto grid_of = [&](const Block& block) { return grid_for(block, kSummingParts); };
    std::size_t count = 0;
    for (const Block& block : space.blocks) count += grid_of(block).parts();
    std::vector<Wide> parts(count);
    Wide* next = output(parts.data(), count);
    for (const Block& block : space.blocks) {
      const RowGrid grid = grid_of(block);
      launch("summing an operator in a sector",
             is_plain(terms, space) ? gpu::matrix_element<Real, true>
                                    : gpu::matrix_element<Real, false>,
             grid_size(grid.parts(), kImageWarps), kRowThreads, grid, view, ket, bra, next);
      next += grid.parts();
    }
    download();
    Wide sum{};
    for (const Wide part : parts) sum += part;
    return {sum.re, sum.im};
  }

 private:
  // The most parts. Those that run together work on neighbouring rows, which L2 then holds.
  static constexpr std::size_t kDirectParts = 1 << 13, kSummingParts = 1 << 17;
  static constexpr std::size_t kImageParts = 1 << 30;

  struct Resident {
    std::shared_ptr<const Space> host;
    DeviceBuffer memory;
    SpaceTables tables;
  };

  static RowGrid grid_for(const Block& block, std::size_t most) {
    const std::size_t strips = grid_size(block.width, kRowThreads);
    const std::size_t rows_each = grid_size(block.height, std::max<std::size_t>(1, most / strips));
    return {block, unsigned(strips), unsigned(grid_size(block.height, rows_each))};
  }

  static bool is_plain(const OperatorTables& terms, const SpaceTables& space) {
    return terms.is_plain && space.column_wires <= 16;
  }

  static void* address_of_ops() {
    const cuda::GpuScope scope;
    void* address = nullptr;
    cuda::check(cudaGetSymbolAddress(&address, window_ops), "finding the constant memory");
    return address;
  }

  OperatorView view_of(OperatorTables terms) {
    // The kernel reads one move ahead.
    terms.row_moves.emplace_back(), terms.column_moves.emplace_back();
    const auto [rows, columns, weights] = upload_together(
        pass_memory_, all(terms.row_moves), all(terms.column_moves), all(terms.weights));
    return {rows, columns, weights, std::uint32_t(terms.row_moves.size() - 2)};
  }

  // Calls `run` with zeroed copies of the ops' cross matrices, if any are wanted, and adds them up.
  template <class Run>
  void with_crosses(Complex* total, std::size_t ops, Run run) {
    if (!total) return run(nullptr);
    std::vector<Complex> copies(4 * kCrossCopies * ops);
    Complex* const sums = output(copies.data(), copies.size());
    clear(sums, copies.size());
    run(reinterpret_cast<double*>(sums));
    download();
    for (std::size_t at = 0; at < copies.size(); ++at)
      total[at / (4 * kCrossCopies) * 4 + at % 4] += copies[at];
  }

  // All devices of the process share `window_ops`.
  static inline std::mutex constant_memory_;
  Resident spaces_[2];
  int latest_ = 0;
  DeviceBuffer pass_memory_;
};

}  // namespace gpu

std::unique_ptr<Kernels> cuda_kernels(bool single) { return make_kernels<gpu::Device>(single); }

}  // namespace simulator::sector
