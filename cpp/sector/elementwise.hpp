// The sector kernels whose threads work alone. Each is called with a row and a range of columns.
#pragma once

#include "sector/kernels.hpp"

namespace simulator::sector {

using readout::ThreadRange;

template <class Real>
using Amplitude = readout::Complex<Real>;

// Multiplies amplitudes by their `Factors`, or if it `overwrites` sets them to those.
template <class Real>
struct ApplyFactors {
  Block block;
  const Wide* rows;
  const Mask* selections;
  const Wide* tables;
  std::size_t table_size;
  bool overwrites;
  Amplitude<Real>* shard;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    Amplitude<Real>* line = shard + block.place(row);
    const Wide own = rows[block.first_row + row];
    const Mask selection = selections[block.first_row + row];
    SIMULATOR_KEEP_LOADS_IN_FLIGHT
    for (unsigned step = 0; step < range.count; ++step) {
      const Wide* entry = tables + block.first_column + range[step];
      Wide product = overwrites ? own : own * readout::widen(line[range[step]]);
      for (Mask rest = selection; rest; rest &= rest - 1) {
        const int low = column_of(rest) ? readout::trailing_zeros(column_of(rest))
                                        : kRowShift + readout::trailing_zeros(row_of(rest));
        product = product * entry[low * table_size];
      }
      line[range[step]] = product.as<Real>();
    }
  }
};

template <class Real>
struct AddScaled {
  Block block;
  const Mask *row_keys, *column_keys;
  const double* entries;
  const Amplitude<Real>* source;
  Amplitude<Real>* target;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const Mask key = row_keys[block.first_row + row];
    for (unsigned step = 0; step < range.count; ++step) {
      const auto entry = Real(entries[key | column_keys[block.first_column + range[step]]]);
      const std::int64_t at = block.place(row) + range[step];
      target[at] += Amplitude<Real>{entry * source[at].re, entry * source[at].im};
    }
  }
};

// Its range is of stretches of the listed columns.
template <class Real>
struct SumProbabilities {
  const Amplitude<Real>* rows;
  std::size_t width, stretches;
  const std::uint32_t *columns, *starts;
  double* sums;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    for (unsigned step = 0; step < range.count; ++step) {
      double sum = 0;
      SIMULATOR_KEEP_LOADS_IN_FLIGHT
      for (std::uint32_t at = starts[range[step]]; at < starts[range[step] + 1]; ++at) {
        sum += readout::probability(rows[row * width + columns[at]]);
      }
      sums[row * stretches + range[step]] = sum;
    }
  }
};

template <class Real>
struct Gather {
  Locator locate;
  const Amplitude<Real>* source;
  const Mask *rows, *columns;
  std::size_t width;
  Amplitude<Real>* matrix;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    for (unsigned step = 0; step < range.count; ++step) {
      const Mask code = rows[row] | columns[range[step]];
      if (code >> 63 || ones_in(row_of(code)) + ones_in(column_of(code)) != locate.ones) continue;
      if (const std::int64_t line = locate(row_of(code)); line >= 0) {
        matrix[row * width + range[step]] = source[line + locate.number(column_of(code))];
      }
    }
  }
};

template <class Real>
struct CopyRuns {
  const Run* runs;
  Amplitude<Real>*own, *other;
  Copy direction;

  SIMULATOR_PORTABLE void operator()(std::size_t row, ThreadRange range) const {
    const Run run = runs[row];
    SIMULATOR_KEEP_LOADS_IN_FLIGHT
    for (unsigned step = 0; step < range.count; ++step) {
      if (range[step] >= Mask(run.length)) continue;
      Amplitude<Real>&here = own[run.own + range[step]], &there = other[run.other + range[step]];
      const Amplitude<Real> moved = direction == Copy::kIn ? there : here;
      if (direction == Copy::kSwap) here = there;
      (direction == Copy::kIn ? here : there) = moved;
    }
  }
};

}  // namespace simulator::sector
