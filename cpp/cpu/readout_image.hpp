// One thread's work on the tiles of a pass that applies Pauli words. See image_tables.hpp.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "cpu/readout_pauli.hpp"
#include "cpu/tile_kernel.hpp"

namespace simulator::readout {

// The steps of a pass, and all of its tables that do not depend on the weights.
template <class Real>
class ImagePlan {
 public:
  static constexpr unsigned kBlockSize = cpu::kBlockBytes / sizeof(Complex<Real>);
  static constexpr int kBlockBits = lowest(kBlockSize);

  struct Step {
    // What is XORed into a real's place. An imaginary factor trades the parts of an amplitude.
    unsigned flip;
    int key_count = 0;
    // Masks of a block's number in the whole state. Each lacks the highest bits of those before it.
    std::array<Mask, cpu::kImageKeys> keys{};
    // Each term, and the keys whose parity is its sign.
    std::vector<std::pair<int, unsigned>> terms{};

    // Takes a term, unless that needs more than `most` keys.
    bool take(int term, Mask z, int most) {
      unsigned used = 0;
      for (int key = 0; key < key_count; ++key) {
        if (z >> highest(keys[key]) & 1) z ^= keys[key], used |= 1 << key;
      }
      if (key_count + (z != 0) > most) return false;
      if (z) used |= 1 << key_count, keys[key_count++] = z;
      return terms.emplace_back(term, used), true;
    }

    std::uint8_t setting(Mask block) const {
      unsigned parities = 0;
      for (int key = 0; key < key_count; ++key) parities |= parity(block & keys[key]) << key;
      return parities;
    }
  };

  ImagePlan(const PauliView& pass, const cpu::TileKernel<Real>& kernel)
      : pass(pass), kernel(kernel), number_bits(std::max(0, pass.tile_bits - kBlockBits)) {
    for (const PauliGroup& group : std::span(pass.groups, pass.group_count)) add_steps(group);
    const unsigned within = kernel.lanes - 1;
    std::ranges::stable_sort(steps, {}, [&](const Step& step) { return step.flip & within; });
    for (unsigned flip = 0; flip <= within; ++flip) {
      ends.push_back(
          std::ranges::count_if(steps, [&](const Step& s) { return (s.flip & within) <= flip; }));
    }
    for (const Step& step : steps) flips.push_back((step.flip & ~within) * sizeof(Real));
    for (int zeros = 0; zeros <= number_bits; ++zeros) {
      for (const Step& step : steps) moves.push_back(step.setting(low_bits(zeros + 1)));
    }
    XorMapIterator indices(pass.index, ThreadRange{0, kBlockBits, 0});
    offsets.resize(bit(number_bits));
    std::ranges::generate(offsets, [&] { return indices.next(); });
  }

  const PauliView& pass;
  const cpu::TileKernel<Real>& kernel;
  int number_bits;  // Of a block within its tile.
  std::vector<Step> steps;
  std::vector<int> ends;
  std::vector<std::uint32_t> flips;
  std::vector<std::uint8_t> moves;
  std::vector<std::uint64_t> offsets;

 private:
  void add_steps(const PauliGroup& group) {
    const std::size_t first = steps.size();
    for (int term = group.first; term < group.last; ++term) {
      const Mask z = pass.signs[term].outer << number_bits | pass.signs[term].inner >> kBlockBits;
      const auto own = std::span(steps).subspan(first);
      if (std::ranges::any_of(own, [&](Step& s) { return s.take(term, z, s.key_count); })) continue;
      if (!own.empty() && own.back().take(term, z, cpu::kImageKeys)) continue;
      steps.push_back({group.flip << 1 | group.imaginary});
      steps.back().take(term, z, cpu::kImageKeys);
    }
  }
};

template <class Real>
class ImageTile {
  using Amplitude = Complex<Real>;
  using Plan = ImagePlan<Real>;
  static constexpr unsigned kBlockSize = Plan::kBlockSize;

 public:
  explicit ImageTile(const Plan& plan)
      : plan_(plan),
        size_(1u << plan.pass.tile_bits),
        is_contiguous_(run_bits(plan.pass) == plan.pass.tile_bits && size_ >= kBlockSize),
        rows_(plan.steps.size() << cpu::kImageKeys) {
    if (!is_contiguous_) copy_.reset(new cpu::RealBlock<Real>[plan.offsets.size()]);
    if (size_ < kBlockSize) copy_[0] = {};
    std::size_t most_rows = 0;
    for (const auto& step : plan.steps) most_rows += bit(step.key_count);
    factors_.reset(new cpu::RealBlock<Real>[most_rows]);
  }

