#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "parallel/threads.hpp"
#include "plan/emit/block.hpp"
#include "plan/planner.hpp"

namespace simulator {
namespace {

void bind_model(py::module_& module) {
  py::class_<TileModel>(module, "TileModel")
      .def(py::init<int, int, int, std::array<double, 5>, double, double, double, int, double,
                    double, bool, bool>(),
           py::kw_only(), "tile_bits"_a, "pinned_bits"_a, "max_selectors"_a, "block_cost"_a,
           "phase_cost"_a, "permutation_cost"_a, "overlap"_a, "quick_bits"_a, "pair_cost"_a = 0,
           "ladder_cost"_a = 0, "op_by_op"_a = false, "asynchronous"_a = false)
      .def_static("whole_shard", [](int quick_bits) { return TileModel{.quick_bits = quick_bits}; })
      .def_readonly("asynchronous", &TileModel::asynchronous)
      .def_readonly("tile_bits", &TileModel::tile_bits);
}

py::list gates_of(const Pass& pass) {
  py::list gates;
  for (const Step& step : pass.steps) {
    for (int op : step.ops) {
      const PlacedGate gate = place_gate(pass.circuit->ops[op], pass.position);
      gates.append(py::make_tuple(gate.targets, gate.control_mask, gate.control_value,
                                  gate.diagonal_table, gate.offset));
    }
  }
  return gates;
}

py::list steps_of(const Pass& pass) {
  constexpr const char* kNames[] = {"block", "phase", "permutation", "lookup", "sequence"};
  py::list steps;
  for (const Step& step : pass.steps) {
    steps.append(py::make_tuple(kNames[int(step.kind)], count(step.rows) - step.even));
  }
  return steps;
}

void add_cross_matrices(const Pass& pass, ValueRows values, BatchRows<const double> sums,
                        BatchRows<Complex> out, int threads) {
  // One thread carries this many through their blocks in several times what waking a team takes.
  constexpr std::size_t kParallelMatrices = 32;
  const std::size_t steps = gradient_steps(pass);
  require_one_batch(values, sums, steps * kCrossReals, out);
  for_each_row(out.rows, out.rows * steps >= kParallelMatrices ? threads : 1, [&](std::size_t row) {
    distribute_cross_matrices(pass, values[row], sums[row].data(), out[row].data());
  });
}

void bind_actions(py::module_& module) {
  py::class_<Pass>(module, "Pass")
      .def_readonly("tile", &Pass::tile)
      .def_readonly("live", &Pass::live)
      .def_readonly("cost", &Pass::cost)
      .def_readonly("progress", &Pass::progress)
      .def_property_readonly("gates", gates_of)
      .def_property_readonly("steps", steps_of)
      .def_property_readonly("gradient_steps", gradient_steps)
      .def("add_cross_matrices", add_cross_matrices, "values"_a, "cross_matrices"_a, "out"_a,
           "threads"_a, without_gil);
  py::class_<Exchange>(module, "Exchange").def_readonly("swaps", &Exchange::swaps);
  py::class_<Split>(module, "Split")
      .def_readonly("swaps", &Split::swaps)
      .def_readonly("dead", &Split::dead);
  py::class_<Fill>(module, "Fill").def_readonly("dead", &Fill::dead);
  py::class_<PlacedGate>(module, "WideGate")
      .def_readonly("targets", &PlacedGate::targets)
      .def_readonly("control_mask", &PlacedGate::control_mask)
      .def_readonly("control_value", &PlacedGate::control_value)
      .def_readonly("offset", &PlacedGate::offset);
  module.attr("CROSS_REALS") = kCrossReals;
}

std::unique_ptr<Planner> make_planner(const RecordArray& records, const Array<int>& operands,
                                      const ValueArray& constants, const PatternArray& patterns,
                                      const TileModel& model, std::vector<int> positions,
                                      int local_bits, int near_bits, bool blank, bool adjoint,
                                      bool spilled, std::pair<double, double> allowance) {
  if (positions.size() > kMaxWires) throw py::value_error("too many qubits to plan for");
  const StateShape shape{std::move(positions), local_bits, near_bits, blank, adjoint, spilled};
  return std::make_unique<Planner>(records_of(records), span_of(operands),
                                   known_of(constants, patterns), shape, model,
                                   Allowance{allowance.first, allowance.second});
}

// Patterns that hold for each gate, constant or not, and for the identity in its place.
PatternArray skippable_patterns(const RecordArray& records, const ValueArray& constants,
                                const PatternArray& patterns) {
  const KnownTables known = known_of(constants, patterns);
  Pattern all(known.patterns.size());
  for (const GateRecord& record : records_of(records)) {
    Pattern own = record.pattern(known);
    admit_identity(own, record.targets, record.is_diagonal());
    std::ranges::copy(own, all.begin() + record.offset);
  }
  return array_of(all);
}

}  // namespace

void bind_core_plan(py::module_& module) {
  bind_model(module);
  bind_actions(module);
  bind_core_pairs(module);
  py::class_<Planner>(module, "Planner")
      .def(py::init(&make_planner), "records"_a, "operands"_a, "constants"_a, "patterns"_a,
           "model"_a, py::kw_only(), "positions"_a, "local_bits"_a, "near_bits"_a, "blank"_a,
           "adjoint"_a, "spilled"_a = false, "allowance"_a = std::pair(Allowance{}.cost, 0.0))
      .def_property_readonly("gates", &Planner::gates)
      .def("next", &Planner::next, without_gil)
      .def("exit_positions", &Planner::exit_positions);
  module.def("skippable_patterns", skippable_patterns);
  module.attr("MAX_QUBITS") = kMaxWires;
}

}  // namespace simulator
