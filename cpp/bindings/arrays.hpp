// NumPy arrays as the planner's and the tile kernels' arguments.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>

#include "plan/emit/operands.hpp"

namespace simulator {

template <class T>
using Array = pybind11::array_t<T, pybind11::array::c_style | pybind11::array::forcecast>;
using ValueArray = Array<Complex>;
using RecordArray = Array<std::int64_t>;
using PatternArray = Array<std::int8_t>;

inline std::span<const GateRecord> records_of(const RecordArray& records) {
  return {reinterpret_cast<const GateRecord*>(records.data()), std::size_t(records.shape(0))};
}

inline ValueRows rows_of(const ValueArray& values) {
  return {values.data(), std::size_t(values.shape(0)), std::size_t(values.shape(1))};
}

// Checks that `sums` has `per_state` numbers, and `out` a row of values, for each state of a batch.
inline void require_one_batch(ValueRows rows, const pybind11::array& sums, std::size_t per_state,
                              const pybind11::array& out) {
  const std::size_t batch = out.shape(0);
  if ((rows.rows != 1 && rows.rows != batch) || std::size_t(out.size()) != batch * rows.size ||
      std::size_t(sums.size()) != batch * per_state) {
    throw pybind11::value_error("the values, the sums and `out` are not of one pass and batch");
  }
}

inline KnownTables known_of(const ValueArray& constants, const PatternArray& patterns) {
  if (constants.size() != patterns.size()) {
    throw pybind11::value_error("the constants and the patterns must be rows of one length");
  }
  const std::size_t size = constants.size();
  return {{constants.data(), size}, {reinterpret_cast<const Entry*>(patterns.data()), size}};
}

inline PatternArray array_of(const Pattern& patterns) {
  return PatternArray(patterns.size(), reinterpret_cast<const std::int8_t*>(patterns.data()));
}

// The fields of backends.tiled.Buffers.
using Buffers = std::tuple<std::uintptr_t, std::size_t, bool, Mask, Mask, Mask, std::uintptr_t,
                           std::uintptr_t, int>;

inline Operands operands_of(const ValueArray& values, const Buffers& buffers) {
  const auto [state, batch, single, high_bits, part_mask, part_value, costate, cross_matrices,
              replicas] = buffers;
  const ValueRows rows = rows_of(values);
  if (rows.rows != 1 && rows.rows != batch) {
    throw pybind11::value_error("there must be one row of angles, or one for each state");
  }
  return {rows,
          reinterpret_cast<char*>(state),
          reinterpret_cast<char*>(costate),
          reinterpret_cast<double*>(cross_matrices),
          replicas,
          batch,
          single,
          high_bits,
          part_mask,
          part_value};
}

}  // namespace simulator
