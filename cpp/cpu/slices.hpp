// Cuts the work on a tile into slices, for a state that has too few tiles for the threads.
#pragma once

#include <algorithm>

#include "cpu/tile_kernel.hpp"

namespace simulator::cpu {

// Cuts permutation steps into ones that use no more than `most` places, or that have a single op.
inline Pass with_narrow_permutations(Pass pass, int most) {
  std::vector<Step> steps;
  for (Step& step : pass.steps) {
    if (step.kind != StepKind::kPermutation) {
      steps.push_back(std::move(step));
      continue;
    }
    Mask used = 0;
    for (int op : step.ops) {
      const Mask wires = pass.circuit->footprints[op].all, inner = pass.bits_of(wires) & pass.tile;
      if (!used || count(used | inner) > most) {
        steps.push_back({.kind = StepKind::kPermutation, .ops = {}});
        used = 0;
      }
      used |= inner;
      steps.back().ops.push_back(op);
      steps.back().selectors |= wires & step.selectors;
    }
  }
  pass.steps = std::move(steps);
  return pass;
}

// The places between which a step moves amplitudes.
template <class Real>
Mask mixed_places(const StepTable<Real>& table) {
  Mask mixed = 0;
  if (const auto* block = std::get_if<BlockTable<Real>>(&table)) {
    for (Mask row = 0; row < bit(block->rank); ++row) {
      mixed |= block->places[row] ^ block->places[0];
    }
  } else if (const auto* permutation = std::get_if<PermutationTable>(&table)) {
    for (const auto& swaps : permutation->swaps) {
      for (const auto& [first, second] : swaps) mixed |= first ^ second;
    }
  }
  return mixed;
}

// Cuts a pass into rounds, and returns the first slice of each. A round mixes none of the places in
// its mask, so its slices can run at once. A mask has `bits` places, or fewer if its round is one
// step that leaves no more.
template <class Real>
std::vector<TileSlice> slice_into_rounds(const Pass& pass, const PassTables<Real>& tables,
                                         int bits) {
  // Amplitudes are loaded and stored a vector at a time.
  constexpr Mask kInOneVector = kMaxLanes / 2 - 1;
  std::vector<Mask> mixed{kInOneVector};
  for (const StepTable<Real>& table : tables) mixed.push_back(mixed_places(table));
  mixed.push_back(kInOneVector);
  for (int place = 0; place < std::ssize(pass.source); ++place) {
    if (pass.source[place] != place) mixed.back() |= bit(place);
  }

  std::vector<TileSlice> rounds;
  for (std::size_t end = 0; end < mixed.size();) {
    const std::size_t begin = end;
    Mask unmixed = low_bits(count(pass.tile)) & ~mixed[end++];
    const int wanted = std::min(bits, count(unmixed));
    while (wanted == bits && end < mixed.size() && count(unmixed & ~mixed[end]) >= bits) {
      unmixed &= ~mixed[end++];
    }
    // High places leave each thread long runs of memory.
    while (count(unmixed) > wanted) unmixed &= unmixed - 1;
    rounds.push_back({.begin = begin, .end = end, .mask = unmixed});
  }
  return rounds;
}

}  // namespace simulator::cpu
