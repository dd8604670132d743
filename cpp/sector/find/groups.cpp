#include "sector/find/groups.hpp"

#include <utility>

namespace simulator::sector::find {
namespace {

// Each factor is compared with all that are open, so these bound the time for a hopeless circuit.
// A quadruple excitation has 128 words, and a hop of a molecule one string for each other orbital.
constexpr std::size_t kMaxFactors = 512, kMaxGroups = 256, kMaxWords = 1024;
// A group that conserves stays open for further generators only while there are few of both.
constexpr std::size_t kMaxIdleFactors = 32, kMaxIdleGroups = 16;

}  // namespace

bool OpenGroups::Group::take(Factor factor) {
  if (factors.size() == kMaxFactors || !block.multiply(factor)) return false;
  factors.push_back(std::move(factor));
  conserves = block.conserves();
  return true;
}

bool OpenGroups::Group::commutes_with(const Factor& factor) const {
  return std::ranges::all_of(factors, [&](const Factor& own) { return own.commutes_with(factor); });
}

Failure OpenGroups::Group::failure() const {
  return {since, block.conserves(flipped) ? flipped & block.flip() : 0};
}

std::optional<Failure> OpenGroups::add(Factor factor, Mask flipped) {
  clear_way(factor);
  if (!blocking_.empty()) {
    const Group& first = open_[blocking_[0]];
    const Mask flip = factor.flip ? factor.flip : first.block.flip();
    for (std::size_t number : blocking_) {
      if (!factor.mask && open_[number].block.flip() == flip) continue;
      if (factor.mask || factor.generators.empty()) return open_[number].failure();
      return add_apart(std::move(factor), flipped);
    }
    const Failure failure = first.failure();
    const auto number = blocking_.size() == 1 ? blocking_[0] : merge(flip);
    return number ? join(*number, std::move(factor), flipped) : failure;
  }
  // Commuting factors with different strings are kept apart, since each string can close by itself.
  for (std::size_t number = 0; number < open_.size() && !factor.mask; ++number) {
    const Block& block = open_[number].block;
    if (block.flip() == factor.flip && block.covers(factor)) {
      return join(number, std::move(factor), flipped);
    }
  }
  if (open_.size() == kMaxGroups) return close_all().value_or(Failure{factor.place});
  open_.push_back({Block(factor)});
  return join(open_.size() - 1, std::move(factor), flipped);
}

std::optional<Failure> OpenGroups::add_apart(Factor factor, Mask flipped) {
  const Place place = factor.place;
  std::vector<Factor::Slope> generators = std::exchange(factor.generators, {});
  factor.flip = 0;
  for (const Term& term : factor.unitary) factor.flip |= term.x;
  if (const auto failure = add(std::move(factor), flipped)) return failure;
  for (Factor::Slope& generator : generators) {
    if (!write_ahead(std::move(generator), place)) return Failure{place};
  }
  return std::nullopt;
}

bool OpenGroups::write_ahead(Factor::Slope generator, Place place) {
  PauliSum& sum = generator.sum;
  for (const Group& group : open_) {
    for (auto own = group.factors.rbegin(); own != group.factors.rend(); ++own) {
      if (!own->unitary.empty()) sum = carried_back(sum, own->unitary);
      if (sum.size() > kMaxWords) return false;
    }
  }
  while (!sum.empty()) {
    const Mask flip = sum.back().x;
    const auto own = std::ranges::partition(sum, [&](const Term& term) { return term.x != flip; });
    const Factor part{{}, {{generator.derivative, {own.begin(), own.end()}}}, flip, 0, 0, place};
    sum.erase(own.begin(), own.end());
    if (odd(flip)) {
      writer_.note_leak(place);
      continue;
    }
    Block block(part);
    if (!block.multiply(part)) return false;
    block.write(writer_);
  }
  return true;
}

void OpenGroups::clear_way(const Factor& factor) {
  blocking_.clear();
  for (std::size_t number = 0; number < open_.size();) {
    const Group& group = open_[number];
    const Mask flip = group.block.flip();
    if (group.commutes_with(factor)) {
      ++number;
      continue;
    }
    const bool can_join = flip == factor.flip && !factor.mask;
    if (group.conserves && !(can_join && group.block.covers(factor))) {
      close(number);
      continue;
    }
    // Groups with one flip may conserve only together.
    const auto is_alike = [&](const Group& other) { return other.block.flip() == flip; };
    if (!can_join && std::ranges::count_if(open_, is_alike) > 1 && merge(flip)) {
      return clear_way(factor);
    }
    blocking_.push_back(number++);
  }
}

std::optional<Failure> OpenGroups::join(std::size_t number, Factor factor, Mask flipped) {
  Group& group = open_[number];
  if (group.conserves) group.since = factor.place, group.flipped = flipped;
  const bool has_controls = factor.mask;
  if (!group.take(std::move(factor))) return Failure{group.since};
  if (!group.conserves) return has_controls ? std::optional(group.failure()) : std::nullopt;
  // At an angle of zero every word of an excitation conserves, but they should still share ops.
  const bool waits = !has_controls && group.factors.size() < kMaxIdleFactors &&
                     open_.size() <= kMaxIdleGroups && group.block.only_leaks();
  if (!waits) close(number);
  return std::nullopt;
}

std::optional<std::size_t> OpenGroups::merge(Mask flip) {
  const auto is_alike = [&](const Group& group) { return group.block.flip() == flip; };
  const auto first = std::ranges::find_if(open_, is_alike);
  Group merged = *first;
  for (const Group& group : std::span(first + 1, open_.end())) {
    if (!is_alike(group)) continue;
    if (merged.conserves) merged.since = group.since, merged.flipped = group.flipped;
    for (const Factor& factor : group.factors) {
      if (!merged.take(factor)) return std::nullopt;
    }
  }
  *first = std::move(merged);
  const std::size_t number = first - open_.begin();
  open_.erase(std::remove_if(first + 1, open_.end(), is_alike), open_.end());
  return number;
}

void OpenGroups::close(std::size_t number) {
  open_[number].block.write(writer_);
  open_.erase(open_.begin() + number);
}

std::optional<Failure> OpenGroups::close_all() {
  while (!open_.empty()) {
    if (!open_[0].conserves) merge(open_[0].block.flip());
    if (!open_[0].conserves) return open_[0].failure();
    close(0);
  }
  return std::nullopt;
}

}  // namespace simulator::sector::find
