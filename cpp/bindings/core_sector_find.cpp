#include "bindings/arrays.hpp"
#include "bindings/modules.hpp"
#include "sector/find/find.hpp"

namespace simulator::sector::find {
namespace {

SectorOps find_in_arrays(const RecordArray& records, const Array<int>& operands,
                         const ValueArray& values, const Array<std::int64_t>& derivative_gates,
                         const ValueArray& derivative_values, bool start) {
  if (records.ndim() != 2 || records.shape(1) != 5 || values.ndim() != 1) {
    throw py::value_error("there must be a record of five numbers a gate, and one row of values");
  }
  const GateList gates{records_of(records), span_of(operands), span_of(values)};
  const Derivatives derivatives{span_of(derivative_gates), span_of(derivative_values)};
  const py::gil_scoped_release released;
  return find_ops(gates, derivatives, start);
}

// Makes a property that has a row for each item of a list.
template <class Item, class RowOf>
auto rows_of(std::vector<Item> SectorOps::* list, RowOf row_of) {
  return [=](const SectorOps& found) {
    using Row = std::remove_cvref_t<std::invoke_result_t<RowOf, const Item&>>;
    Array<typename Row::value_type> rows({(found.*list).size(), std::tuple_size_v<Row>});
    auto* next = rows.mutable_data();
    for (const Item& item : found.*list) next = std::ranges::copy(Row(row_of(item)), next).out;
    return rows;
  };
}

}  // namespace
}  // namespace simulator::sector::find

void simulator::bind_core_sector_find(pybind11::module_& module) {
  using namespace sector::find;
  const auto masks = [](const sector::Op& op) {
    return std::array{op.flip, op.mask, op.value, op.sign};
  };
  const auto places = [](const Generator& own) { return std::array{own.op, own.derivative}; };
  const auto matrix = [](const auto& item) { return item.matrix; };
  py::class_<SectorOps>(module, "SectorOps")
      .def_readonly("obstacle", &SectorOps::obstacle)
      .def_readonly("ones", &SectorOps::ones)
      .def_readonly("phase", &SectorOps::phase)
      .def_readonly("qubits", &SectorOps::qubits)
      .def_readonly("leak", &SectorOps::leak)
      .def_property_readonly("masks", rows_of(&SectorOps::ops, masks))
      .def_property_readonly("matrices", rows_of(&SectorOps::ops, matrix))
      .def_property_readonly("generator_places", rows_of(&SectorOps::generators, places))
      .def_property_readonly("generators", rows_of(&SectorOps::generators, matrix));
  module.def("find_sector_ops", find_in_arrays, "records"_a, "operands"_a, "values"_a,
             "derivative_gates"_a, "derivative_values"_a, "start"_a);
}
