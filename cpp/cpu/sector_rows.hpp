// The CPU's sector kernels that work on whole rows: single ops, and the image under an operator.
#pragma once

#include <optional>

#include "sector/device_kernels.hpp"

namespace simulator::sector::cpu {

// The columns that meet a condition, each with the number of its partner.
class ColumnLinks {
 public:
  struct Link {
    std::uint32_t own, partner;
    String string;
  };

  explicit ColumnLinks(std::size_t widest) : links_(widest + 1) {}

  // A partner has to have so many `ones`.
  std::span<const Link> find(const Block& block, String mask, String value, String flip, int ones) {
    const Numbering& number = numbering();
    std::size_t found = 0;
    for (std::uint32_t column = 0; column < block.width; ++column) {
      const String string = block.columns[column];
      links_[found] = {column, column, string};
      found += ((string & mask) == value) & (ones_in(string ^ flip) == ones);
    }
    for (Link& link : std::span(links_).first(flip ? found : 0))
      link.partner = number(link.string ^ flip);
    return std::span(links_).first(found);
  }

 private:
  std::vector<Link> links_;
};

inline Complex value_of(auto amplitude) { return {amplitude.re, amplitude.im}; }

template <class Real>
void store(Amplitude<Real>& amplitude, Complex value) {
  amplitude = {Real(value.real()), Real(value.imag())};
}

// Applies an op to the pairs that start in one row.
template <class Real, bool kAdjoint>
void apply_to_row(const Op& op, bool is_odd_row, std::span<const ColumnLinks::Link> links,
                  std::int64_t row, std::int64_t partner_row, Sides<Real> sides) {
  const Matrix2 m = op.matrix;
  Matrix2 sums{};
  for (const auto [own, partner, string] : links) {
    const bool is_odd = is_odd_row != odd(string & column_of(op.sign));
    const double sign = 1 - 2 * is_odd;
    Complex x[2], y[2];
    for (int side = 0; side <= kAdjoint; ++side) {
      Amplitude<Real>* shard = side ? sides.costate : sides.state;
      x[side] = value_of(shard[row + own]);
      if (!op.flip) {
        store(shard[row + own], m[3 * is_odd] * x[side]);
        continue;
      }
      y[side] = sign * value_of(shard[partner_row + partner]);
      store(shard[row + own], m[0] * x[side] + m[1] * y[side]);
      store(shard[partner_row + partner], sign * (m[2] * x[side] + m[3] * y[side]));
    }
    if constexpr (kAdjoint) {
      sums[op.flip ? 0 : 3 * is_odd] += x[0] * conj(x[1]);
      sums[1] += x[0] * conj(y[1]), sums[2] += y[0] * conj(x[1]), sums[3] += y[0] * conj(y[1]);
    }
  }
  for (int i = 0; kAdjoint && i < 4; ++i) sides.crosses[i] += sums[i];
}

// Sums an operator's image on a few rows at a time, which then share each list of columns.
template <class Real>
class RowImages {
 public:
  RowImages(const OperatorTables& tables, Source<Real> source, std::size_t widest, std::size_t rows)
      : tables_(tables), source_(source), links_(widest), sums_(widest * rows) {
    for (std::uint32_t row = 1; row < tables.row_moves.size(); ++row) {
      for (auto at = tables.row_moves[row - 1].end; at++ < tables.row_moves[row].end;) {
        moves_.push_back({row, at});
      }
    }
    std::ranges::stable_sort(moves_, {}, [&](Move move) { return key(move); });
  }

  // Returns the image on so many rows of a block, one after another.
  const Complex* of(const Block& block, std::uint32_t first, std::uint32_t rows) {
    std::fill_n(sums_.begin(), std::size_t{rows} * block.width, 0);
    std::span<const ColumnLinks::Link> links;
    std::optional<std::array<String, 4>> listed;
    for (const Move move : moves_) {
      const RowMove& on_rows = tables_.row_moves[move.row];
      const ColumnMove& on_columns = tables_.column_moves[move.column];
      for (std::uint32_t row = 0; row < rows; ++row) {
        const String string = block.rows[first + row];
        if ((string & on_rows.mask) != on_rows.value) continue;
        const std::int64_t line = source_.locate(string ^ on_rows.flip);
        if (line < 0) continue;
        const int ones = source_.locate.ones - ones_in(string ^ on_rows.flip);
        const std::array wanted{on_columns.mask, on_columns.value, on_columns.flip, String(ones)};
        if (listed != wanted) links = links_.find(block, wanted[0], wanted[1], wanted[2], ones);
        listed = wanted;
        add(move.column, string, links, source_.amplitudes + line, &sums_[row * block.width]);
      }
    }
    return sums_.data();
  }

 private:
  struct Move {
    std::uint32_t row, column;
  };

  std::array<String, 3> key(Move move) const {
    const ColumnMove& own = tables_.column_moves[move.column];
    return {own.mask, own.value, own.flip};
  }

  // Weights that follow each other with one sign on the columns are one within a row.
  void add(std::uint32_t move, String row, std::span<const ColumnLinks::Link> links,
           const Amplitude<Real>* source, Complex* sums) const {
    const std::uint32_t end = tables_.column_moves[move].end;
    for (std::uint32_t at = tables_.column_moves[move - 1].end; at < end;) {
      const String sign = tables_.weights[at].column_sign;
      Complex weight = 0;
      for (; at < end && tables_.weights[at].column_sign == sign; ++at) {
        const SignedWeight& own = tables_.weights[at];
        weight += value_of(own) * (odd(row & own.row_sign) ? -1.0 : 1.0);
      }
      if (weight.imag() == 0) {
        add_links(weight.real(), sign, links, source, sums);
      } else {
        add_links(weight, sign, links, source, sums);
      }
    }
  }

  template <class Weight>
  static void add_links(Weight weight, String sign, std::span<const ColumnLinks::Link> links,
                        const Amplitude<Real>* source, Complex* sums) {
    const Weight weights[] = {weight, -weight};
    for (const auto [own, partner, string] : links) {
      sums[own] += weights[ones_in(string & sign) & 1] * value_of(source[partner]);
    }
  }

  const OperatorTables& tables_;
  Source<Real> source_;
  ColumnLinks links_;
  std::vector<Move> moves_;
  std::vector<Complex> sums_;
};

}  // namespace simulator::sector::cpu
