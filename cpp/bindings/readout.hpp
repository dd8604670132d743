// The class ReadoutKernels, of which each extension has its own.
#pragma once

#include <mutex>

#include "bindings/arrays.hpp"
#include "readout/pauli_plan.hpp"
#include "readout/readout.hpp"

template <>
struct pybind11::detail::type_caster<simulator::readout::AmplitudeSlice>
    : tuple_as<simulator::readout::AmplitudeSlice, size_t, size_t, std::vector<int>> {};

namespace simulator::readout {

// An array that is converted only where nothing is lost.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

using Slice = const AmplitudeSlice&;

inline Table on_host(const py::array& table) {
  return {reinterpret_cast<std::uintptr_t>(table.data()), true, table.shape(0) == 1};
}

struct ReadoutKernels {
  std::unique_ptr<Readout> readout;
  py::dtype dtype;
  py::function address;  // Of an array on the device.
  std::mutex mutex{};

  Table on_device(py::handle table) const {
    return {address(table).cast<std::uintptr_t>(), false, false};
  }

  // Runs a method alone, with the GIL released. Arrays must have been made or unpacked before.
  void call(auto method, const auto&... arguments) {
    const py::gil_scoped_release released;
    const std::lock_guard guard(mutex);
    (*readout.*method)(arguments...);
  }
};

// Binds a method whose arguments are Python's as they are.
template <class... Parameters>
auto direct(void (Readout::*method)(Parameters...)) {
  return [method](ReadoutKernels& self, Parameters... given) { self.call(method, given...); };
}

inline void bind_copies(py::class_<ReadoutKernels>& kernels) {
  const auto read = [](ReadoutKernels& self, Shard shard, Slice slice,
                       std::optional<py::array> out) {
    const py::array table =
        out ? *out : py::array(self.dtype, {shard.rows, bit(slice.bits.size())});
    self.call(&Readout::read, shard, slice, on_host(table), Form::kNative);
    return table;
  };
  kernels.def("read", read, py::arg(), py::arg(), "out"_a = py::none());
  kernels.def("write", [](ReadoutKernels& self, Shard shard, Slice slice, py::array table) {
    table = py::module_::import("numpy").attr("ascontiguousarray")(table, self.dtype);
    self.call(&Readout::write, shard, slice, on_host(table));
  });
  const auto pack = [](ReadoutKernels& self, Shard shard, Slice slice, py::handle table,
                       const std::string& form) {
    static const std::map<std::string, Form> forms{
        {"native", Form::kNative}, {"wide", Form::kWide}, {"wide_conjugate", Form::kWideConjugate}};
    self.call(&Readout::read, shard, slice, self.on_device(table), forms.at(form));
  };
  kernels.def("pack", pack, py::arg(), py::arg(), py::arg(), "form"_a = "native");
  kernels.def("unpack", [](ReadoutKernels& self, Shard shard, Slice slice, py::handle table) {
    self.call(&Readout::write, shard, slice, self.on_device(table));
  });
  kernels.def("pick", [](ReadoutKernels& self, Shard shard, const Array<Mask>& indices) {
    py::array amplitudes(self.dtype, {shard.rows, std::size_t(indices.size())});
    self.call(&Readout::pick, shard, span_of(indices), amplitudes.mutable_data());
    return amplitudes;
  });
  using Numbers = const simulator::Array<Mask>&;
  kernels.def("copy_rows",
              [](ReadoutKernels& self, Shard source, Shard target, Numbers from, Numbers to) {
                self.call(&Readout::copy_rows, source, target, span_of(from), span_of(to));
              });
  kernels.def("reflect", direct(&Readout::reflect), py::arg(), py::arg(), "offset"_a = 0);
}

inline void bind_sums(py::class_<ReadoutKernels>& kernels) {
  kernels.def("sum_probabilities", [](ReadoutKernels& self, Shard shard, Slice slice) {
    Array<double> sums({shard.rows, bit(slice.bits.size())});
    self.call(&Readout::sum_probabilities, shard, slice, sums.mutable_data());
    return sums;
  });
  const auto overlaps = [](ReadoutKernels& self, Shard bra, Shard ket, Slice slice, Mask flip) {
    ValueArray sums({ket.rows, bit(slice.bits.size())});
    self.call(&Readout::sum_overlaps, bra, ket, flip, slice, sums.mutable_data());
    return sums;
  };
  kernels.def("sum_overlaps", overlaps, py::arg(), py::arg(), py::arg(), "flip"_a = 0);
  kernels.def("inner", [](ReadoutKernels& self, Shard bra, Shard ket) {
    ValueArray sums(ket.rows);
    self.call(&Readout::inner, bra, ket, sums.mutable_data());
    return sums;
  });
  kernels.def("squared_norms", [](ReadoutKernels& self, Shard shard) {
    Array<double> totals(shard.rows);
    self.call(&Readout::squared_norms, shard, totals.mutable_data());
    return totals;
  });
  kernels.def(
      "draw", [](ReadoutKernels& self, Shard shard, const Array<double>& shares,
                 const std::vector<Mask>& columns, std::pair<Mask, Mask> stream, py::object shots) {
        const bool listed = py::isinstance<py::array>(shots);
        const auto rows = listed ? Array<Mask>(shots) : Array<Mask>(0);
        auto outcomes = listed ? Array<Mask>(rows.size())
                               : Array<Mask>({shard.rows, shots.cast<std::size_t>()});
        self.call(&Readout::draw, shard, span_of(shares), columns, stream.first, stream.second,
                  span_of(rows), std::span(outcomes.mutable_data(), outcomes.size()));
        return outcomes;
      });
  kernels.def("sum_paulis", direct(&Readout::sum_paulis));
  kernels.def("sum_energy", [](ReadoutKernels& self, Shard shard, const HamiltonianPlan& plan) {
    Array<double> energies(shard.rows);
    self.call(&Readout::sum_energy, shard, plan, energies.mutable_data());
    return energies;
  });
}

inline void bind_operators(py::class_<ReadoutKernels>& kernels) {
  using Sparse = std::tuple<Mask, Array<std::int64_t>, Array<std::int64_t>, ValueArray>;
  kernels.def("scale", direct(&Readout::scale));
  kernels.def("combine", [](ReadoutKernels& self, Shard source, double a, Shard target, double b) {
    Array<double> norms(target.rows);
    self.call(&Readout::combine, source, a, target, b, norms.mutable_data());
    return norms;
  });
  kernels.def("randomize", direct(&Readout::randomize));
  kernels.def("add_sparse", [](ReadoutKernels& self, Shard source, Shard target,
                               const std::vector<int>& bits, const Sparse& rows) {
    const auto& [first, starts, columns, values] = rows;
    self.call(&Readout::add_sparse, source, target, bits,
              SparseRows{first, span_of(starts), span_of(columns), values.data()});
  });
  kernels.def("plan_paulis", [](const ReadoutKernels& self, const Array<Mask>& x,
                                const Array<Mask>& z, const Array<std::uint8_t>& i_powers,
                                int shard_bits, const std::string& name) {
    static const std::map<std::string, PauliUse> uses{{"values", PauliUse::kValues},
                                                      {"image", PauliUse::kImage},
                                                      {"elements", PauliUse::kElements}};
    const PauliUse use = uses.at(name);
    return plan_paulis(paulis_of(x, z, i_powers), shard_bits, use, self.readout->tile_bits(use),
                       self.readout->pinned_bits());
  });
  kernels.def("apply_paulis", direct(&Readout::apply_paulis));
  kernels.def("rotate", direct(&Readout::rotate));
  kernels.def("rotate_adjoint", [](ReadoutKernels& self, Shard shard, Shard costate,
                                   const PairPass& pass, ValueRows matrices) {
    ValueArray crosses({shard.rows, 4 * pass.entries});
    self.call(&Readout::rotate_adjoint, shard, costate, pass, matrices, crosses.mutable_data());
    return crosses;
  });
}

// A device's `settings` follow the dtype and the function that gives an array's address.
template <class... Settings>
void bind(py::module_& module,
          std::unique_ptr<Readout> (*open)(bool single, Settings... settings)) {
  py::class_<Shard>(module, "Shard", py::module_local()).def_readonly("rows", &Shard::rows);
  py::class_<PauliPass>(module, "PauliPass", py::module_local());
  py::class_<ReadoutKernels> kernels(module, "ReadoutKernels", py::module_local());
  kernels.def(py::init([open](py::dtype dtype, py::function address, Settings... settings) {
    return new ReadoutKernels{open(dtype.itemsize() != sizeof(Wide), settings...), dtype, address};
  }));
  kernels.def("shard", [](const ReadoutKernels& self, py::handle array, Mask high_bits) {
    const auto [rows, size] = array.attr("shape").cast<std::pair<std::size_t, Mask>>();
    return Shard{self.on_device(array).address, rows, highest(size), high_bits};
  });
  bind_copies(kernels);
  bind_sums(kernels);
  bind_operators(kernels);
}

}  // namespace simulator::readout
