#include "plan/ir/matrix.hpp"

#include <algorithm>
#include <optional>

#include "plan/ir/selection.hpp"

namespace simulator {
namespace {

constexpr int kMaxSize = 1 << kBlockBits;

// A complex number in one vector register, which may stand for a Complex in memory.
using Pair [[gnu::vector_size(16), gnu::aligned(8), gnu::may_alias]] = double;

// The nonzero entries of those rows of a gate that differ from the identity's. Most gates have one
// or two in a row. Rows and columns are given as the row bits of the matrix that the gate acts on.
struct SparseGate {
  struct Entry {
    int column;
    double re, im;
  };
  struct Row {
    int row;
    int end;  // One past its last entry.
  };

  SparseGate(const Factor& factor, const Complex* table) : control_value(factor.control_value) {
    const int size = 1 << factor.target_count;
    int spread[kMaxSize];
    spread[0] = 0;
    for (int i = 1; i < size; ++i) spread[i] = spread[i & (i - 1)] | 1 << factor.targets[lowest(i)];
    fixed = spread[size - 1] | factor.control_mask;
    for (int out = 0, end = 0; out < size; ++out) {
      const int start = end;
      const Complex* row = factor.diagonal_table ? table : table + out * size;
      const int first = factor.diagonal_table ? out : 0,
                last = factor.diagonal_table ? out : size - 1;
      for (int in = first; in <= last; ++in) {
        if (row[in] == Complex()) continue;
        entries[end++] = {spread[in], row[in].real(), row[in].imag()};
        real &= row[in].imag() == 0;
      }
      if (end == start + 1 && row[out] == Complex(1)) {
        end = start;
      } else {
        rows[row_count++] = {spread[out], end};
      }
    }
  }

