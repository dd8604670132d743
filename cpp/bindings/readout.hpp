// The `readout` submodule, which is the same in both extensions but for its `open`.
#pragma once

#include <pybind11/complex.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "readout/pauli_plan.hpp"
#include "readout/readout.hpp"

namespace simulator::readout {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

template <class T>
std::span<const T> span_of(const Array<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
Array<T> new_rows(Shard shard, std::size_t columns) {
  return Array<T>({shard.rows, columns});
}

// Runs a call with the GIL released and the readout locked. Arrays must have been made or unpacked
// before.
template <class... Parameters, class... Arguments>
void locked(Readout& self, void (Readout::*method)(Parameters...), Arguments&&... arguments) {
  py::gil_scoped_release released;
  const auto lock = self.lock();
  (self.*method)(std::forward<Arguments>(arguments)...);
}

// Wraps a method that takes no arrays in `locked`.
template <class... Parameters>
auto locked(void (Readout::*method)(Parameters...)) {
  return [method](Readout& self, Parameters... arguments) { locked(self, method, arguments...); };
}

inline void bind_descriptions(py::module_& module) {
  py::class_<Shard>(module, "Shard", py::module_local())
      .def(py::init<std::uintptr_t, std::size_t, int, Mask>())
      .def_readonly("rows", &Shard::rows);
  py::class_<AmplitudeSlice>(module, "AmplitudeSlice", py::module_local())
      .def(py::init<Mask, Mask, std::vector<int>>());
  py::class_<Table>(module, "Table", py::module_local())
      .def(py::init<std::uintptr_t, bool, bool>());
  py::enum_<Form>(module, "Form", py::module_local())
      .value("native", Form::kNative)
      .value("wide", Form::kWide)
      .value("wide_conjugate", Form::kWideConjugate);
  py::class_<PauliPass>(module, "PauliPass", py::module_local());
  module.def("map_bits", [](const Array<Mask>& masks, const std::vector<Mask>& columns) {
    Array<Mask> images(masks.size());
    std::ranges::transform(span_of(masks), images.mutable_data(), XorMap(columns));
    return images;
  });
}

inline void bind_sums(py::class_<Readout>& readout) {
  readout
      .def("sum_probabilities",
           [](Readout& self, Shard shard, const AmplitudeSlice& slice) {
             auto sums = new_rows<double>(shard, std::size_t{1} << slice.bits.size());
             locked(self, &Readout::sum_probabilities, shard, slice, sums.mutable_data());
             return sums;
           })
      .def("sum_overlaps",
           [](Readout& self, Shard bra, Shard ket, Mask flip, const AmplitudeSlice& slice) {
             auto sums = new_rows<std::complex<double>>(ket, std::size_t{1} << slice.bits.size());
             locked(self, &Readout::sum_overlaps, bra, ket, flip, slice,
                    reinterpret_cast<double*>(sums.mutable_data()));
             return sums;
           })
      .def("squared_norms",
           [](Readout& self, Shard shard) {
             Array<double> totals(shard.rows);
             locked(self, &Readout::squared_norms, shard, totals.mutable_data());
             return totals;
           })
      .def("draw", [](Readout& self, Shard shard, const Array<double>& shares,
                      const std::vector<Mask>& columns, Mask seed, Mask first,
                      const Array<Mask>& rows, std::size_t shots) {
        Array<Mask> outcomes(shots);
        locked(self, &Readout::draw, shard, span_of(shares), columns, seed, first, span_of(rows),
               std::span(outcomes.mutable_data(), shots));
        return outcomes;
      });
}

inline void bind_operators(py::class_<Readout>& readout) {
  readout.def("scale", locked(&Readout::scale))
      .def("add_sparse",
           [](Readout& self, Shard source, Shard target, const std::vector<int>& bits, Mask first,
              const Array<std::int64_t>& starts, const Array<std::int64_t>& columns,
              const Array<std::complex<double>>& values) {
             locked(self, &Readout::add_sparse, source, target, bits,
                    SparseRows{first, span_of(starts), span_of(columns),
                               reinterpret_cast<const double*>(values.data())});
           })
      .def("plan_paulis",
           [](const Readout& self, const Array<Mask>& x, const Array<Mask>& z,
              const Array<std::uint8_t>& i_powers, int shard_bits, bool measuring) {
             return plan_paulis(paulis_of(x, z, i_powers), shard_bits, measuring, self.tile_bits(),
                                self.pinned_bits());
           })
      .def(
          "sum_paulis",
          [](Readout& self, Shard shard, const PauliPass& pass, Array<double> values) {
            locked(self, &Readout::sum_paulis, shard, pass, values.mutable_data(), values.shape(1));
          },
          py::arg(), py::arg(), py::arg().noconvert())
      .def("apply_paulis", [](Readout& self, Shard source, Shard target, const PauliPass& pass,
                              const Array<double>& weights, bool accumulate) {
        locked(self, &Readout::apply_paulis, source, target, pass, span_of(weights),
               weights.shape(1), accumulate);
      });
}

inline void bind_pairs(py::class_<Readout>& readout) {
  readout
      .def("rotate", [](Readout& self, Shard shard, const PairPass& pass,
                        Table matrices) { locked(self, &Readout::rotate, shard, pass, matrices); })
      .def("rotate_adjoint",
           [](Readout& self, Shard shard, Shard costate, const PairPass& pass, Table matrices) {
             auto crosses = new_rows<std::complex<double>>(shard, 4 * pass.entries);
             locked(self, &Readout::rotate_adjoint, shard, costate, pass, matrices,
                    reinterpret_cast<double*>(crosses.mutable_data()));
             return crosses;
           })
      .def("sum_energy", [](Readout& self, Shard shard, const HamiltonianPlan& plan) {
        Array<double> energies(shard.rows);
        locked(self, &Readout::sum_energy, shard, plan, energies.mutable_data());
        return energies;
      });
}

inline py::module_ bind(py::module_& extension) {
  py::module_ module = extension.def_submodule("readout");
  bind_descriptions(module);
  py::class_<Readout> readout(module, "Readout", py::module_local());
  readout.def("read", locked(&Readout::read))
      .def("write", locked(&Readout::write))
      .def("reflect", locked(&Readout::reflect))
      .def("copy_rows",
           [](Readout& self, Shard source, Shard target, const Array<Mask>& from,
              const Array<Mask>& to) {
             locked(self, &Readout::copy_rows, source, target, span_of(from), span_of(to));
           })
      .def("pick", [](Readout& self, Shard shard, const Array<Mask>& indices, Table amplitudes) {
        locked(self, &Readout::pick, shard, span_of(indices), amplitudes);
      });
  bind_sums(readout);
  bind_operators(readout);
  bind_pairs(readout);
  return module;
}

}  // namespace simulator::readout
