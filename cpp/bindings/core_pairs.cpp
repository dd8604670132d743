#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "parallel/threads.hpp"
#include "plan/rotations/hamiltonian.hpp"
#include "plan/rotations/rotation_pass.hpp"

namespace simulator {
namespace {

ValueArray matrices(const RotationPass& pass, ValueRows values, int threads) {
  ValueArray table({values.rows, 4 * pass.pairs.entries});
  auto* first = reinterpret_cast<PairMatrix*>(table.mutable_data());
  {
    const py::gil_scoped_release released;
    for_each_row(values.rows, threads, [&](std::size_t row) {
      pass.write_matrices(values[row], first + row * pass.pairs.entries);
    });
  }
  return table;
}

void distribute(const RotationPass& pass, ValueRows values, ValueRows sums, BatchRows<Complex> out,
                int threads) {
  require_one_batch(values, sums, 4 * pass.pairs.entries, out);
  for_each_row(out.rows, threads, [&](std::size_t row) {
    const auto* crosses = reinterpret_cast<const PairMatrix*>(sums[row].data());
    pass.distribute_cross_matrices(values[row], crosses, out[row].data());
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
      .def("add_cross_matrices", distribute, "values"_a, "sums"_a, "out"_a, "threads"_a,
           without_gil);
  py::class_<HamiltonianPlan>(module, "HamiltonianPlan")
      .def(
          py::init([](const Array<Mask>& x, const Array<Mask>& z, const Array<std::uint8_t>& powers,
                      const Array<double>& coefficients, int shard_bits, int pinned_bits) {
            const auto words = paulis_of(x, z, powers);
            if (coefficients.size() != x.size())
              throw py::value_error("each word needs one coefficient");
            const auto weights = span_of(coefficients);
            const py::gil_scoped_release released;
            return HamiltonianPlan{plan_hamiltonian(words, weights, shard_bits, pinned_bits)};
          }))
      .def("__len__", [](const HamiltonianPlan& plan) { return plan.passes.size(); });
  module.attr("PAIR_TILE_BITS") = kPairTileBits;
}

}  // namespace simulator