  Mask fixed, control_value;  // `fixed` has the targets and the controls.
  bool real = true;           // No entry has an imaginary part.
  int row_count = 0;
  Row rows[kMaxSize];
  Entry entries[kMaxSize * kMaxSize];
};

template <int Columns, bool IsReal>
void multiply_rows(std::span<Complex> matrix, const SparseGate& gate) {
  // Eight sums leave room for the operands in 16 vector registers.
  constexpr int kWidth = std::min(Columns, 8);
  const int row_count = gate.row_count;
  for (Mask group = 0; group < matrix.size() / Columns; group = next_skipping(group, gate.fixed)) {
    for (int first = 0; first < Columns; first += kWidth) {
      Pair* base = reinterpret_cast<Pair*>(&matrix[(group | gate.control_value) * Columns + first]);
      Pair results[kMaxSize][kWidth];
      for (int i = 0, next = 0; i < row_count; ++i) {
        Pair sums[kWidth] = {};
        for (; next < gate.rows[i].end; ++next) {
          const auto [column, re, im] = gate.entries[next];
          const Pair* x = base + column * Columns;
          for (int j = 0; j < kWidth; ++j) {
            sums[j] += IsReal ? re * x[j] : re * x[j] + Pair{-im, im} * Pair{x[j][1], x[j][0]};
          }
        }
        for (int j = 0; j < kWidth; ++j) results[i][j] = sums[j];
      }
      for (int i = 0; i < row_count; ++i) {
        Pair* target = base + gate.rows[i].row * Columns;
        for (int j = 0; j < kWidth; ++j) target[j] = results[i][j];
      }
    }
  }
}

template <int ColumnBits = kBlockBits>
void multiply(std::span<Complex> matrix, int column_bits, const SparseGate& gate) {
  if constexpr (ColumnBits > 0) {
    if (column_bits < ColumnBits) return multiply<ColumnBits - 1>(matrix, column_bits, gate);
  }
  constexpr int kColumns = 1 << ColumnBits;
  gate.real ? multiply_rows<kColumns, true>(matrix, gate)
            : multiply_rows<kColumns, false>(matrix, gate);
}

// A complex number that multiplies pairs.
struct Scalar {
  explicit Scalar(Complex z) : re{z.real(), z.real()}, im{-z.imag(), z.imag()} {}
  Pair operator*(Pair x) const { return re * x + im * Pair{x[1], x[0]}; }
  Pair re, im;
};

// The product of a gate with one target and a square matrix of one or two bits. A transpiled or a
// noisy circuit has thousands of these in each row, where making a SparseGate would take longer.
template <int Size>
void multiply_narrow(Complex* matrix, const Factor& factor, const Complex* table) {
  const int target = 1 << factor.targets[0];
  for (int row = 0; row < Size; ++row) {
    if ((row & (target | factor.control_mask)) != factor.control_value) continue;
    Pair* low = reinterpret_cast<Pair*>(matrix + row * Size);
    Pair* high = low + target * Size;
    const Scalar first(table[0]), second(table[1]);
    if (factor.diagonal_table) {
      for (int j = 0; j < Size; ++j) low[j] = first * low[j], high[j] = second * high[j];
      continue;
    }
    const Scalar third(table[2]), fourth(table[3]);
    for (int j = 0; j < Size; ++j) {
      const Pair x = low[j], y = high[j];
      low[j] = first * x + second * y, high[j] = third * x + fourth * y;
    }
  }
}

// The same for a diagonal on both bits of a 4 x 4 matrix.
void scale_rows(Complex* matrix, const Factor& factor, const Complex* table) {
  for (int entry = 0; entry < 4; ++entry) {
    const int row = (entry & 1) << factor.targets[0] | entry >> 1 << factor.targets[1];
    Pair* x = reinterpret_cast<Pair*>(matrix + 4 * row);
    for (int j = 0; j < 4; ++j) x[j] = Scalar(table[entry]) * x[j];
  }
}

void multiply_factors(std::span<const Factor> factors, int bits, Values values, Matrix& product) {
  product.assign(bit(2 * bits), Complex());
  set_stacked_identities(product, bits);
  for (const Factor& factor : factors) {
    const Complex* table = &values[factor.offset];
    if (factor.target_count == 1 && bits <= 2) {
      (bits == 1 ? multiply_narrow<2> : multiply_narrow<4>)(product.data(), factor, table);
    } else if (factor.target_count == 2 && bits == 2 && factor.diagonal_table) {
      scale_rows(product.data(), factor, table);
    } else {
      left_multiply(product, bits, factor, table);
    }
  }
}

// The pattern of a gate on all the bits of its op, from that of its table.
MatrixPattern spelled_out(const Factor& factor, int bits, const Entry* table) {
  const Mask size = bit(factor.target_count), targets = scatter_bits(size - 1, factor.targets);
  MatrixPattern pattern{bits};
  for (Mask rest = 0; rest < bit(bits); rest = next_skipping(rest, targets)) {
    const bool acts = (rest & factor.control_mask) == factor.control_value;
    for (Mask out = 0; out < size; ++out) {
      const Mask row = rest | scatter_bits(out, factor.targets);
      if (!acts || factor.diagonal_table) {
        pattern.set(row, row, acts ? table[out] : Entry{Entry::kOne});
        continue;
      }
      for (Mask in = 0; in < size; ++in) {
        pattern.set(row, rest | scatter_bits(in, factor.targets), table[out * size + in]);
      }
    }
  }
  return pattern;
}

}  // namespace

void left_multiply(std::span<Complex> matrix, int column_bits, const Factor& factor,
                   const Complex* table) {
  multiply(matrix, column_bits, SparseGate(factor, table));
}

void set_stacked_identities(std::span<Complex> matrix, int column_bits) {
  for (Mask row = 0; row < matrix.size() >> column_bits; ++row) {
    matrix[row << column_bits | (row & low_bits(column_bits))] = 1;
  }
}

void multiply_out(const Op& op, Values values, Matrix& product) {
  multiply_factors(op.factors, op.wires.size(), values, product);
  if (op.swapped) std::swap_ranges(&product[4], &product[8], &product[8]);
}

MatrixPattern op_pattern(const Op& op, const KnownTables& known, Matrix& scratch) {
  const int bits = op.wires.size();
  std::optional<MatrixPattern> product;
  for (auto first = op.factors.begin(), last = first; first != op.factors.end(); first = last) {
    last = first->variable ? first + 1
                           : std::ranges::find_if(first, op.factors.end(), &Factor::variable);
    if (!first->variable) multiply_factors({first, last}, bits, known.constants, scratch);
    const MatrixPattern next = first->variable
                                   ? spelled_out(*first, bits, &known.patterns[first->offset])
                                   : MatrixPattern::of(scratch, bits);
    product = product ? next * *product : next;
  }
  return *product;
}

}  // namespace simulator
