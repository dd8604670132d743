// Cuts a sum of Pauli words into passes over a shard.
//
// A word is i^power X^x Z^z, and relates amplitude i to amplitude i ^ x. A pass's tile is a coset
// of the XOR-span of the lowest index bits and of some X masks, so a mask of any weight takes up
// one bit of the tile, and a mask that is the XOR of others takes none.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "bits/xor_span.hpp"
#include "pauli/pauli_string.hpp"
#include "readout/indexing.hpp"
#include "readout/readout.hpp"

namespace simulator::readout {

// More terms than this cost so much arithmetic that another pass over memory goes unnoticed.
constexpr std::size_t kMaxPassTerms = 1024;

// A term's Z mask. Its sign at a place is parity(tile's number & outer) ^ parity(place & inner).
struct PauliSigns {
  Mask outer;
  unsigned inner;
};

// Terms `first` up to `last` of a pass, which differ only by signs. They are sorted by `inner`.
//
// For expectation values, a place numbers a pair of amplitudes, which are `flip` apart: it is the
// first one's place with the pivot, the highest bit of `flip`, taken out. The group's terms share
// the real or the imaginary part of each pair's product. For matrix elements, the bra's tile
// follows the ket's, and the bit that tells them apart is every group's pivot.
struct PauliGroup {
  unsigned flip;
  unsigned from_pivot;  // The pivot and all bits above it, or zero where nothing is flipped.
  bool imaginary;
  int first, last;
};

struct PauliPass {
  int tile_bits;
  bool has_bra;
  // Maps a tile's number, with a place in the tile below it, to the index in the shard.
  XorMap index;
  std::vector<PauliGroup> groups;  // The imaginary ones come last.
  std::vector<PauliSigns> signs;
  // For each term, which of the caller's it is, and what turns its signed sum into the word's.
  std::vector<std::size_t> columns;
  std::vector<double> factors;
};

// A pass as its kernels see it.
struct PauliView {
  int tile_bits;
  bool has_bra;
  XorMap index;
  Mask first_tile;  // The shard's first tile in the whole state, so that signs see rank bits.
  const PauliGroup* groups;
  int group_count;
  const PauliSigns* signs;

  SIMULATOR_PORTABLE int product_bits(const PauliGroup& group) const {
    return tile_bits + has_bra - (group.flip != 0);
  }
};

template <bool kImaginary, class Real>
SIMULATOR_PORTABLE double pair_product(const Complex<Real>* tile, const PauliGroup& group,
                                       unsigned pair) {
  const unsigned place = pair + (pair & group.from_pivot);
  const Complex<Real> ket = tile[place], bra = tile[place ^ group.flip];
  return kImaginary ? bra.re * ket.im - bra.im * ket.re : bra.re * ket.re + bra.im * ket.im;
}

struct PauliTerm {
  unsigned flip;
  bool imaginary;
  PauliSigns signs;
  std::size_t column;
  double factor;
};

inline unsigned from_pivot(unsigned flip) { return flip ? ~0u << highest(flip) : 0; }

inline void add_terms(const XorSpan& span, PauliString<> word, std::size_t column, PauliUse use,
                      std::vector<PauliTerm>& terms) {
  const auto [x, z, power] = word;
  const auto flip = static_cast<unsigned>(extract(x, span.pivots()));
  unsigned inner = 0;
  for (std::size_t j = 0; j < span.basis().size(); ++j) inner |= parity(z & span.basis()[j]) << j;
  const Mask outer = extract(z, ~span.pivots());
  if (use == PauliUse::kElements) {
    for (bool imaginary : {false, true}) {
      terms.push_back(
          {flip | 1u << span.size(), imaginary, {outer, inner}, 2 * column + imaginary, 1});
    }
    return;
  }
  int i_power = power;
  double factor = 1;
  if (use == PauliUse::kImage) {
    // Signs are taken at the amplitude that is written, and Z acts on the one that is read.
    i_power += 2 * parity(x & z);
  } else if (flip) {
    // A pair gives twice its product's real part, or twice i times its imaginary part.
    inner = (inner & ~from_pivot(flip)) | (inner >> 1 & from_pivot(flip));
    i_power += i_power & 1;
    factor = 2;
  }
  terms.push_back({flip, (power & 1) != 0, {outer, inner}, column, i_power & 2 ? -factor : factor});
}

inline PauliPass encode_pass(const XorSpan& span, std::vector<PauliTerm>& terms, int shard_bits,
                             bool has_bra) {
  std::ranges::sort(terms, {}, [](const PauliTerm& term) {
    return std::tuple(term.imaginary, term.flip, term.signs.inner, term.column);
  });
  PauliPass pass{span.size(), has_bra, XorMap(span.completed_basis(shard_bits)), {}, {}, {}, {}};
  for (const PauliTerm& term : terms) {
    const int number = static_cast<int>(pass.signs.size());
    if (pass.groups.empty() || pass.groups.back().flip != term.flip ||
        pass.groups.back().imaginary != term.imaginary) {
      pass.groups.push_back({term.flip, from_pivot(term.flip), term.imaginary, number, number});
    }
    ++pass.groups.back().last;
    pass.signs.push_back(term.signs);
    pass.columns.push_back(term.column);
    pass.factors.push_back(term.factor);
  }
  return pass;
}

// Takes words whose X masks lie inside the shard.
inline std::vector<PauliPass> plan_paulis(std::span<const PauliString<>> words, int shard_bits,
                                          PauliUse use, int tile_bits, int pinned_bits) {
  const bool has_bra = use == PauliUse::kElements;
  const std::size_t most = kMaxPassTerms >> has_bra;
  tile_bits = std::min(tile_bits - has_bra, shard_bits);
  std::map<Mask, std::vector<std::size_t>> pending;
  for (std::size_t term = 0; term < words.size(); ++term) pending[words[term].x].push_back(term);
  std::vector<PauliPass> passes;
  while (!pending.empty()) {
    XorSpan span;
    span.pad(std::min(pinned_bits, tile_bits));
    std::vector<std::size_t> taken;
    for (auto next = pending.begin(); next != pending.end() && taken.size() < most;) {
      auto& [mask, terms] = *next;
      if (span.try_add(mask, tile_bits)) {
        for (; !terms.empty() && taken.size() < most; terms.pop_back()) {
          taken.push_back(terms.back());
        }
      }
      next = terms.empty() ? pending.erase(next) : std::next(next);
    }
    span.pad(tile_bits);
    std::vector<PauliTerm> encoded;
    for (auto term : taken) add_terms(span, words[term], term, use, encoded);
    passes.push_back(encode_pass(span, encoded, shard_bits, has_bra));
  }
  return passes;
}

}  // namespace simulator::readout
