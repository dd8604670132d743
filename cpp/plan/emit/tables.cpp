#include "plan/emit/tables.hpp"

#include <algorithm>
#include <numeric>

#include "plan/ir/matrix.hpp"

namespace simulator {
namespace {

std::vector<Complex> diagonal_of(const Op& op, Values values) {
  Matrix matrix;
  multiply_out(op, values, matrix);
  std::vector<Complex> diagonal(bit(op.wires.size()));
  for (std::size_t i = 0; i < diagonal.size(); ++i) diagonal[i] = matrix[i * (diagonal.size() + 1)];
  return diagonal;
}

Mask index_of(Mask entry, const Op& op, const Pass& pass) {
  return pass.bits_of(scatter_bits(entry, op.wires));
}

}  // namespace

PhaseTerms::PhaseTerms(const Pass& pass, const Step& step, Values values) {
  std::fill_n(&pair[0][0], kMaxPlaces * kMaxPlaces, Complex(1));
  for (int index : step.ops) {
    const Op& op = pass.circuit->ops[index];
    std::vector<Complex> factors = diagonal_of(op, values);
    for (Mask wire = 1; wire < factors.size(); wire <<= 1) {
      for (Mask entry = 0; entry < factors.size(); ++entry) {
        if (entry & wire) factors[entry] *= std::conj(factors[entry ^ wire]);
      }
    }
    for (Mask entry = 0; entry < factors.size(); ++entry) {
      // The list of terms must not depend on the angles.
      if (!op.variable && factors[entry] == Complex(1)) continue;
      const Mask bits = index_of(entry, op, pass), places = extract(bits, pass.tile);
      if (const Mask outside = bits & ~pass.tile) {
        const int place = places ? lowest(places) : -1;
        auto term = std::ranges::find_if(outer, [&](const Outer& known) {
          return known.index_bits == outside && known.place == place;
        });
        if (term == outer.end()) term = outer.insert(term, {outside, place, 1});
        term->factor *= factors[entry];
      } else {
        (places ? pair[std::bit_width(places) - 1][lowest(places)] : constant) *= factors[entry];
      }
    }
  }
}

void PhaseTerms::renumber(std::span<const int> order) {
  Complex before[kMaxPlaces][kMaxPlaces];
  std::copy_n(&pair[0][0], kMaxPlaces * kMaxPlaces, &before[0][0]);
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      pair[i][j] = before[std::max(order[i], order[j])][std::min(order[i], order[j])];
    }
  }
  for (Outer& term : outer) {
    if (term.place >= 0) term.place = std::ranges::find(order, term.place) - order.begin();
  }
}

std::vector<Complex> PhaseTerms::among(int first, int bits) const {
  std::vector<Complex> products(bit(bits), 1);
  for (int top = 0; top < bits; ++top) {
    Complex* upper = &products[bit(top)];
    upper[0] = pair[first + top][first + top];
    for (Mask i = 1; i < bit(top); ++i) {
      upper[i] = upper[i & (i - 1)] * pair[first + top][first + lowest(i)];
    }
    for (Mask i = 0; i < bit(top); ++i) upper[i] *= products[i];
  }
  return products;
}

std::vector<Complex> PhaseTerms::towards(int place, int bits, int first) const {
  std::vector<Complex> products(bit(bits), 1);
  for (Mask i = 1; i < bit(bits); ++i)
    products[i] = products[i & (i - 1)] * pair[place][first + lowest(i)];
  return products;
}

void permutation_sources(const Pass& pass, const Step& step, Values values, Mask inner, Mask outer,
                         std::span<std::uint16_t> sources) {
  std::iota(sources.begin(), sources.end(), 0);
  std::vector<std::uint16_t> before;
  Matrix matrix;
  for (auto index = step.ops.rbegin(); index != step.ops.rend(); ++index) {
    const Op& op = pass.circuit->ops[*index];
    multiply_out(op, values, matrix);
    const Mask size = bit(op.wires.size()),
               all = pass.bits_of(pass.circuit->footprints[*index].all);
    const std::uint16_t tested = extract(all, inner);
    before.assign(sources.begin(), sources.end());
    for (Mask entry = 0; entry < matrix.size(); ++entry) {
      const Mask row = entry / size, column = entry % size;
      // Each entry is 0 or 1, but for its rounding.
      if (row == column || matrix[entry].real() < 0.5) continue;
      const Mask arrival = index_of(row, op, pass) | pass.bits_of(op.control_value);
      if ((arrival ^ outer) & all & ~inner) continue;
      const std::uint16_t place = extract(arrival, inner);
      const std::uint16_t flip = extract(index_of(row ^ column, op, pass), inner);
      for (std::size_t i = 0; i < sources.size(); ++i) {
        sources[i] ^= (before[i] & tested) == place ? flip : 0;
      }
    }
  }
}

Lookup::Lookup(const Pass& pass, const Step& step, Values values) {
  const Op& op = pass.circuit->ops[step.ops[0]];
  const PlacedGate gate = place_gate(op, pass.position);
  bits = gate.targets;
  control_mask = gate.control_mask;
  control_value = gate.control_value;
  if (op.small()) {
    product_ = diagonal_of(op, values);
  } else {
    given_ = values.subspan(gate.offset, bit(bits.size()));
  }
}

Mask Lookup::key(Mask index) const {
  Mask key = 0;
  for (std::size_t i = 0; i < bits.size(); ++i) key |= (index >> bits[i] & 1) << i;
  return key;
}

}  // namespace simulator
