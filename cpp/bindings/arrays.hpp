// Python's arrays and tuples as the arguments of the planner and the kernels.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "plan/emit/operands.hpp"
#include "plan/ir/selection.hpp"

namespace simulator {

namespace py = pybind11;
using namespace py::literals;

constexpr py::call_guard<py::gil_scoped_release> without_gil;

template <class T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;
using ValueArray = Array<Complex>;
using RecordArray = Array<std::int64_t>;
using PatternArray = Array<std::int8_t>;

template <class T, int kFlags>
std::span<const T> span_of(const py::array_t<T, kFlags>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

inline std::span<const GateRecord> records_of(const RecordArray& records) {
  return {reinterpret_cast<const GateRecord*>(records.data()), std::size_t(records.shape(0))};
}

// Checks that `sums` has `per_state` numbers, and `out` a row of values, for each state of a batch.
void require_one_batch(ValueRows values, auto sums, std::size_t per_state, BatchRows<Complex> out) {
  if ((values.rows != 1 && values.rows != out.rows) || out.size != values.size ||
      sums.rows != out.rows || sums.size != per_state) {
    throw py::value_error("the values, the sums and `out` are not of one pass and batch");
  }
}

template <class Masks, class Powers>
std::vector<PauliString<>> paulis_of(const Masks& x, const Masks& z, const Powers& powers) {
  if (z.size() != x.size() || powers.size() != x.size()) {
    throw py::value_error("the masks and the powers must be arrays of one length");
  }
  std::vector<PauliString<>> paulis(x.size());
  for (std::size_t i = 0; i < paulis.size(); ++i) {
    paulis[i] = {x.data()[i], z.data()[i], std::uint8_t(powers.data()[i] & 3)};
  }
  return paulis;
}

inline KnownTables known_of(const ValueArray& constants, const PatternArray& patterns) {
  if (constants.size() != patterns.size()) {
    throw py::value_error("the constants and the patterns must be rows of one length");
  }
  const std::size_t size = constants.size();
  return {{constants.data(), size}, {reinterpret_cast<const Entry*>(patterns.data()), size}};
}

inline PatternArray array_of(const Pattern& patterns) {
  return PatternArray(patterns.size(), reinterpret_cast<const std::int8_t*>(patterns.data()));
}

// The fields of backends.base.Buffers.
using Buffers = std::tuple<std::uintptr_t, std::size_t, bool, Mask, Mask, Mask, std::uintptr_t,
                           std::uintptr_t, int>;

inline Operands operands_of(ValueRows values, const Buffers& buffers) {
  const auto [state, batch, single, high_bits, part_mask, part_value, costate, cross_matrices,
              replicas] = buffers;
  if (values.rows != 1 && values.rows != batch) {
    throw py::value_error("there must be one row of angles, or one for each state");
  }
  return {values,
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

namespace pybind11::detail {

// Takes rows as a matrix. One that is only read may be a converted copy, which lasts for the call.
template <class T>
struct type_caster<simulator::BatchRows<T>> {
  PYBIND11_TYPE_CASTER(simulator::BatchRows<T>, const_name("numpy.ndarray"));
  object owner;

  bool load(handle source, bool) {
    using Array = simulator::Array<std::remove_const_t<T>>;
    const Array matrix = Array::ensure(source);
    if (!matrix || matrix.ndim() != 2) return false;
    if (!std::is_const_v<T> && !(Array::check_(source) && matrix.writeable())) return false;
    owner = matrix;
    value = {const_cast<T*>(matrix.data()), size_t(matrix.shape(0)), size_t(matrix.shape(1))};
    return true;
  }
};

// Takes a struct as the tuple of its fields.
template <class T, class... Fields>
struct tuple_as {
  PYBIND11_TYPE_CASTER(T, const_name("tuple"));

  bool load(handle source, bool) {
    const auto make = [](Fields... fields) { return T{std::move(fields)...}; };
    value = std::apply(make, source.cast<std::tuple<Fields...>>());
    return true;
  }
};

template <>
struct type_caster<simulator::Selection>
    : tuple_as<simulator::Selection, size_t, size_t, size_t, size_t> {};

}  // namespace pybind11::detail
