// A sum of terms, as tables that a kernel reads for each amplitude of its image.
#pragma once

#include "sector/strings.hpp"
#include "sector/terms.hpp"

namespace simulator::sector {

// What some terms do on the rows, and the end of their list.
struct alignas(16) RowMove {
  String mask, value, flip;
  std::uint32_t end;
};

// The same on the columns, for some terms of a row move. They differ only in sign and weight.
using ColumnMove = RowMove;

// A real weight can be had with its signs in one load.
struct alignas(16) SignedWeight {
  double re;
  String row_sign, column_sign;
  double im;
};

struct OperatorView {
  const RowMove* row_moves;
  const ColumnMove* column_moves;
  const SignedWeight* weights;
  std::uint32_t row_move_count;
};

// Each list starts with an entry whose `end` is 0, so that a move starts at the end of the last.
struct OperatorTables {
  std::vector<RowMove> row_moves{{}};
  std::vector<ColumnMove> column_moves{{}};
  std::vector<SignedWeight> weights;
  // Whether all weights are real, and no term is wide.
  bool is_plain = true;

  // Only terms that follow each other share a move.
  explicit OperatorTables(std::span<const Term> terms) {
    const auto is_new = [](const std::vector<RowMove>& moves, const RowMove& move) {
      const RowMove& last = moves.back();
      return moves.size() == 1 || last.mask != move.mask || last.value != move.value ||
             last.flip != move.flip;
    };
    for (const Term& term : terms) {
      const RowMove row{row_of(term.mask), row_of(term.value), row_of(term.flip), 0};
      const ColumnMove column{column_of(term.mask), column_of(term.value), column_of(term.flip), 0};
      const bool has_new_row = is_new(row_moves, row);
      if (has_new_row) row_moves.push_back(row);
      if (has_new_row || is_new(column_moves, column)) column_moves.push_back(column);
      weights.push_back(
          {term.weight.real(), row_of(term.sign), column_of(term.sign), term.weight.imag()});
      is_plain &= term.weight.imag() == 0 && subset(term.flip, term.mask);
      column_moves.back().end = static_cast<std::uint32_t>(weights.size());
      row_moves.back().end = static_cast<std::uint32_t>(column_moves.size() - 1);
    }
  }
};

}  // namespace simulator::sector