  void load(const Amplitude* row, Mask number) {
    number_ = number, row_ = row;
    auto* copy = reinterpret_cast<Amplitude*>(copy_.get());
    source_ = is_contiguous_ ? row + (number << plan_.pass.tile_bits) : copy;
    if (!is_contiguous_) copy_tile(plan_.pass, row, number, copy);
  }

  void apply(const double* weights, Amplitude* row, bool accumulate) {
    if (weights != weights_) fill_factors(weights_ = weights);
    const Mask first_block = (plan_.pass.first_tile | number_) << plan_.number_bits;
    // On the stack, where no other thread shares their cache lines.
    std::uint8_t settings[kMaxPassTerms];
    cpu::ActiveStep active[kMaxPassTerms];
    std::ranges::transform(plan_.steps, settings,
                           [&](const auto& step) { return step.setting(first_block); });
    const auto add_image = [&](Amplitude* target) {
      plan_.kernel.add_image(
          {plan_.ends.data(), plan_.flips.data(), rows_.data(), factors_.get(), plan_.moves.data(),
           static_cast<int>(plan_.steps.size()), plan_.offsets.data(), 1u << plan_.number_bits},
          {&source_->re, &target->re, plan_.pass.index(number_ << plan_.pass.tile_bits), accumulate,
           &row_->re, plan_.pass.index((number_ + 1) << plan_.pass.tile_bits), settings, active});
    };
    if (size_ >= kBlockSize) return add_image(row);
    Amplitude block[kBlockSize] = {};
    std::copy_n(row, accumulate ? size_ : 0, block);
    add_image(block);
    std::copy_n(block, size_, row);
  }

 private:
  // A factor below this share of its terms' sizes is the rounding error of their cancellation.
  static constexpr double kCancelled = 2 * std::numeric_limits<double>::epsilon();
  // By a Z mask and a place in a block.
  static constexpr auto kSigns = [] {
    std::array<std::array<double, kBlockSize>, kBlockSize> signs;
    for (unsigned j = 0; j < kBlockSize * kBlockSize; ++j) {
      signs[j / kBlockSize][j % kBlockSize] = odd(j / kBlockSize & j) ? -1 : 1;
    }
    return signs;
  }();

  void fill_factors(const double* weights) {
    std::int32_t filled = 0;
    for (std::size_t number = 0; number < plan_.steps.size(); ++number) {
      const auto& step = plan_.steps[number];
      for (unsigned setting = 0; setting < bit(step.key_count); ++setting) {
        const bool is_needed = fill_row(step, setting, weights, factors_[filled].of);
        rows_[number << cpu::kImageKeys | setting] = is_needed ? filled++ : cpu::kNoFactors;
      }
    }
  }

  // Returns whether any factor is left.
  bool fill_row(const Plan::Step& step, unsigned setting, const double* weights, Real* row) const {
    double sums[kBlockSize] = {}, sizes = 0;
    for (const auto& [term, keys] : step.terms) {
      const double weight = parity(setting & keys) ? -weights[term] : weights[term];
      const auto& signs = kSigns[plan_.pass.signs[term].inner % kBlockSize];
      for (unsigned j = 0; j < kBlockSize; ++j) sums[j] += weight * signs[j];
      sizes += std::abs(weight);
    }
    const double real_sign = step.flip & 1 ? -1 : 1;
    bool is_needed = false;
    for (unsigned j = 0; j < kBlockSize; ++j) {
      const double factor = std::abs(sums[j]) < kCancelled * sizes ? 0 : sums[j];
      row[2 * j] = real_sign * factor, row[2 * j + 1] = factor;
      is_needed |= factor != 0;
    }
    return is_needed;
  }

  const Plan& plan_;
  unsigned size_;
  bool is_contiguous_;
  std::vector<std::int32_t> rows_;
  std::unique_ptr<cpu::RealBlock<Real>[]> copy_, factors_;
  const Amplitude *row_ = nullptr, *source_ = nullptr;
  const double* weights_ = nullptr;  // Those that `factors_` are for.
  Mask number_ = 0;
};

}  // namespace simulator::readout
