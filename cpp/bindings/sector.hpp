// The class SectorKernels, of which each extension has its own.
#pragma once

#include <mutex>

#include "bindings/arrays.hpp"
#include "sector/kernels.hpp"

template <>
struct pybind11::detail::type_caster<simulator::sector::Shard>
    : tuple_as<simulator::sector::Shard, size_t, std::shared_ptr<simulator::sector::Space>, int> {};

namespace simulator::sector {

// Ops or terms as Python has them: their masks, and their matrices or weights.
using Listed = std::pair<Array<Mask>, ValueArray>;

// Makes an op or a term of each row. Both are four masks, followed by their numbers.
template <class Item>
std::vector<Item> items_of(const Listed& listed) {
  constexpr std::size_t kMasks = 4 * sizeof(Mask), kNumbers = sizeof(Item) - kMasks;
  std::vector<Item> items(listed.first.size() / 4);
  if (std::size_t(listed.second.nbytes()) != kNumbers * items.size()) {
    throw py::value_error("the masks and the numbers are not of one list");
  }
  for (std::size_t i = 0; i < items.size(); ++i) {
    char* const item = reinterpret_cast<char*>(&items[i]);
    std::memcpy(item, listed.first.data() + 4 * i, kMasks);
    std::memcpy(item + kMasks, listed.second.data() + kNumbers / sizeof(Complex) * i, kNumbers);
  }
  return items;
}

struct BoundKernels {
  std::unique_ptr<Kernels> kernels;
  std::mutex mutex{};

  // Runs a method alone, with the GIL released.
  auto call(auto method, const auto&... arguments) {
    const py::gil_scoped_release released;
    const std::lock_guard guard(mutex);
    return (*kernels.*method)(arguments...);
  }
};

inline void bind_gates(py::class_<BoundKernels>& kernels) {
  kernels.def("start", [](BoundKernels& self, Shard shard, Mask code, const Listed& ops) {
    self.call(&Kernels::start, shard, code, items_of<Op>(ops));
  });
  kernels.def("apply_phases", [](BoundKernels& self, Shard shard, const Listed& ops) {
    self.call(&Kernels::apply_phases, shard, items_of<Op>(ops));
  });
  kernels.def("apply", [](BoundKernels& self, Shard shard, Mask window, const Listed& ops) {
    self.call(&Kernels::apply, shard, 0, window, items_of<Op>(ops), nullptr);
  });
  kernels.def("apply_adjoint", [](BoundKernels& self, Shard shard, std::uintptr_t costate,
                                  Mask window, const Listed& listed) {
    const std::vector<Op> ops = items_of<Op>(listed);
    ValueArray crosses({ops.size(), std::size_t{4}});
    std::fill_n(crosses.mutable_data(), crosses.size(), 0);
    self.call(&Kernels::apply, shard, costate, window, ops, crosses.mutable_data());
    return crosses;
  });
}

inline void bind_readout(py::class_<BoundKernels>& kernels) {
  using Masks = const Array<Mask>&;
  using Numbers = const Array<std::uint32_t>&;
  kernels.def("add_image",
              [](BoundKernels& self, Shard source, Shard target, const Listed& terms, bool keep) {
                self.call(&Kernels::add_image, source, target, items_of<Term>(terms), keep);
              });
  kernels.def("matrix_element", [](BoundKernels& self, Shard bra, const Listed& terms, Shard ket) {
    return self.call(&Kernels::matrix_element, bra, items_of<Term>(terms), ket);
  });
  kernels.def("add_scaled", [](BoundKernels& self, Shard source, Shard target, Masks row_keys,
                               Masks column_keys, const Array<double>& entries) {
    self.call(&Kernels::add_scaled, source, target, span_of(row_keys), span_of(column_keys),
              span_of(entries));
  });
  kernels.def("sum_probabilities",
              [](BoundKernels& self, Shard shard, int block, std::uint32_t first,
                 std::uint32_t rows, Numbers columns, Numbers starts) {
                Array<double> sums({py::ssize_t{rows}, starts.size() - 1});
                self.call(&Kernels::sum_probabilities, shard, block, first, rows, span_of(columns),
                          span_of(starts), sums.mutable_data());
                return sums;
              });
  kernels.def("gather", [](BoundKernels& self, Shard source, Masks rows, Masks columns,
                           std::uintptr_t matrix) {
    self.call(&Kernels::gather, source, span_of(rows), span_of(columns), matrix);
  });
  kernels.def("copy_runs", [](BoundKernels& self, std::uintptr_t own, std::uintptr_t other,
                              const Array<std::int64_t>& runs, const std::string& name) {
    static const std::map<std::string, Copy> directions{
        {"out", Copy::kOut}, {"in", Copy::kIn}, {"swap", Copy::kSwap}};
    const std::span listed(reinterpret_cast<const Run*>(runs.data()), runs.size() / 3);
    self.call(&Kernels::copy_runs, own, other, listed, directions.at(name));
  });
}

template <class... Settings>
void bind(py::module_& module,
          std::unique_ptr<Kernels> (*open)(bool single, Settings... settings)) {
  py::class_<BoundKernels> kernels(module, "SectorKernels", py::module_local());
  kernels.def(py::init([open](bool single, Settings... settings) {
    return new BoundKernels{open(single, settings...)};
  }));
  bind_gates(kernels);
  bind_readout(kernels);
}

}  // namespace simulator::sector
