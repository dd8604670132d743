#include "plan/matrix.hpp"

#include <algorithm>

namespace simulator {
namespace {

constexpr int kMaxSize = 1 << kBlockBits;

}  // namespace

Mask scatter_bits(Mask mask, std::span<const int> bits) {
  Mask result = 0;
  for (; mask; mask &= mask - 1) result |= bit(bits[lowest(mask)]);
  return result;
}

Factor moved(Factor factor, std::span<const int> bits) {
  for (int i = 0; i < factor.target_count; ++i) factor.targets[i] = bits[factor.targets[i]];
  factor.control_mask = scatter_bits(factor.control_mask, bits);
  factor.control_value = scatter_bits(factor.control_value, bits);
  return factor;
}

void left_multiply(Matrix& matrix, int columns, const Factor& factor, const Complex* table) {
  const int size = 1 << factor.target_count;
  int offsets[kMaxSize];
  for (int i = 0; i < size; ++i) offsets[i] = scatter_bits(i, factor.targets) * columns;
  const Mask fixed = scatter_bits(size - 1, factor.targets) | factor.control_mask;
  const Mask rows = matrix.size() / columns;
  // Real arrays, because a std::complex one would be zeroed on every call.
  double before[kMaxSize][2 * kMaxSize];
  for (Mask row = 0; row < rows; ++row) {
    if ((row & fixed) != factor.control_value) continue;
    Complex* group = &matrix[row * columns];
    for (int in = 0; in < size; ++in) {
      std::copy_n(reinterpret_cast<double*>(group + offsets[in]), 2 * columns, before[in]);
    }
    for (int out = 0; out < size; ++out) {
      Complex* target = group + offsets[out];
      std::fill_n(target, columns, Complex());
      for (int in = 0; in < size; ++in) {
        if (factor.diagonal_table && in != out) continue;
        const Complex entry = table[factor.diagonal_table ? in : out * size + in];
        if (entry == Complex()) continue;
        for (int column = 0; column < columns; ++column) {
          target[column] += entry * Complex(before[in][2 * column], before[in][2 * column + 1]);
        }
      }
    }
  }
}

Matrix stacked_identities(int row_bits, int column_bits) {
  Matrix matrix(bit(row_bits + column_bits));
  for (Mask row = 0; row < bit(row_bits); ++row) {
    matrix[row << column_bits | (row & low_bits(column_bits))] = 1;
  }
  return matrix;
}

Matrix op_matrix(const Op& op, Values values) {
  const int bits = op.wires.size();
  Matrix matrix = stacked_identities(bits, bits);
  for (const Factor& factor : op.factors) {
    left_multiply(matrix, 1 << bits, factor, &values[factor.offset]);
  }
  if (op.swapped) std::swap_ranges(&matrix[4], &matrix[8], &matrix[8]);
  return matrix;
}

}  // namespace simulator
