// The image of a sector's state under an operator. A warp takes one strip of a row at a time.
//
// All its threads read each term, which costs L1 as much as reading amplitudes does. So a thread
// has several columns, and a real weight takes one load.
#pragma once

#include "cuda/kernels/sector_pair.cuh"

namespace simulator::sector::gpu {

constexpr int kOwnColumns = kRowThreads / kWarpSize, kImageWarps = kRowThreads / kWarpSize;
// The string of a column beyond the block's, which meets no condition.
constexpr String kBeyond = 1u << 31;

// Stops the compiler from adding up an address's parts again for each offset from it.
template <class T>
__device__ __forceinline__ const T* kept_whole(const T* address) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// A plain operator has real weights and no wide term, on columns of at most 16 wires. That takes
// half the instructions.
template <class Real, bool kPlain>
class StripImage {
 public:
  Wide sums[kOwnColumns];

  __device__ __forceinline__ StripImage(const RowGrid& grid, unsigned part)
      : first_(grid.strip(part) * kRowThreads + threadIdx.x % kWarpSize) {
#pragma unroll
    for (int i = 0; i < kOwnColumns; ++i) {
      strings_[i] = column(i) < grid.block.width ? grid.block.columns[column(i)] : kBeyond;
    }
  }

  __device__ __forceinline__ unsigned column(int i) const { return first_ + i * kWarpSize; }
  __device__ __forceinline__ bool has(int i) const { return strings_[i] != kBeyond; }

  // Sets the sums to the image on a row.
  __device__ __forceinline__ void find(const OperatorView& terms, const Source<Real>& source,
                                       String row) {
#pragma unroll
    for (Wide& sum : sums) sum = {};
    std::uint32_t first = 0;
    // The tables are too long for L1, so each move is asked for while the last is worked on.
    RowMove next_row = terms.row_moves[1];
    for (std::uint32_t number = 1; number <= terms.row_move_count; ++number) {
      const RowMove on_rows = next_row;
      next_row = terms.row_moves[number + 1];
      std::uint32_t at = first;
      first = on_rows.end;
      if ((row & on_rows.mask) != on_rows.value) continue;
      const std::int64_t line = source.locate(row ^ on_rows.flip);
      if (line < 0) continue;
      const Amplitude<Real>* const amplitudes = kept_whole(source.amplitudes + line);
      const int ones = source.locate.ones - ones_in(row ^ on_rows.flip);
      ColumnMove next = terms.column_moves[at + 1];
      for (std::uint32_t term = terms.column_moves[at].end; at < on_rows.end;) {
        const ColumnMove move = next;
        next = terms.column_moves[++at + 1];
        add(move, terms.weights + term, move.end - term, row, amplitudes, source.locate.number,
            ones);
        term = move.end;
      }
    }
  }

 private:
  // Adds so many terms of one move, which read a `line` whose columns have so many `ones`.
  __device__ __forceinline__ void add(const ColumnMove& move, const SignedWeight* term,
                                      unsigned count, String row, const Amplitude<Real>* line,
                                      const Numbering& number, int ones) {
    bool meets[kOwnColumns], any = false;
#pragma unroll
    for (int i = 0; i < kOwnColumns; ++i) {
      meets[i] = (strings_[i] & (move.mask | kBeyond)) == move.value;
      if (!kPlain) meets[i] &= ones_in(strings_[i] ^ move.flip) == ones;
      any |= meets[i];
    }
    if (!any) return;
    unsigned places[kOwnColumns];
    Amplitude<Real> partners[kOwnColumns] = {};
#pragma unroll
    for (int i = 0; i < kOwnColumns; ++i) {
      const String string = meets[i] ? strings_[i] ^ move.flip : 0;
      places[i] = kPlain ? number.low[string] : number(string);
    }
#pragma unroll
    for (int i = 0; i < kOwnColumns; ++i) {
      if (meets[i]) partners[i] = line[places[i]];
    }
#pragma unroll 1
    do {
      const SignedWeight own = *term++;
      const String signs = row & own.row_sign;
#pragma unroll
      for (int i = 0; i < kOwnColumns; ++i) {
        const bool is_odd = ones_in(signs ^ (strings_[i] & own.column_sign)) & 1;
        const double re = negated_if(is_odd, own.re), im = negated_if(is_odd, own.im);
        sums[i].re += re * partners[i].re, sums[i].im += re * partners[i].im;
        if (!kPlain) sums[i].re -= im * partners[i].im, sums[i].im += im * partners[i].re;
      }
    } while (--count);
  }

  unsigned first_;
  String strings_[kOwnColumns];
};

__device__ __forceinline__ unsigned own_part() {
  return blockIdx.x * kImageWarps + threadIdx.x / kWarpSize;
}

template <class Real, bool kPlain>
__global__ void __launch_bounds__(kRowThreads)
    add_image(const __grid_constant__ RowGrid grid, const __grid_constant__ OperatorView terms,
              const __grid_constant__ Source<Real> source, Amplitude<Real>* target, bool keep) {
  if (own_part() >= grid.parts()) return;
  StripImage<Real, kPlain> image(grid, own_part());
  for (unsigned row = grid.first_row(own_part()); row < grid.block.height; row += grid.row_stride) {
    image.find(terms, source, grid.block.rows[row]);
    Amplitude<Real>* const line = target + grid.block.place(row);
#pragma unroll
    for (int i = 0; i < kOwnColumns; ++i) {
      if (!image.has(i)) continue;
      if (keep) image.sums[i] += readout::widen(line[image.column(i)]);
      line[image.column(i)] = image.sums[i].template as<Real>();
    }
  }
}

// Each warp writes its part of the sum.
template <class Real, bool kPlain>
__global__ void __launch_bounds__(kRowThreads)
    matrix_element(const __grid_constant__ RowGrid grid, const __grid_constant__ OperatorView terms,
                   const __grid_constant__ Source<Real> ket, const Amplitude<Real>* bra,
                   Wide* parts) {
  if (own_part() >= grid.parts()) return;
  StripImage<Real, kPlain> image(grid, own_part());
  Wide sum{};
  for (unsigned row = grid.first_row(own_part()); row < grid.block.height; row += grid.row_stride) {
    image.find(terms, ket, grid.block.rows[row]);
    const Amplitude<Real>* const line = bra + grid.block.place(row);
#pragma unroll
    for (int i = 0; i < kOwnColumns; ++i) {
      if (image.has(i)) sum += image.sums[i] * readout::widen(line[image.column(i)]).conjugate();
    }
  }
  sum = {readout::gpu::warp_sum(sum.re), readout::gpu::warp_sum(sum.im)};
  if (threadIdx.x % kWarpSize == 0) parts[own_part()] = sum;
}

}  // namespace simulator::sector::gpu
