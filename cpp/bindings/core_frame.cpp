// Circuits for Clifford frames, and their plans.
#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "frame/parities.hpp"
#include "frame/passes.hpp"
#include "frame/propagation.hpp"

namespace pybind11::detail {

template <>
struct type_caster<simulator::Letter> : tuple_as<simulator::Letter, int, bool, bool> {};

template <>
struct type_caster<simulator::frame::GateRun>
    : tuple_as<simulator::frame::GateRun, std::vector<int>, std::vector<int>, std::vector<double>,
               std::vector<int>> {};

}  // namespace pybind11::detail

namespace simulator::frame {
namespace {

// By Operation::Kind.
constexpr const char* kKindNames[] = {"h",     "cx",        "turn",        "rotation",
                                      "noise", "feedback",  "measurement", "product",
                                      "check", "observable"};

using ListedStep = std::tuple<std::string, Mask, Mask, double, int>;

int add_recipe(Circuit& circuit, int operands, int parameters,
               const std::vector<ListedStep>& steps) {
  Recipe recipe{operands, parameters, {}};
  for (const auto& [name, x, z, angle, parameter] : steps) {
    if (name != "h" && name != "cx" && name != "rotation") throw py::value_error("no such step");
    const auto kind = Operation::Kind(std::ranges::find(kKindNames, name) - kKindNames);
    recipe.steps.push_back({kind, x, z, angle, parameter});
  }
  return circuit.add_recipe(std::move(recipe));
}

void bind_circuit(py::module_& module) {
  using Letters = const std::vector<Letter>&;
  py::class_<Circuit>(module, "FrameCircuit")
      .def(py::init<>())
      .def_readwrite("outputs", &Circuit::outputs)
      .def("add_recipe", &add_recipe)
      .def("add_channel",
           [](Circuit& self, int qubits, double chance, std::vector<Mask> words,
              std::vector<double> chances) {
             return self.add_channel({qubits, chance, std::move(words), std::move(chances)});
           })
      .def("add_gates", &Circuit::add_gates)
      .def("add_conditional", &Circuit::add_conditional)
      .def("add_feedback", [](Circuit& self, Letters word,
                              const Parity& condition) { self.add_feedback(word, condition); })
      .def("add_measurement", &Circuit::add_measurement)
      .def("add_product", &Circuit::add_product)
      .def("add_check", &Circuit::add_check)
      .def("add_observable", [](Circuit& self, Letters word) { self.add_observable(word); })
      .def("simplify", &Circuit::simplify, without_gil)
      .def_property_readonly("operations",
                             [](const Circuit& self) { return self.operations.size(); })
      .def_property_readonly("rotations",
                             [](const Circuit& self) {
                               return std::ranges::count(self.operations, Operation::kRotation,
                                                         &Operation::kind);
                             })
      .def_readonly("variables", &Circuit::variables)
      .def(
          "propagate",
          [](const Circuit& self, double most_work, double most_bytes) {
            const auto found = propagate(self, most_work, most_bytes);
            return found ? std::optional(std::tuple(found->values, found->most_terms, found->work))
                         : std::nullopt;
          },
          without_gil);
}

py::list steps_of(const Plan& plan) {
  py::list steps;
  for (const Step& step : plan.steps) {
    py::list effect;
    for (const WordAt& own : step.effect.in(plan.effect_words.data()))
      effect.append(py::make_tuple(own.word, own.bits));
    steps.append(py::make_tuple(kKindNames[step.kind], step.x, step.z, step.slot, step.bit,
                                step.number, step.angle, effect));
  }
  return steps;
}

// Whether no rotation comes after a measurement that reads amplitudes.
bool measures_last(const Plan& plan) {
  const auto first = std::ranges::find(plan.steps, Operation::kMeasurement, &Step::kind);
  return std::ranges::find(first, plan.steps.end(), Operation::kRotation, &Step::kind) ==
         plan.steps.end();
}

// About how many gates on a dense state its measurements and observables are worth.
int readout_gates(const Plan& plan) {
  int gates = 0;
  for (const Step& step : plan.steps) {
    gates += step.kind == Operation::kMeasurement ? count(step.x) + count(step.z)
                                                  : step.kind == Operation::kObservable;
  }
  return gates;
}

void bind_plans(py::module_& module) {
  py::class_<Reduction>(module, "FrameReduction")
      .def(py::init([](const Circuit& circuit) {
        const py::gil_scoped_release released;
        return std::make_unique<Reduction>(circuit);
      }))
      .def("narrowest_plan", &narrowest_plan, without_gil)
      .def("plan_in_order", &plan_in_order, without_gil);
  py::class_<Plan, std::shared_ptr<Plan>>(module, "FramePlan")
      .def_readonly("qubits", &Plan::qubits)
      .def_readonly("cost", &Plan::cost)
      .def_readonly("output_words", &Plan::output_words)
      .def_readonly("rotation_errors", &Plan::rotation_errors)
      .def_readonly("rotation_coins", &Plan::rotation_coins)
      .def_property_readonly("readout_gates", &readout_gates)
      .def_property_readonly("measures_last", &measures_last)
      .def_property_readonly("draws",
                             [](const Plan& self) {
                               return self.coins.size() / 2.0 +
                                      (self.hazards.empty() ? 0 : self.hazards.back());
                             })
      .def_property_readonly("nbytes",
                             [](const Plan& self) {
                               return sizeof(WordAt) *
                                          (self.effect_words.size() + self.errors.size()) +
                                      (sizeof(Step) + sizeof(TileOp)) * self.steps.size();
                             })
      .def("__len__", [](const Plan& self) { return self.steps.size(); })
      .def("steps", &steps_of);
  py::class_<Passes>(module, "FramePasses")
      .def(py::init<std::shared_ptr<Plan>, int, int, bool>(), "plan"_a, "tile_bits"_a = 0,
           "pinned_bits"_a = 0, "leaves_state"_a = false)
      .def_readonly("row_words", &Passes::row_words)
      .def_readonly("rejected_word", &Passes::rejected_word)
      .def_readonly("needs_state", &Passes::needs_state)
      .def_readonly("swept", &Passes::swept)
      .def_readonly("transferred", &Passes::transferred)
      .def_property_readonly("ops", [](const Passes& self) { return self.ops.size(); })
      .def_property_readonly("count", [](const Passes& self) { return self.passes.size(); });
}

// Gives packed rows, or with `Out` bool a byte for each parity.
template <class Out>
Array<Out> parities(const Array<Mask>& words, const RecordArray& ends, const RecordArray& places,
                    const RecordArray& constants) {
  constexpr std::size_t kWordsPerPart = 1 << 16;
  const std::size_t rows = words.shape(0), width = words.shape(1), bits = constants.size();
  const auto is_outside = [&](std::size_t place) { return place >= 64 * width + bits; };
  if (std::ranges::any_of(span_of(places), is_outside)) throw py::value_error("no such bit");
  const std::size_t packed = std::max<std::size_t>(1, words_for(bits));
  const std::size_t part_rows = 64 * (1 + kWordsPerPart / 64 / (width + packed));
  Array<Out> found({rows, std::is_same_v<Out, bool> ? bits : packed});
  const Parities all{span_of(ends), span_of(places), span_of(constants)};
  const Mask* const in = words.data();
  Out* const out = found.mutable_data();
  const auto compute = [&](std::size_t part) {
    const std::size_t first = part * part_rows, size = std::min(part_rows, rows - first);
    if constexpr (std::is_same_v<Out, bool>) {
      all.unpack(in + first * width, width, out + first * bits, size);
    } else {
      all.compute(in + first * width, width, out + first * packed, packed, size);
    }
  };
  {
    const py::gil_scoped_release released;
    for_each_row((rows + part_rows - 1) / part_rows, 0, compute);
  }
  return found;
}

}  // namespace
}  // namespace simulator::frame

void simulator::bind_core_frame(py::module_& module) {
  frame::bind_circuit(module);
  frame::bind_plans(module);
  module.def("parities", &frame::parities<Mask>);
  module.def("unpacked_parities", &frame::parities<bool>);
}
