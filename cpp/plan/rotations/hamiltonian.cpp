#include "plan/rotations/hamiltonian.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

namespace simulator {
namespace {

// A weight below this share of its terms' sizes is the rounding error of their cancellation.
constexpr double kCancelled = 2 * std::numeric_limits<double>::epsilon();
// Only this many steps have a say in a tile, so that planning takes a time linear in their number.
constexpr std::size_t kMostVoters = 8192;

// Terms with one flip, and few enough independent Z masks.
struct Group {
  Mask flip;
  XorSpan signs;
  std::vector<std::size_t> terms;
};

std::vector<Group> groups_of(std::span<const PauliString<>> words) {
  std::vector<std::size_t> order(words.size());
  std::iota(order.begin(), order.end(), 0);
  // Terms that differ only on the flipped bits are those that cancel, so they are kept together.
  std::ranges::stable_sort(order, {}, [&](std::size_t term) {
    return std::pair(words[term].x, words[term].z & ~words[term].x);
  });
  std::vector<Group> groups;
  for (std::size_t term : order) {
    const PauliString<>& word = words[term];
    const bool joins = !groups.empty() && groups.back().flip == word.x &&
                       groups.back().signs.try_add(word.z, kPairKeys - 1);
    if (!joins) groups.emplace_back(Group{word.x, {}, {}}).signs.try_add(word.z, kPairKeys - 1);
    groups.back().terms.push_back(term);
  }
  return groups;
}

// The mask that occurs most often, apart from zero. Of several, the first to get that far.
Mask most_common(const std::vector<Mask>& masks) {
  const int bits = std::bit_width(masks.size()) + 1;
  std::vector<std::pair<Mask, int>> table(bit(bits));
  std::pair<Mask, int> best;
  for (Mask mask : masks) {
    if (!mask) continue;
    Mask slot = mask * kGoldenRatio >> (64 - bits);
    while (table[slot].first && table[slot].first != mask) slot = (slot + 1) & low_bits(bits);
    table[slot] = {mask, table[slot].second + 1};
    if (table[slot].second > best.second) best = table[slot];
  }
  return best.first;
}

// Adds one dimension after another, each the one that brings the most flips into the tile.
XorSpan tile_for(const std::vector<Group>& pending, int pinned_bits) {
  XorSpan tile;
  tile.pad(pinned_bits);
  std::vector<Mask> residues;
  for (std::size_t i = 0; i < std::min(pending.size(), kMostVoters); ++i) {
    if (!i || pending[i].flip != pending[i - 1].flip)
      residues.push_back(tile.residue(pending[i].flip));
  }
  while (tile.size() < kPairTileBits) {
    const Mask chosen = most_common(residues);
    if (!chosen) break;
    tile.try_add(chosen, kPairTileBits);
    for (Mask& residue : residues) residue ^= residue >> highest(chosen) & 1 ? chosen : 0;
  }
  tile.pad(kPairTileBits);
  return tile;
}

}  // namespace

std::vector<HamiltonianPass> plan_hamiltonian(std::span<const PauliString<>> words,
                                              std::span<const double> coefficients, int shard_bits,
                                              int pinned_bits) {
  std::vector<HamiltonianPass> passes;
  for (std::vector<Group> pending = groups_of(words); !pending.empty();) {
    const XorSpan tile = tile_for(pending, pinned_bits);
    HamiltonianPass& pass = passes.emplace_back();
    PairEncoder encoder(tile, shard_bits);
    int steps = 0;
    std::erase_if(pending, [&](const Group& group) {
      if (steps == kMaxPairSteps || tile.residue(group.flip)) return false;
      const PairKeys keys(tile, group.flip, group.signs);
      std::vector<unsigned> keys_of;
      for (std::size_t term : group.terms) keys_of.push_back(keys.keys_of(words[term].z));
      encoder.add(keys, [&](unsigned setting) {
        double parts[2] = {}, sizes = 0;
        for (std::size_t i = 0; i < keys_of.size(); ++i) {
          const double coefficient = coefficients[group.terms[i]];
          const int power = words[group.terms[i]].power + 2 * odd(setting & keys_of[i]);
          parts[power & 1] += power & 2 ? -coefficient : coefficient;
          sizes += std::abs(coefficient);
        }
        if (std::abs(parts[0]) + std::abs(parts[1]) <= kCancelled * sizes) return false;
        pass.weights.emplace_back(2 * parts[0], 2 * parts[1]);
        return true;
      });
      return ++steps, true;
    });
    pass.pairs = encoder.finish();
  }
  return passes;
}

}  // namespace simulator
