#include "cpu/simd/block.hpp"
#include "cpu/simd/frame.hpp"
#include "cpu/simd/image.hpp"
#include "cpu/simd/sequence.hpp"
#include "cpu/simd/transfer.hpp"
#include "cpu/simd/window.hpp"

namespace simulator::cpu {
namespace {

constexpr int kMaxHalfBits = PhaseTerms::kMaxPlaces / 2;

template <class Real>
class TileRun {
 public:
  TileRun(const Pass& pass, const Lane<Real>* lanes, Pack<Real>* tile)
      : pass_(pass), lanes_(lanes), tile_(tile), size_(bit(count(pass.tile))) {}

  void run_steps() {
    for (step_ = 0; step_ < pass_.steps.size(); ++step_) {
      std::visit([&](const auto& table) { apply(table); }, (*lanes_[0].tables)[step_]);
    }
  }

 private:
  template <class Table>
  const Table& table_of(int lane) const {
    return *std::get_if<Table>(&(*lanes_[lane].tables)[step_]);
  }

  void scale(Mask place, const Pack<Real>& factor) {
    tile_[place] = tile_[place] * factor;
    if (pass_.adjoint) tile_[size_ + place] = tile_[size_ + place] * factor;
  }

  void apply(const BlockTable<Real>& block) {
    const auto block_of = [&](int lane) -> auto& { return table_of<BlockTable<Real>>(lane); };
    const Mask pair = pass_.adjoint ? size_ : 0;
    if (block.rank == 1) apply_block<2>(tile_, pair, lanes_, block_of, cross_number_);
    if (block.rank == 2) apply_block<4>(tile_, pair, lanes_, block_of, cross_number_);
    if (block.rank == 3) apply_block<8>(tile_, pair, lanes_, block_of, cross_number_);
    if (block.rank == 4) apply_block<16>(tile_, pair, lanes_, block_of, cross_number_);
    cross_number_ += block.needs_gradient;
  }

  // Applies a phase step. Terms that reach outside the tile leave each lane a factor per place.
  // Their products are looked up in two small tables, for the lower and the upper half of the
  // places.
  void apply(const PhaseTable<Real>& phases) {
    const LaneArrays<Real> inner(
        [&](int lane) { return table_of<PhaseTable<Real>>(lane).inner.data(); });
    if (phases.outer.empty()) {
      for (Mask place = 0; place < size_; ++place) scale(place, inner[place]);
      return;
    }
    const int bits = count(pass_.tile), lower_bits = bits / 2;
    Complex factors[kLanes<Real>][1 + PhaseTerms::kMaxPlaces];
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      std::fill_n(factors[lane], 1 + bits, 1);
      for (const auto& term : table_of<PhaseTable<Real>>(lane).outer) {
        factors[lane][term.slot] *= term.factor[subset(term.index_bits, lanes_[lane].index)];
      }
    }
    const auto factor = [&](int slot) {
      return Pack<Real>::by_lane([&](int lane) { return factors[lane][slot]; });
    };
    Pack<Real> lower[bit(kMaxHalfBits)], upper[bit(kMaxHalfBits)];
    lower[0] = factor(0), upper[0] = Pack<Real>::everywhere(Complex(1));
    for (int place = 0; place < bits; ++place) {
      Pack<Real>* products = place < lower_bits ? lower : upper;
      const Mask known = bit(place < lower_bits ? place : place - lower_bits);
      const Pack<Real> added = factor(1 + place);
      for (Mask i = 0; i < known; ++i) products[known + i] = products[i] * added;
    }
    for (Mask place = 0; place < size_; ++place) {
      scale(place, inner[place] * lower[place & low_bits(lower_bits)] * upper[place >> lower_bits]);
    }
  }

  void apply(const PermutationTable& permutation) {
    Vector<Real> variants{};
    Mask present = 0;
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const int variant = extract(lanes_[lane].index, permutation.outer);
      variants[lane] = variant, present |= bit(variant);
    }
    for (Mask rest = present; rest; rest &= rest - 1) {
      const auto chosen = variants == Real(lowest(rest));
      for (Pack<Real>* side = tile_; side <= tile_ + size_ * pass_.adjoint; side += size_) {
        for (const auto& [first, second] : permutation.swaps[lowest(rest)]) {
          const Pack<Real> a = side[first], b = side[second];
          side[first] = {chosen ? b.re : a.re, chosen ? b.im : a.im};
          side[second] = {chosen ? a.re : b.re, chosen ? a.im : b.im};
        }
      }
    }
  }

  void apply(const Lookup& lookup) {
    const Complex* tables[kLanes<Real>];
    bool shared = true;
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const Mask index = lanes_[lane].index;
      const bool met = ((index ^ lookup.control_value) & lookup.control_mask & ~pass_.tile) == 0;
      tables[lane] = met ? table_of<Lookup>(lane).table().data() + lookup.key(index) : nullptr;
      shared &= tables[lane] == tables[0];
    }
    if (shared && !tables[0]) return;
    const Mask free_bits = pass_.tile & ~lookup.control_mask;
    const Mask free_places = extract(free_bits, pass_.tile);
    const Mask controls = extract(lookup.control_value, pass_.tile);
    // Counting up flips all free places up to some one, and changes the key by that one's entry.
    Mask changes[PhaseTerms::kMaxPlaces];
    for (int place = 0; place < count(pass_.tile); ++place) {
      changes[place] = lookup.key(deposit(low_bits(place + 1), pass_.tile) & free_bits);
    }
    for (Mask place = 0, key = 0;; key ^= changes[lowest(place)]) {
      const auto entry = [&](int lane) { return tables[lane] ? tables[lane][key] : 1; };
      scale(place | controls,
            shared ? Pack<Real>::everywhere(entry(0)) : Pack<Real>::by_lane(entry));
      if (!(place = next_within(place, free_places))) break;
    }
  }

  const Pass& pass_;
  const Lane<Real>* lanes_;
  Pack<Real>* tile_;
  const Mask size_;
  std::size_t step_ = 0;
  int cross_number_ = 0;
};

template <class Real>
void run_tiles(const Pass& pass, const std::uint16_t* stored, const Lane<Real>* lanes,
               void* scratch) {
  auto* tile = static_cast<Pack<Real>*>(scratch);
  const int bits = count(pass.tile), sides = 1 + pass.adjoint;
  for (int side = 0; side < sides; ++side) load_tile(pass, lanes, side, tile + (side << bits));
  TileRun<Real>(pass, lanes, tile).run_steps();
  for (int side = 0; side < sides; ++side) {
    store_tile(pass, stored, lanes, side, tile + (side << bits));
  }
}

}  // namespace

const TileKernels SIMULATOR_ISA{{kLanes<float>, run_tiles<float>, run_sequence<float>,
                                 add_image<float>, run_window<float>, run_frame<float>},
                                {kLanes<double>, run_tiles<double>, run_sequence<double>,
                                 add_image<double>, run_window<double>, run_frame<double>}};

}  // namespace simulator::cpu
