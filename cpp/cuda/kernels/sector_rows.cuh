// The sector kernels that work straight on memory: single ops, and the image under an operator. A
// thread keeps to one column of a block, so that all that a row decides is the same in a warp.
#pragma once

#include "cuda/kernels/sector_pair.cuh"

namespace simulator::sector::gpu {

constexpr unsigned kRowThreads = 128;

// A thread block takes one of the `strips` of columns, in every `row_stride`-th row.
struct RowGrid {
  Block block;
  unsigned strips, row_stride;

  __device__ __forceinline__ unsigned column() const {
    return blockIdx.x % strips * kRowThreads + threadIdx.x;
  }
  __device__ __forceinline__ unsigned first_row() const { return blockIdx.x / strips; }
};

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
  const unsigned column = grid.column();
  const String own = block.columns[min(column, block.width - 1)];
  PairWork<Real, kAdjoint> work(op.matrix);
  if (column < block.width && (own & column_of(op.mask)) == column_of(op.value)) {
    const unsigned partner = locate.number(own ^ column_of(op.flip));
    for (unsigned row = grid.first_row(); row < block.height; row += grid.row_stride) {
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

template <class Real>
__device__ __forceinline__ Wide image_at(const OperatorView& terms, const Source<Real>& source,
                                         String row, String column) {
  Wide sum{};
  std::uint32_t first = 0;
  for (std::uint32_t number = 1; number <= terms.row_move_count; ++number) {
    const RowMove on_rows = terms.row_moves[number];
    std::uint32_t at = first;
    first = on_rows.end;
    if ((row & on_rows.mask) != on_rows.value) continue;
    const std::int64_t line = source.locate(row ^ on_rows.flip);
    if (line < 0) continue;
    const Amplitude<Real>* const amplitudes = source.amplitudes + line;
    const int ones = source.locate.ones - ones_in(row ^ on_rows.flip);
    for (std::uint32_t next = terms.column_moves[at].end; at < on_rows.end;) {
      const ColumnMove move = terms.column_moves[++at];
      std::uint32_t term = next;
      next = move.end;
      if ((column & move.mask) != move.value || ones_in(column ^ move.flip) != ones) continue;
      const Amplitude<Real> amplitude = amplitudes[source.locate.number(column ^ move.flip)];
      Wide weight{};
#pragma unroll 1
      do {
        const SignedWeight own = terms.weights[term];
        weight +=
            negated_if(ones_in((row & own.row_sign) ^ (column & own.column_sign)) & 1, own.weight);
      } while (++term < move.end);
      sum += weight * readout::widen(amplitude);
    }
  }
  return sum;
}

template <class Real>
__global__ void __launch_bounds__(kRowThreads)
    add_image(const __grid_constant__ RowGrid grid, const __grid_constant__ OperatorView terms,
              const __grid_constant__ Source<Real> source, Amplitude<Real>* target, bool keep) {
  const Block& block = grid.block;
  const unsigned column = grid.column();
  if (column >= block.width) return;
  for (unsigned row = grid.first_row(); row < block.height; row += grid.row_stride) {
    Wide sum = image_at(terms, source, block.rows[row], block.columns[column]);
    if (keep) sum += readout::widen(target[block.place(row) + column]);
    target[block.place(row) + column] = sum.as<Real>();
  }
}

// Each warp writes a part of the sum.
template <class Real>
__global__ void __launch_bounds__(kRowThreads)
    matrix_element(const __grid_constant__ RowGrid grid, const __grid_constant__ OperatorView terms,
                   const __grid_constant__ Source<Real> ket, const Amplitude<Real>* bra,
                   Wide* parts) {
  const Block& block = grid.block;
  const unsigned column = grid.column();
  Wide sum{};
  for (unsigned row = grid.first_row(); column < block.width && row < block.height;
       row += grid.row_stride) {
    sum += image_at(terms, ket, block.rows[row], block.columns[column]) *
           readout::widen(bra[block.place(row) + column]).conjugate();
  }
  sum = {readout::gpu::warp_sum(sum.re), readout::gpu::warp_sum(sum.im)};
  if (threadIdx.x % kWarpSize == 0)
    parts[(blockIdx.x * kRowThreads + threadIdx.x) / kWarpSize] = sum;
}

}  // namespace simulator::sector::gpu
