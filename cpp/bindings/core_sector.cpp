#include "bindings/modules.hpp"
#include "bindings/sector.hpp"
#include "sector/plan.hpp"
#include "sector/simplify.hpp"

template <>
struct pybind11::detail::type_caster<simulator::sector::Shape>
    : tuple_as<simulator::sector::Shape, int, int, int, int, int> {};
template <>
struct pybind11::detail::type_caster<simulator::sector::Model>
    : tuple_as<simulator::sector::Model, int, int, double, double, double> {};

namespace simulator {
namespace sector {
namespace {

// The inverse of `items_of`.
template <class Item>
Listed listed_of(const std::vector<Item>& items) {
  constexpr std::size_t kMasks = 4 * sizeof(Mask), kNumbers = sizeof(Item) - kMasks;
  Listed listed{Array<Mask>({items.size(), std::size_t{4}}),
                ValueArray({items.size(), kNumbers / sizeof(Complex)})};
  for (std::size_t i = 0; i < items.size(); ++i) {
    const char* const item = reinterpret_cast<const char*>(&items[i]);
    std::memcpy(listed.first.mutable_data() + 4 * i, item, kMasks);
    std::memcpy(static_cast<void*>(listed.second.mutable_data() + kNumbers / sizeof(Complex) * i),
                item + kMasks, kNumbers);
  }
  return listed;
}

void bind_space(py::module_& module) {
  py::class_<Dealing>(module, "Dealing")
      .def(py::init(&Dealing::of))
      .def_readonly("wires", &Dealing::wires)
      .def_readonly("working_ranks", &Dealing::working_ranks)
      .def_readonly("largest_shard", &Dealing::largest_shard);
  const auto blocks = [](const Space& space) {
    py::list list;
    for (const Block& block : space.blocks) {
      list.append(py::make_tuple(block.offset, Array<String>(block.height, block.rows),
                                 Array<String>(block.width, block.columns)));
    }
    return list;
  };
  const auto locate = [](const Space& space, const Array<String>& rows) {
    Array<std::int64_t> found({py::ssize_t{3}, rows.size()});
    Locator locator = space.locator();
    for (py::ssize_t i = 0; i < rows.size(); ++i) {
      const RowClass own = locator.class_of(rows.data()[i]);
      found.mutable_data(0)[i] = locator.rank = own.owner;
      found.mutable_data(1)[i] = locator(rows.data()[i]), found.mutable_data(2)[i] = own.width;
    }
    return found;
  };
  py::class_<Space, std::shared_ptr<Space>>(module, "Space")
      .def(py::init<const Shape&, const Dealing&, int>())
      .def("blocks", blocks)
      .def("locate", locate);
}

void bind_planning(py::module_& module) {
  module.def("simplify_sector_ops", [](const Listed& ops, const std::vector<Mask>& sets) {
    return listed_of(simplified(items_of<Op>(ops), sets));
  });
  module.def("plan_sector", [](const Listed& ops, const Shape& shape, int dealt_wires,
                               bool is_blank, bool is_adjoint, const Model& model) {
    constexpr const char* kNames[] = {"start", "window", "diagonal", "direct", "exchange"};
    py::list list;
    for (const Action& action :
         plan(items_of<Op>(ops), {shape, dealt_wires, is_blank, is_adjoint}, model)) {
      list.append(py::make_tuple(kNames[int(action.kind)], action.wires,
                                 Array<int>(action.ops.size(), action.ops.data()), action.cost));
    }
    return list;
  });
  module.def("sector_terms", [](const Array<Mask>& x, const Array<Mask>& z,
                                const Array<std::uint8_t>& powers, const ValueArray& weights) {
    if (weights.size() != x.size()) throw py::value_error("each word needs one weight");
    return listed_of(terms_of(paulis_of(x, z, powers), span_of(weights)));
  });
}

}  // namespace
}  // namespace sector

void bind_core_sector(py::module_& module) {
  sector::bind_space(module);
  sector::bind_planning(module);
}

}  // namespace simulator
