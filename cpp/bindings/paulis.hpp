// Pauli strings as Python passes them: an array for each field.
#pragma once

#include <pybind11/numpy.h>

#include "pauli/pauli_string.hpp"

namespace simulator {

template <class Masks, class Powers>
std::vector<PauliString<>> paulis_of(const Masks& x, const Masks& z, const Powers& powers) {
  if (z.size() != x.size() || powers.size() != x.size()) {
    throw pybind11::value_error("the masks and the powers must be arrays of one length");
  }
  std::vector<PauliString<>> paulis(x.size());
  for (std::size_t i = 0; i < paulis.size(); ++i) {
    paulis[i] = {x.data()[i], z.data()[i], std::uint8_t(powers.data()[i] & 3)};
  }
  return paulis;
}

}  // namespace simulator
