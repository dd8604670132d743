#include "plan/emit/block.hpp"

#include <algorithm>

namespace simulator {
namespace {

// The wires that number a block's rows. With a cross matrix, those are all of its wires.
Mask row_wires(const Pass& pass, const Step& step) {
  return needs_gradient(pass, step) ? step.rows | step.selectors : step.rows;
}

void conjugate_transpose(Matrix& matrix, int size) {
  for (int row = 0; row < size; ++row) {
    for (int column = 0; column <= row; ++column) {
      const Complex upper = matrix[column * size + row];
      matrix[column * size + row] = std::conj(matrix[row * size + column]);
      matrix[row * size + column] = std::conj(upper);
    }
  }
}

// Reads a kernel's sums as a size x size matrix, tracing out the rows that only pad it.
Matrix read_cross(const double* planes, int size) {
  Matrix cross(size * size);
  for (int row = 0; row < kCrossSize; ++row) {
    for (int column = 0; column < size; ++column) {
      const double* entry = planes + row * kCrossSize + (row & -size) + column;
      cross[row % size * size + column] += Complex(entry[0], entry[kCrossReals / 2]);
    }
  }
  return cross;
}

// Adds to `out` the partial trace of `cross` onto a gate's targets, where its controls are met.
void trace_onto(const Matrix& cross, int size, const Factor& factor, Complex* out) {
  const int targets = 1 << factor.target_count;
  const Mask fixed = scatter_bits(targets - 1, factor.targets) | factor.control_mask;
  int offsets[kCrossSize];
  for (int i = 0; i < targets; ++i) offsets[i] = scatter_bits(i, factor.targets);
  for (int rest = 0; rest < size; ++rest) {
    if ((rest & fixed) != factor.control_value) continue;
    for (int row = 0; row < targets; ++row) {
      for (int column = 0; column < targets; ++column) {
        out[row * targets + column] +=
            cross[(rest | offsets[row]) * size + (rest | offsets[column])];
      }
    }
  }
}

// Replaces C by the adjoint of U C U^dagger, which takes one transposition fewer than that itself.
void conjugate_to_adjoint(Matrix& cross, int bits, const Factor& factor, const Complex* table) {
  left_multiply(cross, bits, factor, table);
  conjugate_transpose(cross, 1 << bits);
  left_multiply(cross, bits, factor, table);
}

// Carries the cross matrix of an op's own wires through its gates, and gives `out` each variable
// gate's share.
void distribute_in_op(const Op& op, Values values, Matrix& cross, Complex* out) {
  const int bits = op.wires.size();
  for (const Factor& factor : op.factors) {
    if (factor.variable) trace_onto(cross, 1 << bits, factor, out + factor.offset);
    if (&factor == &op.factors.back()) break;
    conjugate_to_adjoint(cross, bits, factor, &values[factor.offset]);
    conjugate_transpose(cross, 1 << bits);
  }
}

// A whole op as a factor on a block's coordinates, with its controls unless the kernel tests those.
Factor in_block(const Op& op, const Pass& pass, const Step& step, Mask rows, Mask selectors) {
  const auto coordinate = [&](Mask wires) {
    const Mask index = pass.bits_of(wires);
    return extract(index, rows) | extract(index, selectors) << count(rows);
  };
  Factor factor;
  for (int wire : op.wires) factor.targets[factor.target_count++] = lowest(coordinate(bit(wire)));
  if (step.controlled) return factor;
  factor.control_mask = coordinate(op.control_mask);
  factor.control_value = coordinate(op.control_value);
  return factor;
}

}  // namespace

bool is_variable(const Pass& pass, const Step& step) {
  return std::ranges::any_of(step.ops, [&](int op) { return pass.circuit->ops[op].variable; });
}

bool needs_gradient(const Pass& pass, const Step& step) {
  return pass.adjoint && is_variable(pass, step);
}

int gradient_steps(const Pass& pass) {
  return std::ranges::count_if(pass.steps,
                               [&](const Step& step) { return needs_gradient(pass, step); });
}

BlockShape block_shape(const Pass& pass, const Step& step, int tile_bits) {
  const Mask rows = extract(pass.bits_of(row_wires(pass, step)), pass.tile);
  const Mask selectors = pass.bits_of(step.selectors);
  const Mask inner = extract(selectors, pass.tile) & ~rows;
  BlockShape shape;
  // Flipping two bits at a time keeps the parity, which the odd one out then selects.
  const Mask parity = step.even ? std::bit_floor(rows) : 0;
  for (int place : members(rows & ~parity)) shape.rows.push_back(bit(place) | parity);
  for (int place : members(inner | parity)) shape.inner.push_back(bit(place));
  for (int place : members(low_bits(tile_bits) & ~rows & ~inner)) {
    shape.columns.push_back(bit(place));
  }
  shape.outer = selectors & ~pass.tile;
  if (step.controlled) {
    const Op& op = pass.circuit->ops[step.ops[0]];
    const Mask mask = pass.bits_of(op.control_mask), value = pass.bits_of(op.control_value);
    shape.inner_control_mask = extract(mask, pass.tile);
    shape.inner_control_value = extract(value, pass.tile);
    shape.outer_control_mask = mask & ~pass.tile;
    shape.outer_control_value = value & ~pass.tile;
  }
  return shape;
}

BlockMatrix::BlockMatrix(const Pass& pass, const Step& step)
    : tile_(pass.tile),
      rows_(pass.bits_of(row_wires(pass, step))),
      selectors_(pass.bits_of(step.selectors) & ~rows_),
      row_bits_(count(rows_)),
      coordinate_bits_(count(rows_ | selectors_)) {
  ops_.reserve(step.ops.size());
  for (int index : step.ops) {
    const Op& op = pass.circuit->ops[index];
    ops_.emplace_back(&op, in_block(op, pass, step, rows_, selectors_));
  }
}

Matrix BlockMatrix::entries(Values values) const {
  Matrix product(zero_offset() + 1), table;
  const std::span matrix = std::span(product).first(zero_offset());
  set_stacked_identities(matrix, row_bits_);
  for (const auto& [op, bits] : ops_) {
    multiply_out(*op, values, table);
    drop_rounding_errors(table);
    left_multiply(matrix, row_bits_, bits, table.data());
  }
  return product;
}

std::vector<Mask> BlockMatrix::span(std::span<const Mask> places) const {
  std::vector<Mask> coordinates;
  for (Mask place : places) coordinates.push_back(coordinate(deposit(place, tile_)));
  return xor_span(coordinates);
}

void distribute_cross_matrices(const Pass& pass, Values values, const double* cross_matrices,
                               Complex* out) {
  Matrix of_op, table;
  for (const Step& step : pass.steps) {
    if (!needs_gradient(pass, step)) continue;
    const Mask rows = pass.bits_of(row_wires(pass, step));
    const int bits = count(rows);
    Matrix cross = read_cross(cross_matrices, 1 << bits);
    cross_matrices += kCrossReals;
    const auto variable = [&](int index) { return pass.circuit->ops[index].variable; };
    int remaining = std::ranges::count_if(step.ops, variable);
    bool transposed = false;  // Whether `cross` holds the cross matrix's adjoint.
    for (int index : step.ops) {
      const Op& op = pass.circuit->ops[index];
      const Factor whole = in_block(op, pass, step, rows, 0);
      if (op.variable) {
        // A partial trace commutes with the op's gates, so they need act only on this small matrix.
        of_op.assign(bit(2 * whole.target_count), Complex());
        trace_onto(cross, 1 << bits, whole, of_op.data());
        if (transposed) conjugate_transpose(of_op, 1 << whole.target_count);
        distribute_in_op(op, values, of_op, out);
        if (--remaining == 0) break;
      }
      multiply_out(op, values, table);
      conjugate_to_adjoint(cross, bits, whole, table.data());
      transposed = !transposed;
    }
  }
}

}  // namespace simulator
