// Fills in the tables of cpu/tables.hpp.
#pragma once

#include <optional>
#include <utility>

#include "cpu/tables.hpp"
#include "parallel/threads.hpp"

namespace simulator::cpu {

// Lays out a pass's tables once, and fills in those that differ between the rows of a batch.
template <class Real>
class TableMaker {
 public:
  TableMaker(const Pass& pass, Values values, int threads)
      : pass_(pass), first_(pass.steps.size()), blocks_(pass.steps.size()) {
    for_each_row(pass.steps.size(), threads, [&](std::size_t number) {
      if (pass.steps[number].kind == StepKind::kBlock) first_[number] = lay_out_block(number);
      fill(number, values, first_[number]);
    });
    for (std::size_t number = 0; number < pass.steps.size(); ++number) {
      if (is_variable(pass, pass.steps[number])) variable_steps_.push_back(number);
    }
  }

  // The tables for the values that it was made with.
  const PassTables<Real>& first() const { return first_; }

  // Turns a copy of `first` into the tables for other values.
  void refill(Values values, PassTables<Real>& tables) const {
    for (std::size_t step : variable_steps_) fill(step, values, tables[step]);
  }

 private:
  // A block's product, and where in it each entry of the table is.
  struct BlockLayout {
    BlockMatrix matrix;
    std::vector<int> offsets;
  };

  BlockTable<Real> lay_out_block(std::size_t number) {
    const Step& step = pass_.steps[number];
    const BlockShape shape = block_shape(pass_, step, count(pass_.tile));
    auto& [matrix, offsets] = blocks_[number].emplace(BlockLayout{BlockMatrix(pass_, step), {}});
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

  void fill(std::size_t number, Values values, StepTable<Real>& table) const {
    const Step& step = pass_.steps[number];
    if (step.kind == StepKind::kPhase) table = phase_table(step, values);
    if (step.kind == StepKind::kPermutation) table = permutation_table(step, values);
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

  PhaseTable<Real> phase_table(const Step& step, Values values) const {
    const PhaseTerms terms(pass_, step, values);
    PhaseTable<Real> table;
    table.inner.reserve(bit(count(pass_.tile)));
    for (Complex factor : terms.among(0, count(pass_.tile))) {
      table.inner.emplace_back(factor * terms.constant);
    }
    for (const PhaseTerms::Outer& term : terms.outer) {
      table.outer.push_back({term.index_bits, 1 + term.place, {1, term.factor}});
    }
    return table;
  }

  PermutationTable permutation_table(const Step& step, Values values) const {
    Mask wires = 0;
    for (int op : step.ops) wires |= pass_.circuit->footprints[op].all;
    const Mask inner = pass_.bits_of(wires) & pass_.tile;
    PermutationTable table{pass_.bits_of(step.selectors), extract(~inner, pass_.tile), {}};
    std::vector<Mask> used;
    for (int place : members(extract(inner, pass_.tile))) used.push_back(bit(place));
    const std::vector<Mask> places = xor_span(used);
    std::vector<std::uint16_t> sources(places.size());
    for (Mask variant = 0; variant < bit(count(table.outer)); ++variant) {
      permutation_sources(pass_, step, values, inner, deposit(variant, table.outer), sources);
      auto& swaps = table.swaps.emplace_back();
      for (std::size_t start = 0; start < sources.size(); ++start) {
        for (std::uint16_t target = start;;) {
          const std::uint16_t source = std::exchange(sources[target], target);
          if (source == start || source == target) break;
          swaps.emplace_back(places[target], places[source]);
          target = source;
        }
      }
    }
    return table;
  }

  const Pass& pass_;
  PassTables<Real> first_;
  std::vector<std::optional<BlockLayout>> blocks_;  // By step.
  std::vector<std::size_t> variable_steps_;
};

}  // namespace simulator::cpu
