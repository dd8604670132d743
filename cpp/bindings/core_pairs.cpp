#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "bindings/paulis.hpp"
#include "parallel/threads.hpp"
#include "plan/rotations/hamiltonian.hpp"
#include "plan/rotations/rotation_pass.hpp"

namespace simulator {
namespace {

namespace py = pybind11;
using namespace pybind11::literals;

ValueArray matrices(const RotationPass& pass, const ValueArray& values, int threads) {
  const ValueRows rows = rows_of(values);
  ValueArray table({rows.rows, 4 * pass.pairs.entries});
  auto* first = reinterpret_cast<PairMatrix*>(table.mutable_data());
  {
    const py::gil_scoped_release released;
    for_each_row(rows.rows, threads, [&](std::size_t row) {
      pass.write_matrices(rows[row], first + row * pass.pairs.entries);
    });
  }
  return table;
}

void distribute(const RotationPass& pass, const ValueArray& values, const ValueArray& sums,
                py::array_t<Complex, py::array::c_style> out, int threads) {
  const ValueRows rows = rows_of(values);
  const std::size_t batch = out.shape(0), entries = pass.pairs.entries;
  require_one_batch(rows, sums, 4 * entries, out);
  const auto* first = reinterpret_cast<const PairMatrix*>(sums.data());
  Complex* shares = out.mutable_data();
  const py::gil_scoped_release released;
  for_each_row(batch, threads, [&](std::size_t row) {
    pass.distribute_cross_matrices(rows[row], first + row * entries, shares + row * rows.size);
  });
}

}  // namespace

void bind_core_pairs(py::module_& module) {
  py::class_<PairPass>(module, "PairPass").def_readonly("entries", &PairPass::entries);
  py::class_<RotationPass>(module, "RotationPass")
      .def_readonly("pairs", &RotationPass::pairs)
      .def_readonly("cost", &RotationPass::cost)
      .def_readonly("progress", &RotationPass::progress)
      .def_property_readonly("steps", [](const RotationPass& pass) { return pass.steps.size(); })
      .def("matrices", matrices, "values"_a, "threads"_a)
      .def("add_cross_matrices", distribute, "values"_a, "sums"_a, "out"_a.noconvert(),
           "threads"_a);
  py::class_<HamiltonianPlan>(module, "HamiltonianPlan")
      .def(
          py::init([](const Array<Mask>& x, const Array<Mask>& z, const Array<std::uint8_t>& powers,
                      const Array<double>& coefficients, int shard_bits, int pinned_bits) {
            const auto words = paulis_of(x, z, powers);
            if (coefficients.size() != x.size())
              throw py::value_error("each word needs one coefficient");
            const std::span weights(coefficients.data(), words.size());
            const py::gil_scoped_release released;
            return HamiltonianPlan{plan_hamiltonian(words, weights, shard_bits, pinned_bits)};
          }))
      .def("__len__", [](const HamiltonianPlan& plan) { return plan.passes.size(); });
  module.attr("PAIR_TILE_BITS") = kPairTileBits;
}

}  // namespace simulator
