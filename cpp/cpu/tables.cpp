#include "cpu/tables.hpp"

#include <utility>

namespace simulator::cpu {
namespace {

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
TableMaker<Real>::TableMaker(const Pass& pass, Values values) : pass_(pass) {
  first_.reserve(pass.steps.size());
  for (const Step& step : pass.steps) {
    const std::size_t number = first_.size();
    blocks_.emplace_back();
    first_.emplace_back(step.kind == StepKind::kBlock ? lay_out_block(step) : BlockTable<Real>());
    fill(number, values, first_.back());
    if (is_variable(pass, step)) variable_steps_.push_back(number);
  }
}

template <class Real>
void TableMaker<Real>::refill(Values values, PassTables<Real>& tables) const {
  for (std::size_t step : variable_steps_) fill(step, values, tables[step]);
}

template <class Real>
BlockTable<Real> TableMaker<Real>::lay_out_block(const Step& step) {
  const BlockShape shape = block_shape(pass_, step, count(pass_.tile));
  auto& [matrix, offsets] = blocks_.back().emplace(BlockLayout{BlockMatrix(pass_, step), {}});
  BlockTable<Real> table;
  table.rank = shape.rows.size();
  table.needs_gradient = needs_gradient(pass_, step);
  for (Mask place : shape.columns) table.columns |= place & ~shape.inner_control_mask;
  table.outer = shape.outer;
  table.outer_control_mask = shape.outer_control_mask;
  table.outer_control_value = shape.outer_control_value;

  std::vector<Mask> basis = shape.rows;
  basis.insert(basis.end(), shape.inner.begin(), shape.inner.end());
  for (Mask place : xor_span(basis)) table.places.push_back(place | shape.inner_control_value);
  const std::vector<Mask> coordinates = matrix.span(basis);
  const Mask size = bit(table.rank), variants = bit(count(shape.outer));
  offsets.reserve(variants * coordinates.size() * size);
  for (Mask variant = 0; variant < variants; ++variant) {
    const Mask base = matrix.coordinate(deposit(variant, shape.outer));
    for (Mask out = 0; out < coordinates.size(); ++out) {
      for (Mask in = out & -size; in < (out & -size) + size; ++in) {
        offsets.push_back(matrix.offset(base ^ coordinates[out], base ^ coordinates[in]));
      }
    }
  }
  table.entries.resize(offsets.size());
  for (Mask entry = 0; shape.outer_control_mask && entry < coordinates.size() * size; ++entry) {
    table.entries.emplace_back(entry / size % size == entry % size);
  }
  return table;
}

template <class Real>
void TableMaker<Real>::fill(std::size_t number, Values values, StepTable<Real>& table) const {
  const Step& step = pass_.steps[number];
  if (step.kind == StepKind::kPhase) table = phase_table<Real>(pass_, step, values);
  if (step.kind == StepKind::kPermutation) table = permutation_table(pass_, step, values);
  if (step.kind == StepKind::kLookup) table = Lookup(pass_, step, values);
  if (step.kind != StepKind::kBlock) return;
  const auto& [matrix, offsets] = *blocks_[number];
  const Matrix entries = matrix.entries(values);
  auto& block = std::get<BlockTable<Real>>(table);
  bool real = true;
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    real &= entries[offsets[i]].imag() == 0;
    block.entries[i] = entries[offsets[i]];
  }
  block.real = real;
}

template class TableMaker<float>;
template class TableMaker<double>;

}  // namespace simulator::cpu
