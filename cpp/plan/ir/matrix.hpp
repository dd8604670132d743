// Products of the small matrices that make up ops and blocks. All are row-major.
#pragma once

#include "plan/ir/ops.hpp"

namespace simulator {

using Matrix = std::vector<Complex>;

// Multiplies `matrix`, which has 2^column_bits columns and at most a block's, from the left by a
// gate on some bits of its row index. Only the factor's bits are used; its entries are `table`.
void left_multiply(std::span<Complex> matrix, int column_bits, const Factor& factor,
                   const Complex* table);

// Makes a zeroed matrix a column of identities, each with 2^column_bits columns.
void set_stacked_identities(std::span<Complex> matrix, int column_bits);

// Sets `product`, whose memory is reused, to that of a small op's factors.
void multiply_out(const Op& op, Values values, Matrix& product);

// What holds of that product for all values, before any SWAP. `scratch` is only memory to work in.
MatrixPattern op_pattern(const Op& op, const KnownTables& known, Matrix& scratch);

}  // namespace simulator
