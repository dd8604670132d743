// Products of the small matrices that make up ops and blocks. All are row-major.
#pragma once

#include "plan/ops.hpp"

namespace simulator {

using Matrix = std::vector<Complex>;

// Multiplies `matrix` from the left by a gate on some bits of its row index. Only the factor's
// bits are used; its entries are `table`.
void left_multiply(Matrix& matrix, int columns, const Factor& factor, const Complex* table);

// Makes a column of identities, one for each value of the row bits above `column_bits`.
Matrix stacked_identities(int row_bits, int column_bits);

// The product of a small op's factors.
Matrix op_matrix(const Op& op, Values values);

// Renumbers a factor's bits: bit i of its op becomes `bits[i]`.
Factor moved(Factor factor, std::span<const int> bits);

// The union of bit(bits[i]) over the set bits i of `mask`.
Mask scatter_bits(Mask mask, std::span<const int> bits);

}  // namespace simulator
