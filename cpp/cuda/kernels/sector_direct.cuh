// A single op of a sector, straight on memory. A thread keeps to one column of a block, so that all
// that a row decides is the same in a warp.
#pragma once

#include "cuda/kernels/sector_pair.cuh"

namespace simulator::sector::gpu {

template <class Real>
struct DirectOp {
  Amplitude<Real> matrix[4];
  Mask flip, mask, value, sign;
};

template <class Real, bool kAdjoint>
__global__ void __launch_bounds__(kRowThreads)
    run_direct(const __grid_constant__ RowGrid grid, const __grid_constant__ Locator locate,
               const __grid_constant__ DirectOp<Real> op, Amplitude<Real>* state,
               Amplitude<Real>* costate, double* crosses) {
  const Block& block = grid.block;
  const unsigned column = grid.strip(blockIdx.x) * kRowThreads + threadIdx.x;
  const String own = block.columns[min(column, block.width - 1)];
  PairWork<Real, kAdjoint> work(op.matrix);
  if (column < block.width && (own & column_of(op.mask)) == column_of(op.value)) {
    const unsigned partner = locate.number(own ^ column_of(op.flip));
    for (unsigned row = grid.first_row(blockIdx.x); row < block.height; row += grid.row_stride) {
      const String string = block.rows[row];
      if ((string & row_of(op.mask)) != row_of(op.value)) continue;
      const bool is_odd = readout::parity(code_of(string, own) & op.sign);
      const std::int64_t low = block.place(row) + column;
      const std::int64_t high = op.flip ? locate(string ^ row_of(op.flip)) + partner : low;
      const auto at = [&](int side, bool is_high) -> Amplitude<Real>& {
        return (side ? costate : state)[is_high ? high : low];
      };
      work.change_sign(is_odd, !op.flip);
      op.flip ? work.rotate(at) : work.scale(at);
      work.change_sign(is_odd, !op.flip);
    }
  }
  if (kAdjoint) work.add_crosses_to(crosses + 8 * (blockIdx.x % kCrossCopies));
}

}  // namespace simulator::sector::gpu
