#include "cpu/tables.hpp"

#include <utility>

namespace simulator::cpu {
namespace {

template <class Real>
BlockTable<Real> block_table(const Pass& pass, const Step& step, Values values) {
  const BlockShape shape = block_shape(pass, step, count(pass.tile));
  const BlockMatrix matrix(pass, step);
  const Matrix entries = matrix.entries(values);
  BlockTable<Real> table;
  table.rank = shape.rows.size();
  table.needs_gradient = needs_gradient(pass, step);
  for (Mask place : shape.columns) table.columns |= place & ~shape.inner_control_mask;
  table.outer = shape.outer;
  table.outer_control_mask = shape.outer_control_mask;
  table.outer_control_value = shape.outer_control_value;

  std::vector<Mask> basis = shape.rows;
  basis.insert(basis.end(), shape.inner.begin(), shape.inner.end());
  for (Mask place : xor_span(basis)) table.places.push_back(place | shape.inner_control_value);
  const std::vector<Mask> coordinates = matrix.span(basis);
  const Mask size = bit(table.rank), variants = bit(count(shape.outer));
  table.entries.reserve((variants + 1) * coordinates.size() * size);
  for (Mask variant = 0; variant < variants; ++variant) {
    const Mask base = matrix.coordinate(deposit(variant, shape.outer));
    for (Mask out = 0; out < coordinates.size(); ++out) {
      for (Mask in = out & -size; in < (out & -size) + size; ++in) {
        const Complex entry =
            entries[matrix.offset(base ^ coordinates[out], base ^ coordinates[in])];
        table.real &= entry.imag() == 0;
        table.entries.emplace_back(entry);
      }
    }
  }
  for (Mask entry = 0; shape.outer_control_mask && entry < coordinates.size() * size; ++entry) {
    table.entries.emplace_back(entry / size % size == entry % size);
  }
  return table;
}

template <class Real>
PhaseTable<Real> phase_table(const Pass& pass, const Step& step, Values values) {
  const PhaseTerms terms(pass, step, values);
  PhaseTable<Real> table;
  table.inner.reserve(bit(count(pass.tile)));
  for (Complex factor : terms.among(0, count(pass.tile))) {
    table.inner.emplace_back(factor * terms.constant);
  }
  for (const PhaseTerms::Outer& term : terms.outer) {
    table.outer.push_back({term.index_bits, 1 + term.place, {1, term.factor}});
  }
  return table;
}

PermutationTable permutation_table(const Pass& pass, const Step& step, Values values) {
  PermutationTable table{pass.bits_of(step.selectors), {}};
  std::vector<std::uint16_t> sources(bit(count(pass.tile)));
  for (Mask variant = 0; variant < bit(count(table.outer)); ++variant) {
    permutation_sources(pass, step, values, deposit(variant, table.outer), sources);
    auto& swaps = table.swaps.emplace_back();
    for (std::size_t start = 0; start < sources.size(); ++start) {
      for (std::uint16_t place = start;;) {
        const std::uint16_t source = std::exchange(sources[place], place);
        if (source == start || source == place) break;
        swaps.emplace_back(place, source);
        place = source;
      }
    }
  }
  return table;
}

}  // namespace

template <class Real>
PassTables<Real> make_tables(const Pass& pass, Values values) {
  PassTables<Real> tables;
  tables.reserve(pass.steps.size());
  for (const Step& step : pass.steps) {
    switch (step.kind) {
      case StepKind::kBlock:
        tables.emplace_back(block_table<Real>(pass, step, values));
        break;
      case StepKind::kPhase:
        tables.emplace_back(phase_table<Real>(pass, step, values));
        break;
      case StepKind::kPermutation:
        tables.emplace_back(permutation_table(pass, step, values));
        break;
      case StepKind::kLookup:
        tables.emplace_back(Lookup(pass, step, values));
        break;
    }
  }
  return tables;
}

template PassTables<float> make_tables(const Pass&, Values);
template PassTables<double> make_tables(const Pass&, Values);

}  // namespace simulator::cpu
