// Lets Python pass a Selection as the tuple (address, mask, value, first).
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <array>

#include "plan/ir/selection.hpp"

template <>
struct pybind11::detail::type_caster<simulator::Selection> {
  PYBIND11_TYPE_CASTER(simulator::Selection, const_name("tuple[int, int, int, int]"));

  bool load(handle source, bool) {
    const auto [address, mask, bits, first] = source.cast<std::array<simulator::Mask, 4>>();
    value = {address, mask, bits, first};
    return true;
  }
};
