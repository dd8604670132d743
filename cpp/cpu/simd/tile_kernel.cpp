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
  TileRun(const Pass& pass, const Lane<Real>* lanes, const TileSlice& slice, Pack<Real>* tile)
      : pass_(pass), lanes_(lanes), slice_(slice), tile_(tile), size_(bit(count(pass.tile))) {}

  void run_steps() {
    for (step_ = 0; step_ < pass_.steps.size(); ++step_) {
      const StepTable<Real>& table = (*lanes_[0].tables)[step_];
      if (slice_.has_work(1 + step_)) std::visit([&](const auto& own) { apply(own); }, table);
      const auto* block = std::get_if<BlockTable<Real>>(&table);
      cross_number_ += block && block->needs_gradient;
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

  template <class FactorAt>
  void scale_slice(FactorAt factor_at) {
    const Mask places = (size_ - 1) & ~slice_.mask, first = slice_.value;
    Mask place = 0;
    do {
      scale(first | place, factor_at(first | place));
    } while ((place = next_within(place, places)));
  }

  void apply(const BlockTable<Real>& block) {
    const auto block_of = [&](int lane) -> auto& { return table_of<BlockTable<Real>>(lane); };
    const Mask pair = pass_.adjoint ? size_ : 0;
    if (block.rank == 1) apply_block<2>(tile_, pair, lanes_, slice_, block_of, cross_number_);
    if (block.rank == 2) apply_block<4>(tile_, pair, lanes_, slice_, block_of, cross_number_);
    if (block.rank == 3) apply_block<8>(tile_, pair, lanes_, slice_, block_of, cross_number_);
    if (block.rank == 4) apply_block<16>(tile_, pair, lanes_, slice_, block_of, cross_number_);
  }

  // Applies a phase step. Terms that reach outside the tile leave each lane a factor per place.
  // Their products are looked up in two small tables, for the lower and the upper half of the
  // places.
  void apply(const PhaseTable<Real>& phases) {
    const LaneArrays<Real> inner(
        [&](int lane) { return table_of<PhaseTable<Real>>(lane).inner.data(); });
    if (phases.outer.empty()) return scale_slice([&](Mask place) { return inner[place]; });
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
    scale_slice([&](Mask place) {
      return inner[place] * lower[place & low_bits(lower_bits)] * upper[place >> lower_bits];
    });
  }

  void apply(const PermutationTable& permutation) {
    Vector<Real> variants{};
    const Mask columns = (permutation.columns & ~slice_.mask) | (pass_.adjoint ? size_ : 0);
    const Mask mask = slice_.mask & ~permutation.columns, value = slice_.value & mask;
    Mask present = 0;
    for (int lane = 0; lane < kLanes<Real>; ++lane) {
      const int variant = extract(lanes_[lane].index, permutation.outer);
      variants[lane] = variant, present |= bit(variant);
    }
    for (Mask rest = present; rest; rest &= rest - 1) {
      const auto chosen = variants == Real(lowest(rest));
      Mask column = 0;
      do {
        Pack<Real>* group = tile_ + (slice_.value & permutation.columns) + column;
        for (const auto& [first, second] : permutation.swaps[lowest(rest)]) {
          if ((first & mask) != value) continue;
          const Pack<Real> a = group[first], b = group[second];
          group[first] = {chosen ? b.re : a.re, chosen ? b.im : a.im};
          group[second] = {chosen ? a.re : b.re, chosen ? a.im : b.im};
        }
      } while ((column = next_within(column, columns)));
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
    const Mask sliced = deposit(slice_.mask, pass_.tile), first = deposit(slice_.value, pass_.tile);
    if ((first ^ lookup.control_value) & lookup.control_mask & sliced) return;
    const Mask free_bits = pass_.tile & ~lookup.control_mask & ~sliced;
    const Mask free_places = extract(free_bits, pass_.tile);
    const Mask fixed = extract(lookup.control_value | first, pass_.tile);
    // Counting up flips all free places up to some one, and changes the key by that one's entry.
    Mask changes[PhaseTerms::kMaxPlaces];
    for (int place = 0; place < count(pass_.tile); ++place) {
      changes[place] = lookup.key(deposit(low_bits(place + 1), pass_.tile) & free_bits);
    }
    for (Mask place = 0, key = lookup.key(first);; key ^= changes[lowest(place)]) {
      const auto entry = [&](int lane) { return tables[lane] ? tables[lane][key] : 1; };
      scale(place | fixed, shared ? Pack<Real>::everywhere(entry(0)) : Pack<Real>::by_lane(entry));
      if (!(place = next_within(place, free_places))) break;
    }
  }

  const Pass& pass_;
  const Lane<Real>* lanes_;
  const TileSlice slice_;
  Pack<Real>* tile_;
  const Mask size_;
  std::size_t step_ = 0;
  int cross_number_ = 0;
};

template <class Real>
void run_tiles(const Pass& pass, const std::uint16_t* stored, const Lane<Real>* lanes,
               const TileSlice& slice, void* scratch) {
  auto* tile = static_cast<Pack<Real>*>(scratch);
  const int bits = count(pass.tile), sides = 1 + pass.adjoint;
  for (int side = 0; slice.has_work(0) && side < sides; ++side) {
    load_tile(pass, Runs<Real>(pass, lanes, slice, side), tile + (side << bits));
  }
  TileRun<Real>(pass, lanes, slice, tile).run_steps();
  for (int side = 0; slice.has_work(1 + pass.steps.size()) && side < sides; ++side) {
    store_tile(pass, stored, Runs<Real>(pass, lanes, slice, side), tile + (side << bits));
  }
}

}  // namespace

const TileKernels SIMULATOR_ISA{{kLanes<float>, run_tiles<float>, run_sequence<float>,
                                 add_image<float>, run_window<float>, run_frame<float>},
                                {kLanes<double>, run_tiles<double>, run_sequence<double>,
                                 add_image<double>, run_window<double>, run_frame<double>}};

}  // namespace simulator::cpu
