// A block step with its numbers filled in.
#pragma once

#include "plan/emit/plan.hpp"
#include "plan/ir/matrix.hpp"

namespace simulator {

// Which amplitudes of a tile a block mixes. A place is an index into the tile, whose bits count
// from 0. One matrix mixes a base place combined with every XOR of the `rows`. The matrix depends
// on which `inner` places went into the base, and on the index bits in `outer`.
struct BlockShape {
  std::vector<Mask> rows;
  std::vector<Mask> inner;
  std::vector<Mask> columns;  // The remaining tile bits, which the matrix does not depend on.
  Mask outer = 0;
  // The controls, which must match for the block to act. Those in the tile are among the columns.
  Mask inner_control_mask = 0, inner_control_value = 0;
  Mask outer_control_mask = 0, outer_control_value = 0;
};

BlockShape block_shape(const Pass& pass, const Step& step, int tile_bits);

// The product of a block's ops, for every value of its selectors. It holds no angles, and refers to
// the pass's ops.
class BlockMatrix {
 public:
  BlockMatrix(const Pass& pass, const Step& step);

  // An index's row bits, with its selector bits above them. The map is linear under XOR.
  Mask coordinate(Mask index) const {
    return extract(index, rows_) | extract(index, selectors_) << count(rows_);
  }

  // The coordinates of every XOR of some places.
  std::vector<Mask> span(std::span<const Mask> places) const;

  // Multiplies the ops out. One zero follows the entries, and stands for all that are left out.
  Matrix entries(Values values) const;

  // Where `entries` has the entry between two coordinates.
  int offset(Mask out, Mask in) const {
    return (out ^ in) >> row_bits_ ? zero_offset() : out << row_bits_ | (in & low_bits(row_bits_));
  }
  int zero_offset() const { return 1 << (coordinate_bits_ + row_bits_); }

 private:
  Mask tile_, rows_, selectors_;
  int row_bits_, coordinate_bits_;
  std::vector<std::pair<const Op*, Factor>> ops_;  // Each with its bits in the block.
};

// Whether the step depends on the angles of a run.
bool is_variable(const Pass& pass, const Step& step);

// Whether a step of an adjoint pass is preceded by its cross matrix: the sum, over all groups, of
// state[row] conj(co-state[column]). It is stored as kCrossSize rows of real parts, then as many of
// imaginary parts. Rows past the block's own may come from any other bits, and are traced out.
bool needs_gradient(const Pass& pass, const Step& step);
// Counts the steps that have a cross matrix.
int gradient_steps(const Pass& pass);
constexpr int kCrossSize = 1 << kBlockBits;
constexpr int kCrossReals = 2 * kCrossSize * kCrossSize;

// Carries the cross matrices through their blocks. Where a variable gate has its table in
// `values`, `out` gets the cross matrix of that gate's targets just before it.
void distribute_cross_matrices(const Pass& pass, Values values, const double* cross_matrices,
                               Complex* out);

}  // namespace simulator
