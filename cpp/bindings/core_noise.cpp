#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "noise/frames.hpp"

namespace simulator::noise {
namespace {

// Filling this many entries takes about as long as waking a team of threads.
constexpr std::size_t kParallelEntries = 1 << 15;

// A channel's tables, (operators, entries), its words, and whether the tables are diagonals.
using Channel = std::tuple<ValueArray, std::vector<Mask>, bool>;

std::unique_ptr<FramedGates> make_framed(const RecordArray& records, const Array<int>& operands,
                                         const ValueArray& constants, const PatternArray& patterns,
                                         const std::vector<Channel>& channels, bool keeps_frame) {
  const auto wires = span_of(operands);
  if (std::ranges::any_of(wires, [](int wire) { return wire < 0 || wire >= kMaxWires; })) {
    throw py::value_error("too many qubits to plan for");
  }
  std::vector<Operators> operators;
  for (const auto& [tables, words, diagonal] : channels) {
    operators.push_back({{tables.data(), tables.data() + tables.size()}, words, diagonal});
  }
  return std::make_unique<FramedGates>(records_of(records), wires, known_of(constants, patterns),
                                       std::move(operators), keeps_frame);
}

py::tuple fill(const FramedGates& gates, ValueRows given, BatchRows<const std::int32_t> sites,
               BatchRows<const Mask> choices, int threads) {
  const std::size_t rows = sites.rows, size = gates.constants.size();
  ValueArray values({rows, size});
  Array<Mask> flips(rows);
  Complex* const entries = values.mutable_data();
  Mask* const frames = flips.mutable_data();
  {
    const py::gil_scoped_release released;
    const std::vector<Complex> usual = gates.usual_values(given[0]);
    for_each_row(rows, rows * size >= kParallelEntries ? threads : 1, [&](std::size_t row) {
      frames[row] = gates.fill(usual, {sites[row], choices[row]}, entries + row * size);
    });
  }
  return py::make_tuple(values, flips);
}

py::tuple arrays_of(const FramedGates& gates) {
  const auto* records = reinterpret_cast<const std::int64_t*>(gates.records.data());
  return py::make_tuple(RecordArray({gates.records.size(), std::size_t{5}}, records),
                        Array<int>(gates.operands.size(), gates.operands.data()),
                        ValueArray(gates.constants.size(), gates.constants.data()),
                        array_of(gates.patterns));
}

}  // namespace
}  // namespace simulator::noise

void simulator::bind_core_noise(pybind11::module_& module) {
  pybind11::class_<noise::FramedGates>(module, "FramedGates")
      .def(pybind11::init(&noise::make_framed))
      .def("layout", noise::arrays_of)
      .def("fill", noise::fill);
}
