// A block step with its numbers filled in.
#pragma once

#include "plan/matrix.hpp"
#include "plan/plan.hpp"

namespace simulator {

// Places are XOR masks over the tile's bits, counted from 0. A group of amplitudes that one matrix
// mixes is a base place combined with every XOR of the `rows`. The matrix depends on which `inner`
// places went into the base, and on the index bits in `outer`.
struct BlockShape {
  std::vector<Mask> rows;
  std::vector<Mask> inner;
  std::vector<Mask> columns;  // The remaining tile bits, which the matrix does not depend on.
  Mask outer = 0;
  // It acts only where the controls match. Those inside the tile are among the columns.
  Mask inner_control_mask = 0, inner_control_value = 0;
  Mask outer_control_mask = 0, outer_control_value = 0;
};

BlockShape block_shape(const Pass& pass, const Step& step, int tile_bits);

class BlockMatrix {
 public:
  BlockMatrix(const Pass& pass, const Step& step, Values values);

  // Coordinates are linear under XOR.
  Mask coordinate(Mask index) const {
    return extract(index, rows_) | extract(index, selectors_) << count(rows_);
  }

  // The coordinates of every XOR of some places.
  std::vector<Mask> span(std::span<const Mask> places) const;

  Complex entry(Mask out, Mask in) const {
    return (out ^ in) >> row_bits_ ? 0 : entries_[out << row_bits_ | (in & low_bits(row_bits_))];
  }

 private:
  Mask tile_, rows_, selectors_;
  int row_bits_;
  Matrix entries_;
};

// Whether the step depends on the angles of a run.
bool is_variable(const Pass& pass, const Step& step);

// Whether a step of an adjoint pass is preceded by its cross matrix: the sum, over all groups, of
// state[row] conj(co-state[column]). It is stored as kCrossSize rows of real parts, then as many of
// imaginary parts. Rows past the block's own may come from any other bits, and are traced out.
bool needs_gradient(const Pass& pass, const Step& step);
int gradient_steps(const Pass& pass);
constexpr int kCrossSize = 1 << kBlockBits;
constexpr int kCrossReals = 2 * kCrossSize * kCrossSize;

// Carries the cross matrices through their blocks. Where a variable gate has its table in
// `values`, `out` gets the cross matrix of that gate's targets just before it.
void distribute_cross_matrices(const Pass& pass, Values values, const double* cross_matrices,
                               Complex* out);

}  // namespace simulator
